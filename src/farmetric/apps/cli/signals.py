"""Ctrl-C and ``kill`` as an exception, so that temporary files are removed on the way out."""

import _thread
import signal
import sys
import threading
from contextlib import ExitStack
from typing import Any, Self

# Closing the terminal sends SIGHUP, which Windows lacks.
_STOPPING = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


class _Stop(KeyboardInterrupt):
    """Once a plain KeyboardInterrupt has passed through `exec`, as it can in an import, Python ends
    by killing itself, whatever the exit code."""


class Signals(ExitStack):
    """While this is entered, a stopping signal raises `KeyboardInterrupt` and sets `exit_code`."""

    exit_code = 0
    # The signal to repeat if it is dropped. A background job would ignore a SIGINT in its place.
    _number = signal.SIGINT

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _STOPPING:
                # A shell has its background jobs ignore Ctrl-C.
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self.callback(signal.signal, number, signal.signal(number, self._stop))
            self._usual_hook, sys.unraisablehook = sys.unraisablehook, self._unraisable
            self.callback(self._restore_hook)
        return self

    def _stop(self, number: int, _: object) -> None:
        self.exit_code = self.exit_code or 128 + number
        self._number = signal.Signals(number)
        raise _Stop

    def _unraisable(self, unraisable: Any) -> None:
        """Python drops what a callback from C raises, and Numba's compiler makes many of those."""
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            timer = threading.Timer(0.05, _thread.interrupt_main, [self._number])
            timer.start()
            self.callback(timer.cancel)
        elif not self.exit_code:
            self._usual_hook(unraisable)

    def _restore_hook(self) -> None:
        # Objects that a signal left half built complain when collected, as late as at exit.
        if not self.exit_code:
            sys.unraisablehook = self._usual_hook
