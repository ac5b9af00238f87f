"""Test that only someone who has the explorer's address may use it."""

import os
import signal
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

from farmetric.apps.explorer.access import TokenGate

PAGE = {"X-Farmetric": "none"}


@pytest.fixture
def gate(explorer):
    return TokenGate(explorer.client.app)


@pytest.fixture
def client(gate):
    return TestClient(gate, "http://127.0.0.1:8123")


def test_every_request_needs_the_token(gate, client):
    for prefix in "/", "//", gate.path[:-2] + "/", "/é/", TokenGate(gate).path:
        address = f"http://127.0.0.1:8123{prefix}"
        assert client.get(address).status_code == 403
        for route in "opening/state", "upload?name=t.csv", "saving/model_file":
            assert client.post(f"{address}api/{route}", headers=PAGE).status_code == 403
    state = client.post(f"{gate.path}api/opening/state", headers=PAGE, json={})
    assert state.json()["model"] is None
    assert client.get(f"{gate.path}main.js").is_success
    assert client.get(gate.path.rstrip("/")).url.path == gate.path


def test_the_address_that_the_browser_is_started_with_works_once(gate, client):
    assert "<title>farmetric" in client.get(gate.launch_path).text
    assert client.get(gate.launch_path).status_code == 403


def test_only_its_own_page_may_drive_it(explorer):
    client = explorer.client
    route = "/api/opening/state"
    assert client.post(route).status_code == 403
    assert client.post(route, headers=PAGE | {"Origin": "http://127.0.0.1:9"}).status_code == 403
    assert client.post(route, headers=PAGE | {"Host": "other.test"}).status_code == 400
    assert "access-control-allow-origin" not in client.options(route, headers=PAGE).headers
    assert client.get(route).status_code == client.get("/%2e%2e/app.py").status_code == 404
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]
    assert client.post("/api/map/as_coordinates", headers=PAGE, json={}).status_code == 404
    large = PAGE | {"Content-Length": "2000000001"}
    assert client.post("/api/upload?name=a", headers=large).status_code == 413


@pytest.mark.system
@pytest.mark.skipif(os.name != "posix", reason="SIGHUP is POSIX")
def test_its_folder_is_private_and_goes_when_the_terminal_is_closed(tmp_path):
    command = [sys.executable, "-m", "farmetric", "explore", "--no-browser"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        try:
            process.stderr.readline()
            [folder] = tmp_path.glob("farmetric-*")
            assert folder.stat().st_mode & 0o077 == 0
            process.send_signal(signal.SIGHUP)
            process.wait(60)
        finally:
            process.kill()
    assert not folder.exists()
