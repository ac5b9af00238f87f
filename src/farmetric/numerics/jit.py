"""Compile kernels with Numba, and cache them on disk.

Kernels are serial and release the GIL. Numba's own ``parallel=True`` kills a forked child under
OpenMP and aborts when two threads enter its work queue, so parallel work goes through
`ThreadPool` instead.

A first fit waits for the compiler, so kernels are plain loops over scalars. One array method or
whole-array assignment, such as ``a.min()`` or ``a *= 2``, can take longer to compile than all the
loops around it. The caller therefore allocates scratch space, and makes views of other types.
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

# These fastmath flags are enough to vectorise sums. Those that assume finite values stay off, since
# the neighbour search starts from infinite distances.
_NUMBA_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    # No kernel is passed as a function pointer, and the wrapper for that takes time to compile.
    "no_cfunc_wrapper": True,
    # Without Numba's runtime a kernel counts no references to arrays, and cannot allocate one.
    "_nrt": False,
}


def subroutine(function: Function) -> Function:
    """Mark a function that only kernels call. It is inlined, and so compiled only as their part."""
    return cast(Function, numba.njit(inline="always", **_NUMBA_OPTIONS)(function))


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and cache the result if some folder is writable."""
    config: Any = numba.config
    configured_folder = config.CACHE_DIR
    source_folder = Path(function.__code__.co_filename).parent
    folder = _choose_cache_folder(configured_folder, source_folder)
    # Numba reads this setting when it decorates, so other packages' kernels are not moved.
    config.CACHE_DIR = folder or ""
    try:
        compiled = numba.njit(cache=folder is not None, **_NUMBA_OPTIONS)(function)
        _delete_truncated_files(compiled.stats.cache_path)
        return cast(Function, compiled)
    except RuntimeError:
        # Numba caches only functions that have a source file, which a frozen program lacks.
        return cast(Function, numba.njit(**_NUMBA_OPTIONS)(function))
    finally:
        config.CACHE_DIR = configured_folder


@cache
def _delete_truncated_files(folder: str | None) -> None:
    """Delete the cache files that are empty or truncated, as after a power cut.

    Numba fails on such a file, but recreates a missing one. A process checks each folder once.
    """
    if not folder:
        return
    for path in Path(folder).glob("*.nb[ic]"):
        with suppress(OSError):
            if not path.read_bytes().endswith(pickle.STOP):
                path.unlink()


def _choose_cache_folder(configured_folder: str, source_folder: Path) -> str | None:
    """Return the first writable folder in Numba's order: "" for beside the source, None for none.

    Numba's own test makes a temporary file. In a folder that Windows protects, such as that of an
    installation for all users, Python then tries two billion names before it gives up.
    A shared temporary folder is no last resort: whoever can write to it could plant code there.
    """
    if configured_folder and _is_writable(Path(configured_folder)):
        return configured_folder
    if _is_writable(source_folder / "__pycache__"):
        return ""
    variable = "LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME"
    cache_home = os.environ.get(variable) or os.path.expanduser("~/.cache")
    user_folder = Path(cache_home, "numba")
    if user_folder.is_absolute() and _is_writable(user_folder):
        return str(user_folder)
    return None


def _is_writable(folder: Path) -> bool:
    """Tell whether a file can be created in the folder, which is itself created if need be."""
    probe = folder / f"{uuid4().hex}.probe"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        probe.touch(exist_ok=False)
        probe.unlink()
    except OSError:
        return False
    return True
