"""Run a fit in a process of its own, so that the explorer can cancel it.

The explorer starts this module, and writes one pickled `FitRequest` to its standard input. The
process answers with pickled events on its standard output, and ends when its input is closed.
"""

import os
import pickle
import signal
import sys
import threading
from typing import BinaryIO

from farmetric._core.errors import message_of
from farmetric.apps.explorer.fit_events import Event, Failure, FitRequest, Note, Progress
from farmetric.workflows.job import Listener


class _PipeListener(Listener):
    """This listener sends what it hears to the explorer."""

    def __init__(self, pipe: BinaryIO) -> None:
        super().__init__()
        self._pipe = pipe
        # The folds report from several threads.
        self._lock = threading.Lock()

    def send(self, event: Event) -> None:
        with self._lock:
            self._pipe.write(pickle.dumps(event))
            self._pipe.flush()

    def on_note(self, message: str) -> None:
        self.send(Note(message))

    def on_warning(self, message: str) -> None:
        self.send(Note(message))

    def on_progress(self, stage: str, share: float) -> None:
        self.send(Progress(stage, share))


def main() -> int:
    """Serve one request, and return the exit code."""
    # Whatever a library prints must not get among the events.
    listener = _PipeListener(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)
    request = pickle.load(sys.stdin.buffer)
    # On Windows, loading OpenBLAS hangs while a thread reads the standard input. So the thread
    # watches a duplicate, and the null device takes the place of the original.
    explorer_pipe = os.dup(0)
    with open(os.devnull, "rb") as null_device:
        os.dup2(null_device.fileno(), 0)
    # As an exception, the signal lets temporary files be removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with_the_explorer, args=[explorer_pipe], daemon=True).start()
    try:
        with listener.listening():
            _fit(request, listener)
    except Exception as error:
        listener.send(Failure(_error_message(error)))
        return 1
    return 0


def _fit(request: FitRequest, listener: Listener) -> None:
    """Run the job, and write its model."""
    result = request.job.run(listener)
    with result.saving(str(request.model)):
        pass


def _error_message(error: Exception) -> str:
    """Return the message that the page shows for an error."""
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Use fewer rows or columns."
    if isinstance(error, OSError):
        prefix = f"{error.filename}: " if error.filename else ""
        return f"{prefix}{error.strerror or error}. Check the disk's space and permissions."
    if isinstance(error, ValueError | ImportError):
        return message_of(error)
    return f"This is a bug in farmetric ({type(error).__name__}: {error}). Please report it."


def _end_with_the_explorer(pipe: int) -> None:
    """Wait until the explorer closes its pipe, and then stop this process."""
    os.read(pipe, 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    sys.exit(main())
