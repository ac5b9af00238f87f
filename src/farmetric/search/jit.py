"""How kernels are compiled.

Kernels are serial and release the GIL. Numba's own ``parallel=True`` kills a forked child under
OpenMP and aborts when two threads enter its work queue, so parallel work goes through
``threads.Threads`` instead.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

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
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        # Neither the package's folder nor the user's is writable. A shared temporary folder is no
        # substitute: whoever can write to it could plant code there.
        return cast(Function, numba.njit(**_OPTIONS)(function))
