"""A fit on worker processes of this machine: its time, its round trips and its traffic."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dask.array as da
import numpy as np
import psutil
from dask import delayed
from distributed import Client, LocalCluster, wait

import farmetric
from benchmarks.large import load_kernels, summary
from benchmarks.synthetic import Planted


class CountingClient(Client):
    """A fit waits for the workers only by gathering."""

    round_trips = 0

    def gather(self, *arguments, **settings):
        self.round_trips += 1
        return super().gather(*arguments, **settings)


@contextmanager
def local_client(n_workers: int) -> Iterator[CountingClient]:
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            host="127.0.0.1", n_workers=n_workers, threads_per_worker=1, scheduler_kwargs=quiet
        ) as cluster,
        CountingClient(cluster) as client,
    ):
        yield client


def fit(data: Planted, n_workers: int) -> dict:
    """The clock starts with the rows in the workers' memory, and the kernels loaded."""
    with local_client(n_workers) as client:
        client.run(load_kernels)
        load_kernels()
        blocks = [
            da.from_delayed(delayed(data.values)(rows), (len(rows), data.n_columns), np.float32)
            for rows in data.blocks()
        ]
        X, y = da.concatenate(blocks).persist(), data.labels(range(data.n_rows))
        wait(X)
        client.round_trips, before, start = 0, traffic(client), time.perf_counter()
        model = farmetric.FARM(random_state=0).fit(X, y)
        seconds = time.perf_counter() - start
        sent, shuffled = traffic(client) - before
        return summary(model, data) | {
            "seconds": seconds,
            "input": X.nbytes / 1e9,
            "round_trips": client.round_trips,
            "traffic": sent,
            "shuffled": shuffled,
        }


def traffic(client: Client) -> np.ndarray:
    """GB so far over the loopback interface, and from worker to worker."""
    between = client.run(
        lambda dask_worker: sum(entry["total"] for entry in dask_worker.transfer_incoming_log)
    )
    loopback = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    return np.array([loopback, sum(between.values())]) / 1e9
