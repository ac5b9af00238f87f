"""Replace a file all at once, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from farmetric.errors import InputError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise the `ValueError` that `atomic_path` would, as far as one can tell without writing."""
    given, target = Path(path), Path(os.path.realpath(path))
    if given.is_dir():
        raise InputError(f"Cannot write {given}: it is a folder. Give a file name.")
    if given.exists() and not given.is_file():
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
            raise _in_use(given) from error


def _in_use(path: Path) -> InputError:
    return InputError(
        f"Cannot write {path}: it is open in another program, such as Excel, or protected. "
        "Close it there, or choose another name."
    )


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path that takes the place of ``path`` if the block succeeds.

    After an error or Ctrl-C the temporary file is removed and an existing file is as it was.

    Parameters
    ----------
    path : str or path-like
        The file to write. A symbolic link is followed, and an existing file keeps its
        permissions. A device or a named pipe cannot be replaced, so it is given back as it is.

    Yields
    ------
    pathlib.Path
        An empty file in the same folder, with the same suffix.

    Raises
    ------
    ValueError
        If the file cannot be written there.
    """
    given = Path(path)
    check_writable(given)
    if given.exists() and not given.is_file():
        yield given
        return
    target = Path(os.path.realpath(given))
    temporary = target.with_name(f".farmetric-{secrets.token_hex(8)}{given.suffix}")
    try:
        try:
            # Unlike tempfile's files, which only their owner can read, this one obeys the umask.
            temporary.touch(exist_ok=False)
        except OSError as error:
            raise InputError(
                f"Cannot write {given}: {error.strerror}. Choose another place."
            ) from error
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        try:
            temporary.replace(target)
        except PermissionError as error:
            raise _in_use(given) from error
    except OSError as error:
        if error.filename == str(temporary):  # a name that the user has never seen
            error.filename, error.filename2 = str(given), None
        raise
    finally:
        if os.path.lexists(temporary):
            temporary.unlink()
