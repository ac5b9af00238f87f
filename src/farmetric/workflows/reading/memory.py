"""Refuse a fit to an in-memory table before it starts, if it would run out of memory."""

from pathlib import Path

import pandas as pd

from farmetric._core.errors import Message, Option
from farmetric._core.memory import require_memory
from farmetric.data.tables.categories import CODE_BITS, ONE_HOT_LEVELS
from farmetric.data.tables.identifiers import MIN_ID_DISTINCT_SHARE
from farmetric.data.tables.vectors import holds_vectors

MAX_FIT_BYTES = 64 * 2**30


def check_memory(X: pd.DataFrame, root: Path = Path("/")) -> None:
    """Raise an `InputError` if a fit to X cannot fit. Container limits are under ``root``."""
    n_inputs = 0
    for position, dtype in enumerate(X.dtypes):
        column = X.iloc[:, position]
        levels = column.nunique() if dtype.kind == "O" and not holds_vectors(column) else 1
        # Ids are left out, and text is encoded a sample or a block at a time.
        if levels < MIN_ID_DISTINCT_SHARE * len(X):
            n_inputs += min(levels, ONE_HOT_LEVELS + 1 + CODE_BITS)
    # About three copies each of the table and of its float32 inputs. A fit of 200,000 x 100
    # took a little more than this.
    needed_bytes = 3 * len(X) * (8 * X.shape[1] + 4 * n_inputs)
    require_memory(
        needed_bytes,
        f"Fitting {len(X):,} rows of {X.shape[1]:,} columns",
        Message(
            "Save the table as Parquet and set ",
            Option("max_rows"),
            ", or ",
            Option("drop"),
            " columns that have many categories",
        ),
        MAX_FIT_BYTES,
        root,
    )
