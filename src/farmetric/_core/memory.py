"""Refuse work that cannot fit in memory, rather than have the system kill it later."""

import math
import os
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from farmetric._core.errors import ForPrograms, InputError, Message, Option

FEWER_ROWS_ADVICE = Message(
    "Store fewer of its rows, with ",
    Option("max_rows", "N"),
    ForPrograms(" (in Python, max_rows=)"),
)
_BYTES_PER_GIB = 2**30

# The cells that are held at a time. This bounds the memory of a prediction, and changes no result.
BLOCK_CELLS = 1 << 23


def rows_per_block(cells_per_row: int) -> int:
    """Return how many rows to handle at a time, so that a block has at most `BLOCK_CELLS` cells."""
    return max(1, BLOCK_CELLS // cells_per_row)


def require_memory_for_rows(
    n_rows: float,
    row_bytes: float,
    advice: str = FEWER_ROWS_ADVICE,
    *,
    n_copies: int = 3,
    overhead_bytes: int = 600,
) -> None:
    """Raise an `InputError` unless a model can store ``n_rows`` rows of ``row_bytes`` each.

    A stored row takes ``n_copies`` copies of its cells, plus ``overhead_bytes`` for two copies of
    its 64-dimensional embedding and some flags.
    """
    needed_bytes = n_rows * (n_copies * row_bytes + overhead_bytes)
    require_memory(needed_bytes, f"Storing {n_rows:,.0f} rows", advice)


def require_memory(
    needed_bytes: float,
    activity: str,
    advice: str,
    max_bytes: float = math.inf,
    root: Path = Path("/"),
) -> None:
    """Raise an `InputError` if the work needs more than ``max_bytes``, or than the system allows.

    The message opens with ``activity``, such as "Storing 100 rows", and ends with ``advice``.
    A container's limits are read from the files under ``root``.
    """
    job_bytes = min(_cgroup_limit_bytes(root), _ulimit_bytes())
    limits = [
        (max_bytes, "the limit is"),
        (job_bytes, "this container or job is limited to"),
        (_physical_bytes(), "this machine has"),
    ]
    limit_bytes, description = min(limits, key=itemgetter(0))
    if needed_bytes > limit_bytes:
        raise InputError(
            f"{activity} would take about {needed_bytes / _BYTES_PER_GIB:,.1f} GiB of memory, and "
            f"{description} {limit_bytes / _BYTES_PER_GIB:,.1f} GiB. ",
            advice,
            ".",
        )


def _ulimit_bytes() -> float:
    """Return the memory that `ulimit` allows this process, or infinity if it sets no limit."""
    with suppress(ImportError):  # Windows has no such limits
        import resource

        kinds = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        soft_limits = [resource.getrlimit(kind)[0] for kind in kinds]
        finite_limits = [limit for limit in soft_limits if limit != resource.RLIM_INFINITY]
        return min(finite_limits, default=math.inf)
    return math.inf


def _physical_bytes() -> float:
    """Return the machine's physical memory, or infinity if it is unknown."""
    with suppress(AttributeError, OSError, ValueError):  # Windows has no sysconf
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return math.inf


def _cgroup_limit_bytes(root: Path) -> float:
    """Return the lowest memory limit of this process's control group and its ancestors."""
    memberships = []
    with suppress(OSError):
        memberships = (root / "proc/self/cgroup").read_text().splitlines()

    limits = [math.inf]
    for membership in memberships:
        _, controllers, group_path = membership.split(":", 2)
        # Version 1 of cgroups has a line for each set of controllers. Version 2 names none.
        if controllers and "memory" not in controllers.split(","):
            continue
        file_name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(group_path.lstrip("/"))
        for folder in group, *group.parents:
            limit_file = root / "sys/fs/cgroup" / controllers / folder / file_name
            with suppress(OSError, ValueError):  # without a limit, the file holds "max"
                limits.append(int(limit_file.read_text()))
    return min(limits)
