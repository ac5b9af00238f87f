"""Place tasks on workers, and wait for their results unless they can never finish."""

from concurrent.futures import CancelledError
from typing import Any

from distributed import KilledWorker

from farmetric._core.errors import InputError

# While it waits for a task, the client checks on the workers at this interval.
POLL_SECONDS = 0.5
KILLED_WORKER_MESSAGE = (
    "Workers died repeatedly on one task, most likely for lack of memory. Give them more, or "
    "write the data as smaller files."
)


def prefer_worker(address: str | None) -> dict[str, Any]:
    """Return the options of `Client.submit` that run a task on this worker, as long as it lives.

    Left to itself, the scheduler builds every bundle of rows where most of the input is. It also
    mistakes many tasks on few inputs for the roots of a graph, and spreads those over the workers
    regardless of where the rows are.
    """
    if not address:
        return {}
    return {"workers": [address], "allow_other_workers": True}


def wait_for_result(
    client: Any, future: Any, has_started: bool = True, *, patience_seconds: int = 30
) -> Any:
    """Return a future's result, or raise an `InputError` if the cluster cannot produce it.

    Once all the workers are gone, one has ``patience_seconds`` to come back. If ``has_started`` is
    false, the cluster has had no worker yet, and the first may take any time to join.
    """
    seconds_without_workers = 0.0
    while seconds_without_workers < patience_seconds:
        try:
            return future.result(POLL_SECONDS)
        except TimeoutError:
            if future.status == "error":  # the task itself raised it
                raise
        except KilledWorker:
            raise InputError(KILLED_WORKER_MESSAGE) from None
        except CancelledError:
            raise InputError(
                "The cluster lost a part of the work, and cannot recompute it: its scheduler went "
                "away, or a worker died that held scattered rows. Run it again."
            ) from None
        if client.nthreads():
            has_started = True
            seconds_without_workers = 0.0
        elif has_started:
            seconds_without_workers += POLL_SECONDS
    raise InputError(
        f"All the workers are gone, and none came back in {patience_seconds} seconds. Their logs "
        "say why. Start them again, and repeat the work."
    )
