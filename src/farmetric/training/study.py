"""A labelled table made ready for a fit: its columns, the rows to learn from, and their folds."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from farmetric.arrays import Array
from farmetric.effort import Effort, current_effort
from farmetric.errors import InputError
from farmetric.model.parts.base import Fold
from farmetric.model.targets import Classes, Numbers, Target
from farmetric.notes import warn
from farmetric.tables import Encoding, Schema, Table, fit_encoding
from farmetric.training.copies import joined_originals
from farmetric.training.folds import dealt_folds, sample, split_by
from farmetric.training.outliers import without_outliers
from farmetric.wording import quoted

# However long the table, folds are run until so many rows of each class are held out.
_ENOUGH_OF_A_CLASS = 100
# Past so many, fewer rows are held out, so that their probabilities fit in memory.
_MANY_CLASSES = 200
# Ramps multiply the inputs by five, and among so many columns they only add noise.
_MOST_PIECEWISE_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class Study:
    """``rows`` are the positions of the rows that are learned from."""

    table: Table
    schema: Schema
    plain: Encoding
    target: Classes | Numbers
    rows: Array
    folds: list[Fold]
    seed: int
    effort: Effort

    @cached_property
    def sample(self) -> Table:
        return _take(self.table, self.rows)

    @cached_property
    def sample_target(self) -> Classes | Numbers:
        """Class weights apply only to the finished probabilities, so it has none."""
        target = self.target.take(self.rows)
        if isinstance(target, Classes):
            return replace(target, class_weights=np.ones(len(target.labels)))
        return target

    def encoding(self, style: str, n_kept: int) -> Encoding:
        """What the metric sees of each column, if so many are kept."""
        if style == "piecewise" and self.table.is_sparse:
            raise InputError("encoding='piecewise' would fill a sparse matrix; use 'plain'.")
        if style == "auto":
            style = "both" if n_kept <= _MOST_PIECEWISE_COLUMNS else "plain"
        if style == "plain" or self.table.is_sparse:
            return self.plain
        table = _take(self.table, np.flatnonzero(self.target.weights))
        return fit_encoding(table, self.schema, style, known=self.plain)


def metric_rows(target: Target, rows: Array, most: int, seed: int) -> Array:
    """Those of some rows that a metric sees. A light row is seen less often."""
    rng, weights = np.random.default_rng(seed), target.weights[rows]
    rows = rows[rng.random(len(rows)) * np.median(weights) <= weights]
    return np.asarray(rows[sample(target.strata[rows], most, rng)])


def study_table(
    table: Table,
    schema: Schema,
    target: Classes | Numbers,
    seed: int,
    cv: Any = None,
    groups: Array | None = None,
    text_encoder: str | None = None,
) -> Study:
    rng = np.random.default_rng(seed)
    active = np.flatnonzero(target.weights)
    effort = current_effort()
    if schema.leaks:
        warn(
            f"The target can be read off {quoted([schema.names[i] for i in schema.leaks])}. "
            "If that will not be known for new rows, drop it: the scores are too good."
        )
    rows = active[sample(target.strata[active], effort.training_rows, rng)]
    plain = fit_encoding(_take(table, active), schema, text_encoder=text_encoder)
    if isinstance(target, Numbers):
        target = without_outliers(target, table, plain, rows)
        rows = rows[target.weights[rows] > 0]
    weights = target.weights.copy()
    if cv is None or isinstance(cv, Integral):
        # In a table that a join has multiplied, each row would validate its own copies.
        levels = plain.with_levels()
        values = levels.transform(_take(table, rows), quiet=True)
        originals = joined_originals(values, target.values[rows], levels.groups)
        weights[rows] = np.bincount(originals, weights[rows], len(rows))
        rows = rows[weights[rows] > 0]
    target = replace(target, weights=weights / weights[rows].mean())
    folds = _folds(target, rows, cv, groups, rng, effort)
    return Study(table, schema, plain, target, rows, folds, seed, effort)


def _folds(
    target: Classes | Numbers,
    rows: Array,
    cv: Any,
    groups: Array | None,
    rng: np.random.Generator,
    effort: Effort,
) -> list[Fold]:
    strata, dealt = target.strata[rows], cv is None or isinstance(cv, Integral)
    if dealt:
        folds = dealt_folds(
            strata, None if groups is None else groups[rows], cv or effort.folds, rng
        )
    else:
        given = split_by(cv, target.values, groups)
        folds = [
            (np.flatnonzero(np.isin(rows, a)), np.flatnonzero(np.isin(rows, b))) for a, b in given
        ]
    if not folds or not all(len(train) and len(held_out) for train, held_out in folds):
        raise InputError(
            "cv must give at least one fold, each with rows to train and to validate on."
        )
    most = effort.held_out_rows * _MANY_CLASSES // max(_MANY_CLASSES, target.n_outputs)
    if cv is None:
        sizes = np.bincount(strata)
        share = max(effort.held_out_rows / len(rows), _ENOUGH_OF_A_CLASS / sizes[sizes > 0].min())
        folds = folds[: int(np.ceil(share * len(folds)))]

    most, found = max(1, -(-most // len(folds))), []
    for train, held_out in folds:
        quota = max(1, most // (2 * (strata.max() + 1)))
        chosen = rng.permutation(held_out[sample(strata[held_out], most, rng, quota)])
        totals, taken = (np.bincount(strata[each]) for each in (held_out, chosen))
        weights = target.weights[rows[chosen]] * totals[strata[chosen]] / taken[strata[chosen]]
        # Unless rows belong together, any other row may be a neighbour, as in the saved model.
        eligible = np.arange(len(rows)) if dealt and groups is None else train
        found.append(Fold(train, chosen, weights / weights.mean(), rng.permutation(eligible)))
    return found


def _take(table: Table, rows: Array) -> Table:
    return table.take(rows) if len(rows) < table.n_rows else table
