"""What a fit will need, and what it can have."""

import math
import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from farmetric.errors import InputError
from farmetric.tables.categories import CODE_BITS, ONE_HOT_LEVELS
from farmetric.tables.identifiers import NEARLY_ALL
from farmetric.tables.vectors import holds_vectors

MAX_FIT_BYTES = 64 * 2**30


def check_memory(X: pd.DataFrame, root: Path = Path("/")) -> None:
    """Refuse a fit that cannot succeed, rather than have the system kill it later.

    A container's limits are read from the files under ``root``.
    """
    n_inputs = 0
    for position, dtype in enumerate(X.dtypes):
        column = X.iloc[:, position]
        levels = column.nunique() if dtype.kind == "O" and not holds_vectors(column) else 1
        # Ids are left out, and text is encoded a sample or a block at a time.
        n_inputs += (
            min(levels, ONE_HOT_LEVELS + 1 + CODE_BITS) if levels < NEARLY_ALL * len(X) else 0
        )
    # About three copies each of the table and of its float32 inputs. A fit of 200,000 x 100
    # took a little more than this.
    needed = 3 * len(X) * (8 * X.shape[1] + 4 * n_inputs)
    limit, whose = min(
        (MAX_FIT_BYTES, "the limit is"),
        (_machine_bytes(), "this machine has"),
        (_container_bytes(root), "this container or job is limited to"),
    )
    if needed > limit:
        raise InputError(
            f"Fitting {len(X):,} rows of {X.shape[1]:,} columns would take about "
            f"{needed / 2**30:,.1f} GiB of memory, and {whose} {limit / 2**30:,.1f} GiB. "
            "Use a sample of the rows, or --drop columns that have many categories."
        )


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
