"""Wall time of default FARM beside the peers on every core, on MNIST, and when first compiled.

Run this on a quiet machine.
"""

import argparse
import os
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import command, farm, fresh, methods, releases
from benchmarks.datasets import load
from benchmarks.isolation import Limits, NoResultError
from benchmarks.protocol import split
from benchmarks.results import Results

SETS = ("segment", "optdigits", "spambase", "isolet", "usps")
CORES = os.cpu_count() or 1
REPEATS = 5
FIRST_CAP = 120
# Only the fastest peer's time is needed, so the others are stopped just after it.
MARGIN = 1.1

# Likely fastest first. NAME_rank is NAME at FARM's rank. NAME_single is that on one thread,
# so that a peer which threads slow down does not flatter FARM.
PEERS = ("pylmnn_single", "pylmnn_rank", "pylmnn", "mlpack_single", "mlpack_rank", "mlpack")
PEERS += ("nca_rank", "nca", "scml", "lmnn_rank", "lmnn")
# These take no gradient steps over each row's neighbours, so their times are given apart and
# never cut the others short.
OTHER_KINDS = ("itml", "dne")


def fastest(rows: list[dict], names) -> dict | None:
    finished = [row for row in rows if row["method"] in names and row["status"] == "done"]
    return min(finished, key=lambda row: float(row["seconds"]), default=None)


def time_farm(train, test) -> dict:
    limits = Limits(clock="wall", threads=CORES)
    fits = [farm.fit(train, 0, limits) for _ in range(1 + REPEATS)][1:]  # the first may compile
    seconds = float(np.median([fit.seconds for fit in fits]))
    return {"status": "done", "seconds": seconds, "error": fits[0].error("FARM_c", test)}


def time_peer(dataset: str, name: str, train, test, results: Results) -> dict:
    peer, _, form = name.partition("_")
    here = results.rows(set=dataset)
    if form == "rank" and train.X.shape[1] <= farm.DEFAULT_RANK:
        return {"status": "not tried", "note": "the rank is no reduction"}
    if results.rows(set=dataset, method=f"{name}_rank", status="slower"):
        return {"status": "not tried", "note": "slower even at the reduced rank"}

    leader = fastest(here, PEERS)
    cap = MARGIN * float(leader["seconds"]) if leader else FIRST_CAP
    limits = Limits(cap, "wall", 1 if form == "single" else CORES)
    settings = {"rank": farm.DEFAULT_RANK} if form else {}
    if peer == "pylmnn":
        settings["n_jobs"] = limits.threads
    try:
        fit = methods.fit(peer, train, 0, limits, **settings)
    except NoResultError as error:
        if error.status == "capped":
            return {"status": "slower", "seconds": float(limits.cap)}
        return {"status": error.status, "note": str(error)}
    error = fit.error(methods.LABELS[peer], test)
    return {"status": "done", "seconds": fit.seconds, "error": error}


def measure(dataset, name, folder, results, older=None):
    if (dataset not in SETS and name != "farm") or (name == "older" and older is None):
        return []
    if name == "older":
        row = releases.compare(dataset, folder, older)
    elif dataset == "first_fit":
        row = fresh.first_fits(split(load("segment", folder), 0)[0])
    elif dataset == "mnist":
        row = fresh.large_fit(*split(load("mnist", folder, np.float32), 0))
    elif name == "farm":
        row = time_farm(*split(load(dataset, folder), 0))
    else:
        row = time_peer(dataset, name, *split(load(dataset, folder), 0), results)
    return [{"set": dataset, "method": name} | row]


if __name__ == "__main__":
    sets, names = (*SETS, "mnist", "first_fit"), ("farm", "older", *PEERS, *OTHER_KINDS)
    own = argparse.ArgumentParser(add_help=False)
    own.add_argument("--older", type=Path, help="the src folder of a release to compare with")
    older = own.parse_known_args()[0].older
    if older is not None and not (older / "farmetric").is_dir():
        own.error(f"--older {older} holds no package farmetric")
    command.run("speed", __doc__, sets, names, partial(measure, older=older), None, parents=[own])
