"""Decide who may read a file that is written.

A new file is no more open than the files that it was made from. A file that replaces another takes
that one's permissions, which somebody has chosen.
"""

import os
import shutil
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

_GROUP_AND_OTHERS = stat.S_IRWXG | stat.S_IRWXO

# The source files are None if unknown, as for a frame that a Python program has read by itself.
_sources: ContextVar[Sequence[str] | None] = ContextVar("sources", default=None)


@contextmanager
def derived_from(sources: Sequence[str]) -> Iterator[None]:
    """Declare the files whose data goes into whatever is written inside the block.

    Standard input, which is ``"-"``, and pipes count as private.
    """
    token = _sources.set(sources)
    try:
        yield
    finally:
        _sources.reset(token)


def mode_for_new_file(created: Path, holds_rows: bool) -> int:
    """Return the mode for a new file or folder, which was just created with the default mode.

    It grants nothing that a source file of `derived_from` withholds. If the sources are unknown, a
    file that ``holds_rows`` of the user's data is for its owner alone.
    """
    status = created.stat()
    mode = stat.S_IMODE(status.st_mode)
    sources = _sources.get()
    if sources is None:
        return mode & ~_GROUP_AND_OTHERS if holds_rows else mode
    shared = _GROUP_AND_OTHERS
    for source in sources:
        shared &= _shared_bits(source, created, status.st_gid)
    if created.is_dir():
        # Whoever may read the sources may also enter the folder. The shift turns r into x.
        shared |= (shared & (stat.S_IRGRP | stat.S_IROTH)) >> 2
    return mode & (shared | ~_GROUP_AND_OTHERS)


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the mode, access control list, group and, where allowed, owner of `old`."""
    status = old.stat()
    if sys.platform != "win32":
        with suppress(OSError):  # only a member may give a file to a group
            os.chown(new, -1, status.st_gid)
    shutil.copystat(old, new)
    os.utime(new)
    if new.stat().st_gid != status.st_gid:
        owner_bits = stat.S_IMODE(status.st_mode) & ~_GROUP_AND_OTHERS
        new.chmod(owner_bits | _bits_for_group(status, new.stat().st_gid))
    if sys.platform != "win32":
        with suppress(OSError):  # only root may give a file to another user
            os.chown(new, status.st_uid, -1)


def _shared_bits(source: str, created: Path, group: int) -> int:
    """Return the permissions that a source grants to the members of `group` and to others."""
    if source == "-" or not os.path.isfile(source):
        return 0
    path = Path(os.path.realpath(source))
    shared = _bits_for_group(os.stat(source), group)
    # A private folder protects the source, but would not protect a file written outside it.
    for folder in set(path.parents) - set(created.parents):
        folder_bits = _bits_for_group(folder.stat(), group)
        if not folder_bits & stat.S_IXGRP:
            shared &= ~stat.S_IRWXG
        if not folder_bits & stat.S_IXOTH:
            shared &= ~stat.S_IRWXO
    return shared


def _bits_for_group(status: os.stat_result, group: int) -> int:
    """Return a file's group and other bits, as they apply to a copy that belongs to `group`."""
    if status.st_gid == group:
        return status.st_mode & _GROUP_AND_OTHERS
    # Any user may or may not be in the file's own group, so only what both classes may do is safe.
    common = status.st_mode & (status.st_mode >> 3) & stat.S_IRWXO
    return common << 3 | common
