"""How kernels are compiled.

Kernels are serial and release the GIL. Numba's own ``parallel=True`` kills a forked child under
OpenMP and aborts when two threads enter its work queue, so parallel work goes through
``threads.Threads`` instead.
"""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast
from uuid import uuid4

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough freedom to vectorise sums. The flags that assume finite values stay off, since the
# neighbour search starts from infinite distances.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk where a cache folder is writable."""
    config: Any = numba.config
    configured = config.CACHE_DIR
    folder = _cache_folder(configured, Path(function.__code__.co_filename).parent)
    # Numba reads this setting when it decorates, so other packages' kernels are not moved.
    config.CACHE_DIR = folder or ""
    try:
        compiled = numba.njit(cache=folder is not None, **_OPTIONS)(function)
        _drop_damaged(compiled.stats.cache_path)
        return cast(Function, compiled)
    except RuntimeError:
        # Numba caches only functions that have a source file, which a frozen program lacks.
        return cast(Function, numba.njit(**_OPTIONS)(function))
    finally:
        config.CACHE_DIR = configured


@cache
def _drop_damaged(folder: str | None) -> None:
    """Numba fails on a file that a power cut emptied or cut short, but makes a missing one anew."""
    for path in Path(folder).glob("*.nb[ic]") if folder else ():
        with suppress(OSError):
            if not path.read_bytes().endswith(pickle.STOP):
                path.unlink()


def _cache_folder(configured: str, package: Path) -> str | None:
    """The first writable place in Numba's order: "" is beside the source, and None is nowhere.

    Numba's own test makes a temporary file. In a folder that Windows protects, such as that of an
    installation for all users, Python then tries two billion names before it gives up.
    A shared temporary folder is no last resort: whoever can write to it could plant code there.
    """
    if configured and _is_writable(Path(configured)):
        return configured
    if _is_writable(package / "__pycache__"):
        return ""
    home = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    own = Path(home or os.path.expanduser("~/.cache"), "numba")
    return str(own) if own.is_absolute() and _is_writable(own) else None


def _is_writable(folder: Path) -> bool:
    probe = folder / f"{uuid4().hex}.probe"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError:
        return False
    return True
