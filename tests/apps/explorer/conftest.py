import io
from contextlib import closing

import pandas as pd
import pytest
from fastapi.testclient import TestClient

import farmetric
from farmetric.apps.explorer.app import create_app
from farmetric.apps.explorer.session import Session


class Explorer:
    """Asks as the page does."""

    def __init__(self, client, session, folder):
        self.client, self.session, self.folder, self.stamp = client, session, folder, "none"

    def post(self, path, **options):
        return self.client.post(f"/api/{path}", headers={"X-Farmetric": self.stamp}, **options)

    def ask(self, path, **body):
        reply = self.post(path, json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def file(self, path, **body):
        reply = self.post(path, json=body)
        assert reply.status_code == 200, reply.text
        return pd.read_csv(io.BytesIO(reply.content))

    def refusal(self, path, **body):
        reply = self.post(path, json=body)
        assert reply.status_code == 422, reply.text
        return reply.json()["detail"]

    def upload(self, name, content, **more):
        return self.post("upload", params={"name": name} | more, content=content)

    def state(self):
        state = self.ask("state")
        self.stamp = (state["model"] or {}).get("stamp", "none")
        return state

    def open(self, model):
        if not hasattr(model, "read_bytes"):
            farmetric.save(model, self.folder / "model.farm")
            model = self.folder / "model.farm"
        reply = self.upload(model.name, model.read_bytes())
        assert reply.status_code == 200, reply.text
        return self.state()["model"]

    def drop(self, rows, **reading):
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
