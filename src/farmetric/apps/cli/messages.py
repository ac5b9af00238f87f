"""Show notes, warnings and errors on standard error, one line each."""

import errno
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from farmetric._core.wording import printable
from farmetric.workflows.job import Listener


@contextmanager
def writing_to_pipe() -> Iterator[None]:
    """Wrap a write to a standard stream, since Windows reports a closed pipe as EINVAL."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL and error.filename is None:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def say(message: str) -> None:
    """Print a message as one line of standard error."""
    one_line = re.sub(r"\s*\n\s*", " ", message.strip())
    with writing_to_pipe():
        print(printable(one_line), file=sys.stderr, flush=True)


class ShellListener(Listener):
    """This listener prints what a job has to say. Its messages spell options as flags already."""

    allows_progress_bar = True

    def on_note(self, message: str) -> None:
        say(f"Note: {message}")

    def on_warning(self, message: str) -> None:
        say(f"Warning: {message}")

    def on_status(self, activity: str) -> None:
        # This is for someone who is waiting. A log has no use for it.
        if sys.stderr.isatty():
            say(f"{activity}...")
