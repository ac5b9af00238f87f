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

SETS = ("segment", "optdigits", "spambase", "isolet", "usps")
CORES = os.cpu_count() or 1
REPEATS = 5
CAP = 120
# Each is at FARM's rank. Threads can slow a small fit down, so the quickest is tried on one too.
PEERS = ("pylmnn", "pylmnn_single", "mlpack", "nca")
# These take no gradient steps over each row's neighbours.
OTHER_KINDS = ("itml", "dne")


def time_farm(train, test) -> dict:
    limits = Limits(clock="wall", threads=CORES)
    fits = [farm.fit(train, 0, limits) for _ in range(1 + REPEATS)][1:]  # the first may compile
    seconds = float(np.median([fit.seconds for fit in fits]))
    return {"status": "done", "seconds": seconds, "error": fits[0].error("FARM_c", test)}


def time_peer(name: str, train, test) -> dict:
    peer, _, is_single = name.partition("_")
    limits = Limits(CAP, "wall", 1 if is_single else CORES)
    settings = {"rank": farm.DEFAULT_RANK} if name in PEERS else {}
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
        row = time_peer(name, *split(load(dataset, folder), 0))
    return [{"set": dataset, "method": name} | row]


if __name__ == "__main__":
    sets, names = (*SETS, "mnist", "first_fit"), ("farm", "older", *PEERS, *OTHER_KINDS)
    own = argparse.ArgumentParser(add_help=False)
    own.add_argument("--older", type=Path, help="the src folder of a release to compare with")
    older = own.parse_known_args()[0].older
    if older is not None and not (older / "farmetric").is_dir():
        own.error(f"--older {older} holds no package farmetric")
    command.run("speed", __doc__, sets, names, partial(measure, older=older), None, parents=[own])
