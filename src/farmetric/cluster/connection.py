"""The command line's way to a cluster, and to the Parquet files that its workers share."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError

from farmetric._core.errors import InputError
from farmetric.cluster.waiting import KILLED

# For the scheduler to answer, and then for a first worker to join.
TIMEOUT_SECONDS = 10


@contextmanager
def connected(address: str, *paths: Path) -> Iterator[Any]:
    """A client whose workers see these paths. A fault of the cluster is an error of one line."""
    with _connect(address) as client:
        try:
            client.wait_for_workers(1, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            raise InputError(
                f"The scheduler has no workers. Start one with: dask worker {address}"
            ) from None
        _check_workers(client, paths)
        try:
            yield client
        except KilledWorker:
            raise InputError(KILLED) from None
        except (CancelledError, CommClosedError):
            raise InputError(
                f"The scheduler at {address} went away. Start it again, and repeat the command."
            ) from None


def _connect(address: str) -> Any:
    # Given no address, Dask would start a cluster of its own.
    if not address.strip():
        raise InputError("The scheduler's address is empty. Give it as tcp://HOST:PORT.")
    try:
        return Client(address, timeout=TIMEOUT_SECONDS)
    except (OSError, ValueError, RuntimeError, TypeError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            "prints, as tcp://HOST:PORT."
        ) from None


def _check_workers(client: Any, paths: Sequence[Path]) -> None:
    # Local functions travel by value, and so also run where farmetric is missing.
    def has_farmetric() -> bool:
        from importlib.util import find_spec

        return find_spec("farmetric") is not None

    if not (client.run_on_scheduler(has_farmetric) and all(client.run(has_farmetric).values())):
        raise InputError(
            "The scheduler or a worker lacks farmetric. On each, run: pip install 'farmetric[dask]'"
        )
    for path in paths:
        for worker, sees in client.run(os.path.exists, str(path)).items():
            if not sees:
                raise InputError(
                    f"The worker at {worker} cannot see {path}. Put the folder where every machine "
                    "has it under the same path."
                )
