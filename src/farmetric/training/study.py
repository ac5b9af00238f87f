"""A labelled table made ready for a fit: its columns, the rows to learn from, and their folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from farmetric.arrays import Array
from farmetric.errors import InputError
from farmetric.model.targets import Classes, Numbers
from farmetric.notes import warn
from farmetric.tables import Encoding, Schema, Table, fit_encoding
from farmetric.training.copies import find_originals
from farmetric.training.folds import dealt_folds, sample, split_by
from farmetric.training.wild import without_wild_values
from farmetric.wording import quoted

# A longer table is stored whole, but learned from a sample. Its metric takes a smaller one still.
_MOST_ROWS = 100_000
_MOST_METRIC_ROWS = 25_000
_FOLDS = 5
# Further folds are skipped once so many rows are held out, and so many of each class.
_ENOUGH_ROWS, _ENOUGH_OF_A_CLASS = 2000, 100
# More held-out rows than this, or rows times outputs, change no calibration.
_MOST_HELD_OUT, _MOST_HELD_OUT_CELLS = 10_000, 2_000_000


@dataclass(frozen=True, eq=False)
class Split:
    """Positions among a study's rows. ``held_out`` is shuffled, and counts by ``weights``."""

    train: Array
    held_out: Array
    weights: Array
    # The rows that may be a held-out row's neighbours, shuffled so that ties favour no class.
    voters: Array


@dataclass(frozen=True, eq=False)
class Study:
    """``rows`` are the positions of the rows that are learned from."""

    table: Table
    schema: Schema
    plain: Encoding
    target: Classes | Numbers
    rows: Array
    splits: list[Split]
    seed: int

    @cached_property
    def sample(self) -> Table:
        return _take(self.table, self.rows)

    @cached_property
    def taught(self) -> Classes | Numbers:
        """The sample's target. Class weights apply only to the finished probabilities."""
        taught = self.target.take(self.rows)
        if isinstance(taught, Classes):
            return replace(taught, class_weights=np.ones(len(taught.labels)))
        return taught

    def metric_rows(self, rows: Array) -> Array:
        """Those of some rows of the sample that a metric sees. A light row is seen less often."""
        rng, weights = np.random.default_rng(self.seed), self.taught.weights[rows]
        rows = rows[rng.random(len(rows)) * np.median(weights) <= weights]
        return np.asarray(rows[sample(self.taught.strata[rows], _MOST_METRIC_ROWS, rng)])


def study_table(
    table: Table,
    schema: Schema,
    target: Classes | Numbers,
    seed: int,
    cv: Any = None,
    groups: Array | None = None,
    text_encoder: str | None = None,
) -> Study:
    """Copies of a row hand it their weight, so that none validates another."""
    rng, active = np.random.default_rng(seed), np.flatnonzero(target.weights)
    if schema.leaks:
        warn(
            f"The target can be read off {quoted([schema.names[i] for i in schema.leaks])}. "
            "If that will not be known for new rows, drop it: the scores are too good."
        )
    rows = active[sample(target.strata[active], _MOST_ROWS, rng)]
    plain = fit_encoding(_take(table, active), schema, text_encoder=text_encoder)
    if isinstance(target, Numbers):
        target = without_wild_values(target, table, plain, rows)
        rows = rows[target.weights[rows] > 0]
    weights = target.weights.copy()
    if cv is None or isinstance(cv, Integral):
        inputs = plain.transform(_take(table, rows), quiet=True)
        originals = find_originals(inputs, target.values[rows], plain.groups)
        weights[rows] = np.bincount(originals, weights[rows], len(rows))
        rows = rows[weights[rows] > 0]
    target = replace(target, weights=weights / weights[rows].mean())
    return Study(table, schema, plain, target, rows, _splits(target, rows, cv, groups, rng), seed)


def _splits(
    target: Classes | Numbers, rows: Array, cv: Any, groups: Array | None, rng: np.random.Generator
) -> list[Split]:
    strata, dealt = target.strata[rows], cv is None or isinstance(cv, Integral)
    if dealt:
        folds = dealt_folds(strata, None if groups is None else groups[rows], cv or _FOLDS, rng)
    else:
        given = split_by(cv, target.values, groups)
        folds = [
            (np.flatnonzero(np.isin(rows, a)), np.flatnonzero(np.isin(rows, b))) for a, b in given
        ]
    if not folds or not all(len(train) and len(held_out) for train, held_out in folds):
        raise InputError(
            "cv must give at least one fold, each with rows to train and to validate on."
        )
    if cv is None:
        sizes = np.bincount(strata)
        share = max(_ENOUGH_ROWS / len(rows), _ENOUGH_OF_A_CLASS / sizes[sizes > 0].min())
        folds = folds[: int(np.ceil(share * len(folds)))]

    most = max(1, min(_MOST_HELD_OUT, _MOST_HELD_OUT_CELLS // target.n_outputs) // len(folds))
    splits = []
    for train, held_out in folds:
        quota = max(1, most // (2 * (strata.max() + 1)))
        chosen = rng.permutation(held_out[sample(strata[held_out], most, rng, quota)])
        totals, taken = (np.bincount(strata[each]) for each in (held_out, chosen))
        weights = target.weights[rows[chosen]] * totals[strata[chosen]] / taken[strata[chosen]]
        # Unless rows belong together, every other row may vote, as it will in the saved model.
        voters = np.arange(len(rows)) if dealt and groups is None else train
        splits.append(Split(train, chosen, weights / weights.mean(), rng.permutation(voters)))
    return splits


def _take(table: Table, rows: Array) -> Table:
    return table.take(rows) if len(rows) < table.n_rows else table
