"""Check every command's outputs against its inputs, and lock them while it runs."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path

from farmetric._core.atomic import check_writable, is_stream, locked_partial_path
from farmetric._core.errors import UsageError
from farmetric._core.permissions import derived_from
from farmetric.apps.cli.messages import say
from farmetric.apps.cli.paths import Paths


@contextmanager
def writing(paths: Paths) -> Iterator[None]:
    """Refuse bad outputs before any work, and keep the others locked while the command runs.

    The lock is taken before anything is read, so that a command which changes a model cannot undo
    what another wrote meanwhile. New files get no wider permissions than the inputs have.
    """
    files = [output for output in paths.outputs if output != "-"]
    _check_distinct(paths.outputs)
    if paths.edits_model and paths.outputs != paths.inputs["model"]:
        from farmetric.apps.cli.output import check_suffix

        check_suffix(paths.outputs[0], "model.farm")
    if paths.writes_folder:
        from farmetric.workflows.answers.cluster import check_folder

        [table] = paths.inputs.get("table", [None])
        check_folder(files[0] if files else "-", table)
    else:
        for output in files:
            check_writable(output)
    _check_inputs_survive(paths)

    with ExitStack() as stack:
        # Commands that take their locks in one order cannot deadlock.
        for output in sorted(files, key=os.path.realpath):
            if not is_stream(output):
                message = f"Waiting for another process to finish writing {output}."
                stack.enter_context(locked_partial_path(output, partial(say, message)))
        if files:
            sources = chain.from_iterable(paths.inputs.values())
            input_files = [file for source in sources for file in _files_of(source)]
            stack.enter_context(derived_from(input_files))
        yield


def _check_inputs_survive(paths: Paths) -> None:
    """Refuse an output that would overwrite an input. Only an edit may replace its model."""
    # A shell can point standard output at an input, whatever the command.
    for output in [*paths.outputs, "-"]:
        inputs = dict(paths.inputs)
        if paths.edits_model and output != "-" and not is_stream(output):
            del inputs["model"]
        if any(_overwrites(output, source) for sources in inputs.values() for source in sources):
            shown = "Standard output" if output == "-" else output
            raise UsageError(f"{shown} is also an input. Write to another file.")


def _check_distinct(outputs: list[str]) -> None:
    """Refuse two outputs that are the same file, even through a redirected standard output."""
    for position, output in enumerate(outputs):
        for other in outputs[:position]:
            if "-" in (output, other):
                is_same = output != other and _is_same_file(_stat(output), _stat(other))
            else:
                is_same = os.path.realpath(output) == os.path.realpath(other)
            if is_same:
                shown = other if output == "-" else output
                raise UsageError(f"{shown} is given for two outputs. Give each its own name.")


def _overwrites(output: str, source: str) -> bool:
    """Tell whether writing the output would change what the source holds."""
    if source != "-" and output != "-":
        written = Path(os.path.realpath(output))
        read = Path(os.path.realpath(source))
        if written.is_dir() and not read.is_dir() and read.is_relative_to(written):
            return True
        if read.is_dir() and written.is_relative_to(read) and _has_parquet_suffix(written):
            return True
    status = _stat(output)
    if status is None or not stat.S_ISREG(status.st_mode):
        return False
    return any(_is_same_file(status, _stat(file, "stdin")) for file in _files_of(source))


def _files_of(source: str) -> list[str]:
    """Return the source itself, or for a folder the files that hold its rows."""
    if source == "-" or not os.path.isdir(source):
        return [source]
    from farmetric.data.files.parts import find_parts

    try:
        return [os.path.join(source, part.path) for part in find_parts(Path(source))]
    except ValueError:  # the command reports that, when it reads the folder
        return [source]


def _has_parquet_suffix(path: Path) -> bool:
    from farmetric.data.files.parquet import PARQUET_SUFFIXES

    return path.suffix.lower() in PARQUET_SUFFIXES


def _stat(path: str, standard_stream: str = "stdout") -> os.stat_result | None:
    """Return the status of a file, or for "-" of the standard stream, or None if it has none."""
    with suppress(OSError, ValueError):
        return os.stat(getattr(sys, standard_stream).fileno() if path == "-" else path)
    return None


def _is_same_file(first: os.stat_result | None, second: os.stat_result | None) -> bool:
    """Tell whether both are one regular file. A shared terminal or pipe does not count."""
    if first is None or second is None:
        return False
    return stat.S_ISREG(first.st_mode) and os.path.samestat(first, second)
