"""Let only one process or thread write a file at a time."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# File systems allow 255 bytes in a name, and a prefix needs some of those.
_MAX_NAME_BYTES = 200


def sibling_path(target: Path, prefix: str) -> Path:
    """Return the path beside `target` with a prefix to its name, which is hashed if it is long.

    Every process derives the same path, so writers find each other's lock and partial files.
    """
    name = target.name
    if len(os.fsencode(name)) > _MAX_NAME_BYTES:
        name = hashlib.sha256(os.fsencode(name)).hexdigest()
    return target.with_name(prefix + name)


@contextmanager
def locked(target: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Hold the operating system's lock for `target`, a path without symbolic links.

    The lock ends with its process, even a killed one, so the wait for it needs no timeout. A thread
    that holds it may take it again. `on_wait` is called if another writer has it.
    """
    from filelock import FileLock, Timeout

    # The target itself cannot carry the lock, since it may not exist and is replaced by renaming.
    # The lock file is empty, and its mode lets any user take over one that a killed process left.
    lock_path = sibling_path(target, ".farmetric-lock.")
    lock = FileLock(lock_path, mode=0o666, is_singleton=True)
    try:
        acquired = lock.acquire(blocking=False)
    except Timeout:
        if on_wait is not None:
            on_wait()
        acquired = lock.acquire()
    with acquired:
        try:
            yield
        finally:
            is_outermost = lock.lock_counter == 1
            if is_outermost:
                # filelock retries if it has locked a deleted file. Windows refuses to delete an
                # open one, and there filelock deletes it on release.
                with suppress(OSError):
                    lock_path.unlink()
