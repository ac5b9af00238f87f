"""Turn Ctrl-C and ``kill`` into an exception, so that temporary files are removed on exit."""

import _thread
import signal
import sys
import threading
from contextlib import ExitStack
from typing import Self

# Closing the terminal sends SIGHUP, which Windows lacks.
_STOP_SIGNALS = [
    number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")
]


class _Stop(KeyboardInterrupt):
    """A signal raises this subclass, so that the process can exit with its own code.

    Once a plain KeyboardInterrupt has passed through `exec`, as it can in an import, Python ends by
    killing itself, whatever the exit code.
    """


class Signals(ExitStack):
    """While this is entered, a stopping signal raises `KeyboardInterrupt` and sets `exit_code`."""

    exit_code = 0
    # This is sent again if its exception is dropped. A background job would ignore a SIGINT.
    _last_signal = signal.SIGINT

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in _STOP_SIGNALS:
                # A shell has its background jobs ignore Ctrl-C.
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    previous_handler = signal.signal(number, self._handle_signal)
                    self.callback(signal.signal, number, previous_handler)
            self._previous_hook = sys.unraisablehook
            sys.unraisablehook = self._handle_unraisable
            self.callback(self._restore_hook)
        return self

    def _handle_signal(self, number: int, _: object) -> None:
        """Raise `_Stop`. The first signal sets the exit code, by the shell's convention."""
        self.exit_code = self.exit_code or 128 + number
        self._last_signal = signal.Signals(number)
        raise _Stop

    def _handle_unraisable(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Send the signal again shortly if Python dropped its exception.

        Python drops whatever a callback from C raises, and Numba's compiler makes many such calls.
        """
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            timer = threading.Timer(0.05, _thread.interrupt_main, [self._last_signal])
            timer.start()
            self.callback(timer.cancel)
        elif not self.exit_code:
            self._previous_hook(unraisable)

    def _restore_hook(self) -> None:
        # Objects that a signal left half built complain when collected, as late as at exit.
        if not self.exit_code:
            sys.unraisablehook = self._previous_hook
