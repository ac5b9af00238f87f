"""Provide a client of the explorer's routes."""

import io
import time
from contextlib import closing

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import farmetric
from farmetric.apps.explorer.app import create_app
from farmetric.apps.explorer.session import Session


class Explorer:
    """This client sends the requests that the page would send."""

    def __init__(self, client, session, folder):
        self.client = client
        self.session = session
        self.folder = folder
        self.model_key = "none"

    def post(self, path, **options):
        return self.client.post(f"/api/{path}", headers={"X-Farmetric": self.model_key}, **options)

    def reply(self, path, status=200, **body):
        """Return the reply to a question, which must have this status."""
        reply = self.post(path, json=body)
        assert reply.status_code == status, reply.text
        return reply

    def ask(self, path, **body):
        return self.reply(path, **body).json()

    def download(self, path, **body):
        """Return the table of a question that answers with a CSV file."""
        return pd.read_csv(io.BytesIO(self.reply(path, **body).content))

    def refusal(self, path, **body):
        """Return the message of a question that must be refused."""
        return self.reply(path, 422, **body).json()["detail"]

    def texts(self, table, **order):
        """Return all the pages of a table, as a frame of the texts that are shown."""
        first = self.ask("opening/page", key=table["key"], **order)
        pages = [
            self.ask("opening/page", key=table["key"], page=number, **order)["columns"]
            for number in range(first["pageCount"])
        ]
        frames = [pd.DataFrame({c["name"]: c["texts"] for c in columns}) for columns in pages]
        return pd.concat(frames, ignore_index=True)

    def upload(self, name, content):
        """Send some bytes, or a frame as CSV, and return the file's key."""
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False).encode()
        return self.post("upload", params={"name": name}, content=content).json()["file"]

    def state(self):
        """Return the session's state, and adopt the key of its model."""
        state = self.ask("opening/state")
        self.model_key = (state["model"] or {}).get("key", "none")
        return state

    def open(self, model):
        """Open an estimator or a model file, and return its overview."""
        if not hasattr(model, "read_bytes"):
            farmetric.save(model, self.folder / "model.farm")
            model = self.folder / "model.farm"
        self.ask("opening/open_file", file=self.upload(model.name, model.read_bytes()))
        return self.state()["model"]

    def save(self, **body):
        """Download the model, and return the path of its file."""
        path = self.folder / "saved.farm"
        path.write_bytes(self.reply("saving/model_file", **body).content)
        return path

    def read_new_rows(self, rows, **reading):
        """Upload new rows, and return their key."""
        return self.ask("new_rows/read", file=self.upload("new.csv", rows), reading=reading)["key"]

    def ended_fit(self):
        """Wait for the session's fit to end, and return its state."""
        while (fit := self.state()["fit"])["status"] == "running":
            time.sleep(0.05)
        return fit

    def learn(self, rows, **plan):
        """Fit a table, open its model, and return the overview."""
        self.ask("table/learn", file=self.upload("t.csv", rows), **plan)
        fit = self.ended_fit()
        assert fit["status"] == "done", fit["error"]
        self.ask("opening/open_fit", fit=fit["key"])
        return self.state()["model"]


@pytest.fixture
def explorer(tmp_path):
    (tmp_path / "scratch").mkdir()
    with (
        closing(Session(tmp_path / "scratch")) as session,
        TestClient(create_app(session), "http://127.0.0.1:8123") as client,
    ):
        yield Explorer(client, session, tmp_path)
