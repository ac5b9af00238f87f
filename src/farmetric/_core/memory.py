"""Refuse work that cannot fit in memory, rather than have the system kill it later."""

import math
import os
from contextlib import suppress
from pathlib import Path

from farmetric._core.errors import InputError

FEWER_ROWS = "Store fewer of its rows, with --max-rows N (in Python, max_rows=)"
# Beside three copies of its cells, a stored row takes two of a point of 64 numbers, and some flags.
_COPIES, _ROW_BYTES = 3, 600


def check_room(n_rows: float, row_bytes: float, advice: str = FEWER_ROWS) -> None:
    """For a model that stores so many rows of this size."""
    needed = n_rows * (_COPIES * row_bytes + _ROW_BYTES)
    require_memory(needed, f"Storing {n_rows:,.0f} rows", advice)


def require_memory(
    needed: float, doing: str, advice: str, most: float = math.inf, root: Path = Path("/")
) -> None:
    """A container's limits are read from the files under ``root``."""
    limit, whose = min(
        (most, "the limit is"),
        (_machine_bytes(), "this machine has"),
        (min(_container_bytes(root), _process_bytes()), "this container or job is limited to"),
    )
    if needed > limit:
        raise InputError(
            f"{doing} would take about {needed / 2**30:,.1f} GiB of memory, and {whose} "
            f"{limit / 2**30:,.1f} GiB. {advice}."
        )


def _process_bytes() -> float:
    """What `ulimit` allows."""
    with suppress(ImportError):  # Windows has no such limits
        import resource

        caps = (resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        return min((cap for cap in caps if cap != resource.RLIM_INFINITY), default=math.inf)
    return math.inf


def _machine_bytes() -> float:
    with suppress(AttributeError, OSError, ValueError):  # Windows has no sysconf
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return math.inf


def _container_bytes(root: Path) -> float:
    """The lowest cap of this process's control group and those above it, in version 2 or 1."""
    groups, caps = [], [math.inf]
    with suppress(OSError):
        groups = (root / "proc/self/cgroup").read_text().splitlines()
    for line in groups:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        for folder in group, *group.parents:
            with suppress(OSError, ValueError):  # no cap is written "max"
                caps.append(int((root / "sys/fs/cgroup" / controllers / folder / name).read_text()))
    return min(caps)


def rows_per_block(cells_per_row: int) -> int:
    """Return how many rows to handle at a time, so that a block has at most `BLOCK_CELLS` cells."""
    return max(1, BLOCK_CELLS // cells_per_row)


# This bounds the memory of a prediction, and changes no result.
BLOCK_CELLS = 1 << 23
