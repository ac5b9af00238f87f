"""Replace a file all at once, or not at all.

Every file is written through this module. A writer takes the file's lock, writes a private partial
file beside it, sets the permissions, and renames it. The partial file's name follows from the
target's, so the next writer finds and removes one that a killed process left.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from farmetric._core.errors import InputError
from farmetric._core.locks import locked, sibling_path
from farmetric._core.permissions import copy_permissions, mode_for_new_file

_PARTIAL_PREFIX = ".farmetric-partial."
_MAX_SYMLINKS = 40  # as many as Linux follows


def descriptor_of(path: str | os.PathLike[str]) -> int | None:
    """Return the file descriptor that a path such as /dev/stdout or /dev/fd/3 names, if any."""
    link = Path(path)
    for _ in range(_MAX_SYMLINKS):
        if link.name.isdecimal() and os.path.realpath(link.parent) == os.path.realpath("/dev/fd"):
            return int(link.name)
        if not link.is_symlink():
            break
        link = link.parent / link.readlink()
    return None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Tell whether a path is a descriptor, a device or a pipe, which cannot be replaced."""
    given = Path(path)
    is_special = given.exists() and not (given.is_file() or given.is_dir())
    return is_special or descriptor_of(given) is not None


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the `ValueError` that `atomic_path` would, as far as it shows without writing."""
    given = Path(path)
    target = Path(os.path.realpath(path))
    if given.is_dir():
        raise InputError(f"Cannot write {given}: it is a folder. Give a file name.")
    if descriptor_of(given) is not None and not given.exists():
        raise InputError(f"Cannot write {given}: that file descriptor is not open.")
    if is_stream(given):
        return
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {given}: there is no folder {given.parent}. Create it.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {given}: it is read-only. Choose another name.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {given}: its folder is read-only. Choose another place.")
    if target.exists():
        # On Windows, only opening a file shows that another program has locked it.
        try:
            with open(target, "r+b"):
                pass
        except PermissionError as error:
            raise _in_use_error(given) from error


def _in_use_error(path: Path) -> InputError:
    """Return the error for a file that another program has locked."""
    return InputError(
        f"Cannot write {path}: it is open in another program, such as Excel, or protected. "
        "Close it there, or choose another name."
    )


@contextmanager
def locked_partial_path(
    path: str | os.PathLike[str], on_wait: Callable[[], None] | None = None
) -> Iterator[Path]:
    """Lock a file or folder for writing, and yield the path at which to build its replacement.

    Whatever is at that path is removed before the block and after it. ``on_wait`` is called if
    another writer holds the lock.
    """
    target = Path(os.path.realpath(path))
    partial = sibling_path(target, _PARTIAL_PREFIX)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(target, on_wait))
            _remove(partial)
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Choose another place."
            ) from error
        stack.callback(_remove, partial)
        yield partial


@contextmanager
def atomic_path(path: str | os.PathLike[str], holds_rows: bool = False) -> Iterator[Path]:
    """Yield a temporary path that takes the place of ``path`` if the block succeeds.

    After an error or Ctrl-C the temporary file is removed and an existing file is as it was.

    Parameters
    ----------
    path : str or path-like
        The file to write. A symbolic link is followed. A device or a named pipe cannot be
        replaced, so it is yielded as it is. A descriptor receives the bytes after the block.
    holds_rows : bool, default False
        Whether the file holds rows of the user's data. If so, a new file is for its owner alone,
        unless `derived_from` has named its sources.

    Yields
    ------
    pathlib.Path
        An empty file that only its owner can read.

    Raises
    ------
    ValueError
        If the file cannot be written there.
    """
    given = Path(path)
    check_writable(given)
    if descriptor_of(given) is not None:
        with tempfile.NamedTemporaryFile() as buffer, output_stream(given) as stream:
            yield Path(buffer.name)
            shutil.copyfileobj(buffer, stream)
    elif is_stream(given) or given.name.startswith(_PARTIAL_PREFIX):
        # A stream cannot be replaced, and a partial file will be renamed by an outer block.
        yield given
    else:
        with _replacing(given, holds_rows) as partial:
            yield partial


@contextmanager
def output_stream(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Open a file for a table's rows as `atomic_path` does, or write straight to a descriptor."""
    descriptor = descriptor_of(path)
    if descriptor is None:
        with atomic_path(path, holds_rows=True) as partial, partial.open("wb") as stream:
            yield stream
    else:
        sys.stdout.flush()
        # To open it by name would truncate the file that a shell has opened for appending.
        with open(descriptor, "wb", closefd=False) as stream:
            yield stream


@contextmanager
def _replacing(given: Path, holds_rows: bool) -> Iterator[Path]:
    """Yield a private partial file, then flush it to disk and rename it over a regular file."""
    target = Path(os.path.realpath(given))
    with locked_partial_path(given) as partial:
        try:
            mode = _probe_mode(partial, holds_rows)
            partial.touch(0o600, exist_ok=False)
            yield partial
            with partial.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                copy_permissions(target, partial)
            else:
                with suppress(PermissionError):  # FAT and some network drives have no modes
                    partial.chmod(mode)
            try:
                partial.replace(target)
            except PermissionError as error:
                raise _in_use_error(given) from error
        except OSError as error:
            if error.filename == str(partial):  # a name that the user has never seen
                error.filename = str(given)
                error.filename2 = None
            raise


def _probe_mode(path: Path, holds_rows: bool) -> int:
    """Return the mode for a new file, by creating an empty one at ``path`` and deleting it.

    The empty file shows what the umask and the folder allow. It is not reused for the data, since
    another user may have opened it already.
    """
    path.touch(exist_ok=False)
    mode = mode_for_new_file(path, holds_rows)
    path.unlink()
    return mode


def _remove(path: Path) -> None:
    """Delete a file, a link or a whole folder, if it exists."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
