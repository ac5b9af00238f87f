"""Provide a client of the explorer's routes."""

import io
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
        self.stamp = "none"

    def post(self, path, **options):
        return self.client.post(f"/api/{path}", headers={"X-Farmetric": self.stamp}, **options)

    def ask(self, path, **body):
        """Return the JSON of a question that must succeed."""
        reply = self.post(path, json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def download(self, path, **body):
        """Return the table of a question that answers with a CSV file."""
        reply = self.post(path, json=body)
        assert reply.status_code == 200, reply.text
        return pd.read_csv(io.BytesIO(reply.content))

    def refusal(self, path, **body):
        """Return the message of a question that must be refused."""
        reply = self.post(path, json=body)
        assert reply.status_code == 422, reply.text
        return reply.json()["detail"]

    def upload(self, name, content, **more):
        return self.post("upload", params={"name": name} | more, content=content)

    def state(self):
        """Return the session's state, and adopt the stamp of its model."""
        state = self.ask("state")
        self.stamp = (state["model"] or {}).get("stamp", "none")
        return state

    def open(self, model):
        """Upload an estimator or a model file, and return its overview."""
        if not hasattr(model, "read_bytes"):
            farmetric.save(model, self.folder / "model.farm")
            model = self.folder / "model.farm"
        reply = self.upload(model.name, model.read_bytes())
        assert reply.status_code == 200, reply.text
        return self.state()["model"]

    def upload_new_rows(self, rows, **reading):
        self.upload("new.csv", rows.to_csv(index=False).encode(), new_rows=True)
        return self.post("new_rows/read", json=reading)


@pytest.fixture
def explorer(tmp_path):
    (tmp_path / "scratch").mkdir()
    with (
        closing(Session(tmp_path / "scratch")) as session,
        TestClient(create_app(session), "http://127.0.0.1:8123") as client,
    ):
        yield Explorer(client, session, tmp_path)
