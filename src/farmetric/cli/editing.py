"""Changing a model file, which other commands may be changing too."""

import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import SoftFileLock, Timeout

from farmetric.cli.output import check_name, check_outputs
from farmetric.errors import InputError

_WAIT_SECONDS = 120


@contextmanager
def editing(options: Namespace, source: str | None) -> Iterator[str]:
    """Gives the file to write. Read the model inside, or another command's change can be lost."""
    output = options.model if options.output is None else options.output
    check_outputs([output], [source])
    check_name(options.output, "model.farm")
    path = Path(os.path.realpath(output))
    lock = SoftFileLock(path.with_name(f".{path.name}.lock"), _WAIT_SECONDS)
    try:
        with lock if path.is_file() else nullcontext():
            yield output
    except Timeout:
        raise InputError(
            f"Another command is changing {output}, so nothing was done. Try again when it has "
            f"ended. If none is running, delete {lock.lock_file}."
        ) from None
