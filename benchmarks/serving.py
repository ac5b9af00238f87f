"""Requests a second and their 99th percentile on loopback, beside CatBoost behind FastAPI.

Each client sends a fixed number of one-row requests on one connection. Every reply must equal the
one that the same request got alone. Run this on a quiet machine.
"""

import asyncio
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import farmetric
from benchmarks import command
from benchmarks.isolation import ROOT
from benchmarks.real_tables import catboost, farm, split

SETS, CLIENTS, REQUESTS, DISTINCT, TURNS = ("telco_churn", "adult", "california"), 16, 200, 200, 3


def serve_catboost(path: str) -> None:
    """The service that one would write for it: no checks, no notes, and a list for a row."""
    import uvicorn
    from catboost import CatBoost
    from fastapi import FastAPI, Response

    from farmetric.apps.server.bodies import Predict

    model, app = CatBoost().load_model(path), FastAPI()
    names, texts = model.feature_names_, set(model.get_cat_feature_indices())
    kind = "RawFormulaVal" if model.classes_ is None or not len(model.classes_) else "Probability"

    @app.post("/predict")
    async def predict(body: Predict) -> Response:
        rows = [
            [x[n] or "?" if i in texts else x[n] for i, n in enumerate(names)] for x in body.rows
        ]
        found = model.predict(rows, kind, thread_count=1).tolist()
        return Response(json.dumps({"results": found}), media_type="application/json")

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


async def client(port: int, bodies: list[bytes]) -> list[tuple[bytes, float]]:
    """Bare sockets, since an HTTP library would take more of the two cores than the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    found = []
    for body in bodies:
        start = time.perf_counter()
        writer.write(head + b"Content-Length: %d\r\n\r\n" % len(body) + body)
        headers = await reader.readuntil(b"\r\n\r\n")
        if not headers.startswith(b"HTTP/1.1 200"):
            raise RuntimeError(f"The server answered {headers[:40]}")
        reply = await reader.readexactly(int(re.search(rb"content-length: (\d+)", headers)[1]))
        found.append((reply, time.perf_counter() - start))
    writer.close()
    return found


async def load(port: int, bodies: list[bytes]) -> dict:
    serial = [reply for reply, _ in await client(port, bodies)]
    orders = np.random.default_rng(0).integers(len(bodies), size=(CLIENTS, REQUESTS))
    start = time.perf_counter()
    found = await asyncio.gather(*(client(port, [bodies[i] for i in each]) for each in orders))
    elapsed = time.perf_counter() - start
    replies, times = zip(*(pair for each in found for pair in each), strict=True)
    differing = sum(reply != serial[i] for reply, i in zip(replies, orders.ravel(), strict=True))
    return {"rate": len(times) / elapsed, "p99": np.quantile(times, 0.99), "differing": differing}


def served(arguments: list[str], bodies: list[bytes]) -> dict:
    call = [sys.executable, *arguments]
    with subprocess.Popen(call, cwd=ROOT, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stderr.readline())[1])
            return asyncio.run(asyncio.wait_for(load(port, bodies), 300))
        finally:
            server.terminate()


def measure(dataset, method, folder, results):
    rows = split(dataset, folder, 0)
    records = json.loads(rows.test[:DISTINCT].to_json(orient="records"))
    bodies = [json.dumps({"rows": [row]}).encode() for row in records]
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        paths = {each: str(Path(name, each)) for each in ("full", "compact", "catboost")}
        farmetric.save(full := farm(rows, 0), paths["full"])
        farmetric.save(farmetric.compact(full), paths["compact"])
        catboost(rows, 0).model.save_model(paths["catboost"])
        servers = {
            x: ["-m", "farmetric", "serve", paths[x], "--port", "0"] for x in ("full", "compact")
        }
        program = "import sys; from benchmarks.serving import serve_catboost as s; s(sys.argv[1])"
        servers["catboost"] = ["-c", program, paths["catboost"]]
        turns = [{x: served(call, bodies) for x, call in servers.items()} for _ in range(TURNS)]
    label = {"set": dataset, "method": method}
    return [
        label
        | {"server": name, "differing": sum(each[name]["differing"] for each in turns)}
        | {key: float(np.median([each[name][key] for each in turns])) for key in ("rate", "p99")}
        for name in servers
    ]


if __name__ == "__main__":
    command.run("serving", __doc__, SETS, ["http"], measure)
