"""Notes, warnings and errors: one line each, on standard error."""

import errno
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from farmetric._core.wording import printable

_FOR_DEVELOPERS = DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning


@contextmanager
def writing_to_pipe() -> Iterator[None]:
    """Put round a write to a standard stream, since Windows reports a closed pipe as EINVAL."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.EINVAL and error.filename is None:
            raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from error
        raise


def say(message: str) -> None:
    with writing_to_pipe():
        print(printable(re.sub(r"\s*\n\s*", " ", message.strip())), file=sys.stderr, flush=True)


def note(*sentences: str) -> None:
    for sentence in sentences:
        say(f"Note: {sentence}")


def status(doing: str) -> None:
    """Tell someone who is waiting what is going on; a log has no use for it."""
    if sys.stderr.isatty():
        say(f"{doing}...")


@contextmanager
def warnings_as_notes() -> Iterator[list[str]]:
    """Show each of the library's warnings once, and yield the list of those so far."""
    seen: set[str] = set()
    shown: list[str] = []

    def show(message: Warning | str, *_: object, **__: object) -> None:
        # The examples that end a warning differ from one chunk of a file to the next.
        subject = re.sub(r"(treated as \w+): .*", r"\1", str(message))
        if subject not in seen:
            seen.add(subject)
            shown.append(str(message))
            say(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        for category in _FOR_DEVELOPERS:
            warnings.simplefilter("ignore", category)
        warnings.showwarning = show
        yield shown
