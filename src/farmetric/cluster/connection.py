"""Connect the command line to a cluster, and check that its workers can do the job."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker
from distributed.comm.core import CommClosedError

from farmetric._core.errors import InputError
from farmetric.cluster.scheduling import KILLED_WORKER_MESSAGE


@contextmanager
def connected(address: str, *paths: Path, timeout_seconds: float = 10) -> Iterator[Any]:
    """Yield a client of the scheduler at ``address``, whose workers can all see these paths.

    The scheduler has ``timeout_seconds`` to answer, and a first worker as long again to join.
    A failure of the cluster, also inside the block, becomes an `InputError` of one line.
    """
    with _connect(address, timeout_seconds) as client:
        try:
            client.wait_for_workers(1, timeout=timeout_seconds)
        except TimeoutError:
            raise InputError(
                f"The scheduler has no workers. Start one with: dask worker {address}"
            ) from None
        _check_workers(client, paths)
        try:
            yield client
        except KilledWorker:
            raise InputError(KILLED_WORKER_MESSAGE) from None
        except (CancelledError, CommClosedError):
            raise InputError(
                f"The scheduler at {address} went away. Start it again, and repeat the command."
            ) from None


def _connect(address: str, timeout_seconds: float) -> Any:
    """Return a new client, or raise an `InputError` if no scheduler answers."""
    # Given no address, Dask would start a cluster of its own.
    if not address.strip():
        raise InputError("The scheduler's address is empty. Give it as tcp://HOST:PORT.")
    try:
        return Client(address, timeout=timeout_seconds)
    except (OSError, ValueError, RuntimeError, TypeError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that `dask scheduler` "
            "prints, as tcp://HOST:PORT."
        ) from None


def _check_workers(client: Any, paths: Sequence[Path]) -> None:
    """Raise an `InputError` if a machine lacks farmetric, or a worker cannot see a path."""

    # A local function is pickled by value, and so also runs where farmetric is missing.
    def has_farmetric() -> bool:
        from importlib.util import find_spec

        return find_spec("farmetric") is not None

    if not (client.run_on_scheduler(has_farmetric) and all(client.run(has_farmetric).values())):
        raise InputError(
            "The scheduler or a worker lacks farmetric. On each, run: pip install 'farmetric[dask]'"
        )
    for path in paths:
        for worker, path_exists in client.run(os.path.exists, str(path)).items():
            if not path_exists:
                raise InputError(
                    f"The worker at {worker} cannot see {path}. Put the folder where every machine "
                    "has it under the same path."
                )
