"""The command line parses its arguments, runs a job of `farmetric.workflows`, and prints.

parser.py finds the command among the modules of ``commands``, and writing.py checks and locks the
outputs before it runs. output.py writes results for programs, and terminal.py shows them to people.
Read commands/predict.py first.

So that ``--help`` answers at once, this module and those in ``commands`` import the library only
inside the function that runs a command.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from farmetric._core.errors import UsageError
from farmetric.apps.cli.messages import ShellListener, say, writing_to_pipe
from farmetric.apps.cli.parser import parse
from farmetric.apps.cli.signals import Signals

__all__ = ["main"]

# The exit codes.
_BAD_INPUT = 1
_BAD_USAGE = 2
_INTERNAL_ERROR = 70
_INTERRUPTED = 130
_CLOSED_PIPE = 141


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command.

    Parameters
    ----------
    arguments : sequence of str, optional
        The words after ``farmetric``. By default they are those of the process.

    Returns
    -------
    int
        The exit code.
    """
    with Signals() as signals:
        try:
            try:
                _run(sys.argv[1:] if arguments is None else arguments)
            finally:
                with writing_to_pipe():
                    sys.stdout.flush()
        except (KeyboardInterrupt, Exception) as error:
            # An extension module that is interrupted may raise something else in its place.
            if signals.exit_code or isinstance(error, KeyboardInterrupt):
                say("Stopped.")
                return signals.exit_code or _INTERRUPTED
            return _report_error(error)
    return 0


def _run(arguments: Sequence[str]) -> None:
    """Parse the arguments, and run their command with its outputs locked."""
    options = parse(arguments)
    if options is None:
        return
    from farmetric.apps.cli.writing import writing

    listener = ShellListener()
    with listener.listening(), writing(options.paths):
        options.run(options, listener)


def _report_error(error: Exception) -> int:
    """Print the error as one line, and return its exit code."""
    if isinstance(error, BrokenPipeError):
        _abandon_output()
        return _CLOSED_PIPE
    code = _BAD_INPUT
    message = str(error)
    if isinstance(error, UsageError):
        code = _BAD_USAGE
    elif isinstance(error, MemoryError):
        message = "The machine ran out of memory. Use fewer rows or columns."
    elif isinstance(error, OSError):
        _abandon_output()
        place = f"{error.filename}: " if error.filename else ""
        message = f"{place}{error.strerror or error}. Check the disk's space and permissions."
    elif not isinstance(error, ValueError | ImportError):
        if sys.flags.dev_mode:
            raise error
        code = _INTERNAL_ERROR
        message = (
            f"This is a bug in farmetric ({type(error).__name__}: {error}). Please report it, "
            "with what the same command prints under `python -X dev -m farmetric`."
        )
    say(f"Error: {message}")
    return code


def _abandon_output() -> None:
    """Point any standard stream that cannot be written at the null device.

    Python flushes the streams again as it exits, and would print a second error.
    """
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            # A stream that a caller has substituted may have no file descriptor.
            with suppress(OSError):
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
