"""The quarter of the rows that `assess` holds out, with nothing left behind to give them away."""

import numpy as np
import pandas as pd

from farmetric.arrays import Array
from farmetric.tables import Schema, Table, fit_encoding
from farmetric.tables.table import warn
from farmetric.training.copies import find_originals
from farmetric.training.folds import automatic_folds, sample

_ONE_IN = 4
_MOST_TRAINING_ROWS = 20_000
# The standard error of an accuracy is then at most 0.007.
_MOST_HELD_OUT_ROWS = 5_000
# From this share of repeats, the split differs noticeably from a plain one.
_MANY_REPEATS = 0.1
# Fewer different ids are more likely kinds of row than subjects, and are too few to split.
_FEWEST_IDS = 8


def split_rows(
    table: Table, schema: Schema, codes: Array, ids: pd.Index, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The ascending positions of the rows that train, and of those that are scored."""
    rows = sample(codes, _MOST_TRAINING_ROWS * _ONE_IN // (_ONE_IN - 1), rng)
    codes, own = codes[rows], np.arange(len(rows))
    part = table.take(rows) if len(rows) < table.n_rows else table
    encoding = fit_encoding(part, schema)
    original = find_originals(encoding.transform(part, quiet=True), codes, encoding.groups)
    leader = _first_with_id(ids[rows])[original]
    originals, leaders = np.unique(original), np.unique(leader)
    _tell(len(originals) / len(rows), "are copies of others", " and are scored once")
    _tell(len(leaders) / len(originals), "repeat another row's id")

    folds = automatic_folds(codes[leaders], rng, _ONE_IN)
    if not folds:
        raise ValueError(
            "The table is too small for a held-out score: no class has two rows with different "
            "ids and values. Add rows to each class."
        )
    held_out = np.isin(leader, leaders[folds[0][1]])
    scored = np.flatnonzero(held_out & (original == own))
    return rows[~held_out], rows[scored[sample(codes[scored], _MOST_HELD_OUT_ROWS, rng, quota=1)]]


def _first_with_id(ids: pd.Index) -> Array:
    """An index without a name repeats where frames were stacked, and names nothing."""
    places, distinct = pd.factorize(ids)
    own = np.arange(len(ids))
    if ids.name is None or len(distinct) < _FEWEST_IDS:
        return own
    places = np.where(places < 0, len(distinct) + own, places)
    _, first, places = np.unique(places, return_index=True, return_inverse=True)
    return np.asarray(first[places])


def _tell(share_left: float, what: str, more: str = "") -> None:
    if 1 - share_left >= _MANY_REPEATS:
        warn(
            f"{1 - share_left:.0%} of the rows {what}. For the held-out score, such rows stay on "
            f"one side of the split{more}."
        )
