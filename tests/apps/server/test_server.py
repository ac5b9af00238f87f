"""Test the server's routes, its errors, and the reloading of its model."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings, strategies
from numpy.testing import assert_allclose
from starlette.testclient import TestClient

import farmetric
from farmetric.apps.cli import main
from farmetric.apps.server.app import create_app
from farmetric.apps.server.guards import MAX_BODY_BYTES, Access
from farmetric.apps.server.watcher import ModelWatcher
from farmetric.storage.saved import read
from tests.loans import TOWN, full, new_rows, small, table

ROWS = json.loads(new_rows().to_json(orient="records", date_format="iso", date_unit="s"))
ROW = ROWS[0]
LOCAL = Access(is_local=True, token=None, shows_rows=True)


def client_of(model, path, access=LOCAL):
    farmetric.save(model, path)
    app = create_app(ModelWatcher(str(path), read, print), access)
    return TestClient(app, "http://localhost:8000")


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with client_of(full("two"), tmp_path_factory.mktemp("served") / "m.farm") as client:
        yield client


def test_the_routes_answer_as_the_library_does(client):
    model = full("two")
    X = new_rows()
    results = client.post("/predict", json={"rows": ROWS}).json()["results"]
    assert [result["id"] for result in results] == list(X["loan_id"])
    assert_allclose([result["probability_bad"] for result in results], model.predict_proba(X)[:, 0])
    [explanation] = client.post("/explain", json={"rows": [ROW], "fast": False}).json()["results"]
    expected = farmetric.explain(model, X[:1]).reasons().iloc[0]
    assert explanation["reasons"][0]["column"] == expected["reason_1"]
    assert explanation["baseline"] + sum(explanation["contributions"].values()) == pytest.approx(
        explanation["label_probability"]
    )
    [near] = client.post("/similar", json={"rows": [ROW]}).json()["results"]
    assert [row["id"] for row in near["neighbors"]] == list(farmetric.similar(model, X[:1])["id"])
    assert client.get("/model").json()["positive"] == "bad"


def test_notes_come_with_the_answer_that_they_belong_to(client):
    odd = {"rows": [ROW | {TOWN: "Atlantis", "income": 1e15}]}
    notes = " ".join(client.post("/predict", json=odd).json()["notes"])
    assert "Atlantis" in notes
    assert "outside its training range" in notes
    assert client.post("/predict", json={"rows": [ROW]}).json()["notes"] == []


@pytest.mark.parametrize(
    ("route", "body", "named"),
    [
        ("predict", {"rows": [ROW, {"income": 1}]}, "rows.1 lacks"),
        ("predict", {"rows": [ROW | {"income": "plenty"}]}, "'income'"),
        ("predict", {"rows": [ROW | {"opened": "soon"}]}, "'opened'"),
        ("predict", {"rows": [ROW | {"income": {"a": 1}}]}, "rows.0.income"),
        ("predict", {"rows": [ROW | {"income": [1.0]}]}, "'income'"),
        ("predict", {"rows": [ROW | {"income": float("inf")}]}, "'income'"),
        ("predict", {"rows": [ROW | {"income": 10**400}]}, "'income'"),
        ("predict", {"rows": [ROW | {"income": False}]}, "'income' must be a number"),
        ("similar", {"rows": [{"income": 1}, ROW]}, "rows.0 lacks"),
        ("predict", {"rows": []}, "rows"),
        ("predict", {"rows": [{}] * 10_001}, "at most 10000"),
        ("predict", {"rows": [ROW], "coverage": 0.5}, "coverage"),
        ("predict", {"rows": [ROW], "treshold": 0.5}, "treshold"),
        ("predict", [ROW], "body"),
        ("explain", {"rows": [ROW], "label": "ugly"}, "label"),
        ("explain", {"rows": [ROW] * 21, "fast": False}, "rows"),
        ("similar", {"ids": ["L-1"]}, "id 'L-1'"),
        ("similar", {"ids": ["L-7001"], "where": "age > 1"}, "where"),
    ],
)
def test_a_mistake_is_a_422_that_names_the_field(client, route, body, named):
    reply = client.post(
        f"/{route}", content=json.dumps(body), headers={"content-type": "application/json"}
    )
    assert reply.status_code == 422
    assert named in reply.json()["detail"]


def test_a_large_body_and_a_foreign_host_are_refused(client):
    for body in b" " * (MAX_BODY_BYTES + 1), iter([b" " * (MAX_BODY_BYTES + 1)]):
        assert client.post("/predict", content=body).status_code == 413
    hosts = {"evil.example": 400, "localhost.evil.example": 400, "[::1]:80": 200, "127.0.0.1": 200}
    assert {x: client.get("/model", headers={"host": x}).status_code for x in hosts} == hosts


def test_the_page_of_the_routes_needs_no_network(client):
    addresses = re.findall(r'(?:src|href)="([^"]*)"', client.get("/docs").text)
    [example] = client.get("/openapi.json").json()["components"]["schemas"]["Predict"]["examples"]
    assert client.post("/predict", json=example).is_success
    assert len(addresses) >= 2
    assert all(url.startswith("static/") and client.get(url).is_success for url in addresses)


def test_another_address_needs_a_token_and_shows_no_stored_row(tmp_path, capsys, monkeypatch):
    path = tmp_path / "m.farm"
    public = client_of(full("two"), path, Access(is_local=False, token="sesame", shows_rows=False))
    for headers in {}, {"authorization": "Bearer sesam"}, {"authorization": b"Bearer \xe9"}:
        assert public.get("/model", headers=headers).status_code == 401
    assert public.get("/health").is_success
    assert "income" not in public.get("/openapi.json").text
    public.headers["authorization"] = "Bearer sesame"
    assert public.post("/similar", json={"rows": [ROW]}).status_code == 403
    stored = json.loads(table()[0][:1].to_json(orient="records", date_format="iso"))
    reply = public.post("/explain", json={"rows": stored, "fast": False})
    assert reply.is_success
    assert re.findall(r"L-7\d+|training row", reply.text) == ["L-7000"]
    monkeypatch.delenv("FARMETRIC_TOKEN", raising=False)
    assert main(["serve", str(path), "--host", "192.0.2.1"]) == 2
    assert "needs a token" in capsys.readouterr().err


@pytest.mark.slow
def test_schemathesis_and_any_cells_find_no_fault(client):
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    operations = strategies.one_of([x.ok().as_strategy() for x in schema.get_all_operations()])
    cells = strategies.none() | strategies.booleans() | strategies.integers() | strategies.text()
    cells |= strategies.floats(allow_nan=False, allow_infinity=False)
    changes = strategies.dictionaries(strategies.sampled_from(list(ROW)), cells, max_size=2)

    @settings(
        max_examples=40,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(operations, changes)
    def check(case, changed):
        body = case.body if isinstance(case.body, dict) else None
        if body and changed:
            body = {"rows": [ROW | changed]} | ({"fast": False} if case.path == "/explain" else {})
        reply = client.request(case.method, case.path, json=body)
        assert reply.status_code in (200, 422)
        case.operation.validate_response(reply)

    check()


@pytest.mark.system
def test_a_running_server_changes_its_model_without_dropping_a_request(tmp_path):
    path = tmp_path / "m.farm"
    farmetric.save(small("two"), path)
    command = [sys.executable, "-m", "farmetric", "serve", str(path), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            with (
                httpx.Client(base_url=address, trust_env=False, timeout=60) as web,
                ThreadPoolExecutor(4) as pool,
            ):

                def ask(row):
                    return web.post("/predict", json={"rows": [row]}).raise_for_status().text

                serial = list(map(ask, ROWS[:20]))
                assert list(pool.map(ask, ROWS[:20])) == serial
                path.write_bytes(path.read_bytes()[:1000])
                assert "Still serving the earlier model" in server.stderr.readline()
                assert (ask(ROW), web.get("/health").json()["stale"]) == (serial[0], True)
                farmetric.save(small("number"), path)
                deadline = time.monotonic() + 60
                while (last := list(pool.map(ask, [ROW] * 4))[-1]) == serial[0]:
                    assert time.monotonic() < deadline
                [result] = json.loads(last)["results"]
                assert result["prediction"] == pytest.approx(small("number").predict(ROW)[0])
        finally:
            server.terminate()


def test_a_row_far_out_of_range_is_marked_with_its_column(client):
    reply = client.post("/predict", json={"rows": [ROW, ROW | {"income": 1e9}]}).json()
    marks = [(row["unfamiliar"], row["unfamiliar_column"]) for row in reply["results"]]
    assert marks == [(False, None), (True, "income")]
    assert "'rows.1' ('income')" in " ".join(reply["notes"])
