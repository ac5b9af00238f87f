"""Test what the server keeps to itself by default, and how it works behind a proxy."""

import json
import os
import re
import socket
import subprocess
import sys
from urllib.parse import urljoin

import httpx
import numpy as np
import pandas as pd
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

import farmetric
from farmetric.apps.cli import main
from farmetric.apps.server.app import create_app

SECRETS = "987654", "example.org", "C-0", "2031-"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    rng = np.random.default_rng(0)
    people = rng.integers(0, 8, 200)
    pay = np.append(rng.uniform(1e5, 9e5, 199).round(), 987654)
    X = pd.DataFrame(
        {
            "id": [f"C-{i:04}" for i in range(200)],
            "pay": pay,
            "email": [f"p{person}@example.org" for person in people],
            "day": pd.date_range("2031-01-01", periods=200),
        }
    )
    y = pay / 1e5 + people + np.arange(200) / 20
    model = farmetric.FARMRegressor(cv=2, random_state=0).fit(X, y, time="day")
    path = tmp_path_factory.mktemp("served") / "m.farm"
    farmetric.save(model, path)
    return path


@pytest.fixture
def served(path, monkeypatch):
    """Give a function from the command's options to the app that it would serve."""
    apps = []
    monkeypatch.delenv("FARMETRIC_TOKEN", raising=False)
    monkeypatch.setattr(
        "farmetric.apps.server.serve",
        lambda current, access, *_: apps.append(create_app(current, access)),
    )

    def app(*options):
        assert main(["serve", str(path), *options]) == 0
        return apps[-1]

    return app


def all_replies(app):
    client = TestClient(app, "http://localhost")
    rows = [{"pay": 1e15, "email": "new"}]
    bodies = [
        ("/predict", {"rows": rows}),
        ("/explain", {"rows": rows, "fast": False}),
        ("/similar", {"rows": rows}),
        ("/similar", {"ids": ["x"], "where": "email = p"}),
    ]
    replies = [client.post(route, json=body) for route, body in bodies]
    return replies + [client.get(route) for route in ("/model", "/openapi.json", "/health")]


def test_no_route_quotes_a_stored_row_without_show_rows(served):
    replies = all_replies(served())
    assert [reply.status_code for reply in replies] == [200, 200, 403, 403, 200, 200, 200]
    assert [secret for secret in SECRETS for reply in replies if secret in reply.text] == []
    assert "drifted from the training data: 'pay'" in replies[0].text
    shown = "".join(reply.text for reply in all_replies(served("--show-rows")))
    assert all(secret in shown for secret in SECRETS)


def test_with_a_token_any_host_will_do_and_a_final_newline_is_no_part_of_it(served, monkeypatch):
    public = "http://scores.example.test"
    assert TestClient(served(), public).get("/model").status_code == 400
    monkeypatch.setenv("FARMETRIC_TOKEN", "sesame\r\n")
    client = TestClient(served(), public)
    assert client.get("/model").status_code == 401
    assert client.get("/model", headers={"Authorization": "Bearer sesame"}).is_success


def test_a_blank_token_does_not_open_the_server(path, capsys):
    assert main(["serve", str(path), "--token", "\n"]) == 2
    assert "white space" in capsys.readouterr().err


def test_the_page_of_the_routes_works_under_a_path_prefix(served):
    app = served("--token", "sesame")

    async def proxy(scope, receive, send):
        stripped = {"path": scope["path"].removeprefix("/scores"), "root_path": ""}
        await app(scope | stripped, receive, send)

    client = TestClient(Starlette(routes=[Mount("/scores", proxy)]))
    page = client.get("/scores/docs").text
    links = re.findall(r"""(?:src=|href=|url: )["']([^"']*)""", page)
    assert "openapi.json" in links
    assert all(client.get(urljoin("/scores/docs", link)).is_success for link in links)
    [server] = json.loads(client.get("/scores/openapi.json").text)["servers"]
    assert urljoin("/scores/openapi.json", server["url"]) == "/scores/"


@pytest.mark.system
@pytest.mark.skipif(os.name != "posix", reason="SIGTERM is POSIX")
def test_a_stalled_client_does_not_keep_the_server_from_stopping(path):
    command = [sys.executable, "-m", "farmetric", "serve", str(path), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
            with socket.create_connection(("127.0.0.1", port)) as stalled:
                stalled.sendall(
                    b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"
                )
                httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False, timeout=60)
                server.terminate()
                assert server.wait(60) == 143
        finally:
            server.kill()
