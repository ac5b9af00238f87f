"""The time and memory of finding duplicates among 50,000 and 500,000 people, beside Splink's."""

import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks import command, linkage_splink
from benchmarks.large import memory
from benchmarks.linkage_data import load

COPIES = {"historical_50k": 1, "historical_500k": 10}
METHODS = ("farm", "farm_labelled", "splink")


def cluster(method, name, data):
    if method == "splink":
        return linkage_splink.cluster(name, data.records, seed=0, thresholds=[0.9])[0]
    from farmetric import FARMLinker

    pairs = data.labels() if method == "farm_labelled" else None
    return FARMLinker().fit(data.records, pairs=pairs).entities_["entity"].to_numpy()


def run(name, method, folder):
    """Time one method, after a small table has made it load or compile its code."""
    warnings.simplefilter("ignore")
    cluster(method, "fake_1000", load("fake_1000", folder, seed=0))
    data = load("historical_50k", folder, seed=0, n_copies=COPIES[name])
    start = time.perf_counter()
    clusters = cluster(method, "historical_50k", data)
    row = {"seconds": time.perf_counter() - start, "peak": memory("VmHWM")}
    return row | {"records": len(data.records), "f1": float(data.f1_of(clusters))}


def measure(name, method, folder, results):
    if method == "splink" and COPIES[name] > 1:
        # Its blocking rules would have to be written anew, since their blocks grow with the table.
        return []
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return [
            {"set": name, "method": method} | process.submit(run, name, method, folder).result()
        ]


if __name__ == "__main__":
    command.run("linkage_speed", __doc__, COPIES, METHODS, measure, threads=None)
