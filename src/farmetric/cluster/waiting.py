"""Wait for a cluster's tasks, but not for one that can never end."""

from concurrent.futures import CancelledError
from typing import Any

from distributed import KilledWorker

from farmetric._core.errors import InputError

POLL_SECONDS = 0.5
# For a worker to be started again, once all are gone.
PATIENCE_SECONDS = 30
KILLED = (
    "Workers died again and again on one task, most likely for lack of memory. Give them more, or "
    "write the data as smaller files."
)


def awaited(client: Any, future: Any, has_started: bool = True) -> Any:
    """The result. Until the cluster ``has_started``, workers may take any time to join."""
    alone = 0.0
    while alone < PATIENCE_SECONDS:
        try:
            return future.result(POLL_SECONDS)
        except TimeoutError:
            if future.status == "error":
                raise
        except KilledWorker:
            raise InputError(KILLED) from None
        except CancelledError:
            raise InputError(
                "The cluster lost a part of the work, and cannot make it again: its scheduler went "
                "away, or a worker died that held scattered rows. Run it again."
            ) from None
        has_workers = bool(client.nthreads())
        has_started |= has_workers
        alone = 0 if has_workers or not has_started else alone + POLL_SECONDS
    raise InputError(
        f"All the workers are gone, and none came back in {PATIENCE_SECONDS} seconds. Their logs "
        "say why. Start them again, and repeat the work."
    )
