"""Which columns may hold a row's time or its subject, where the caller has named neither.

A wrong choice here costs only time. Each shift is calibrated on its own held-out rows, and rows
that no chosen column sets apart are still judged by their distance from the stored ones.
"""

import numpy as np
from scipy import sparse

from farmetric.arrays import Array
from farmetric.model.parts.base import Examples, Fold
from farmetric.model.parts.effects import Effects
from farmetric.tables.cells import read_numbers
from farmetric.tables.identifiers import has_time_name
from farmetric.tables.subjects import subject_columns
from farmetric.training.study import Study
from farmetric.training.timing import FORWARD_FOLDS

# A column needs so many values before some of them can be held out.
_FEWEST_LEVELS = 8
# Between fewer values of a number, a steep effect looks like an id's.
_FEWEST_NUMBERS = 20
_COMMON_SHARE = 0.25
# Where fewer held-out rows have a value that training saw, the usual folds cover unseen ones.
_RECURRING_SHARE = 0.25
# Rows of different values must differ by this many times the squared difference within a value.
_LEAST_CONTRAST = 1.25
# The rows that a column's contrast is measured on, and the most columns of numbers that are tried.
_CONTRAST_ROWS = 20_000
_MOST_NUMBERS = 300


def likely_time(study: Study, examples: Examples) -> int | None:
    """Return the position of the encoded value that is most likely the rows' time, if any is.

    That is a date, or else a number that the table is sorted by or that is named for a time. Of
    several, it is the latest: the date of a sale, and not that of the buyer's birth.
    """
    table = study.sample
    levels = examples.levels
    ranks = {}
    for source in [] if table.is_sparse else levels.sources[:_MOST_NUMBERS].tolist():
        kind = study.schema.kinds[source]
        position = int(levels.groups.searchsorted(source))
        if kind not in ("number", "date") or not levels.rising[position]:
            continue
        values = read_numbers(table.column(source), kind)[0]
        values = values[~np.isnan(values)]
        if len(np.unique(values)) < FORWARD_FOLDS:
            continue
        steps = np.diff(values)
        is_sorted = bool((steps >= 0).all() or (steps <= 0).all())
        if is_sorted:
            # A table can be sorted by its subjects too, whose targets do not follow their order.
            outputs = examples.target.coarse().outputs
            is_sorted = _contrast(examples.rows.values[:, position], outputs) < _LEAST_CONTRAST
        # An hour, a month or a day of the month comes round again.
        is_named = has_time_name(table.names[source]) and values.max() > 31
        if kind == "date" or is_sorted or is_named:
            ranks[position] = kind == "date", is_named, is_sorted, np.median(values)
    return max(ranks, key=ranks.__getitem__, default=None)


def subject_positions(
    study: Study, examples: Examples, effects: Effects, time: int | None
) -> list[int]:
    """Return the positions of the values whose recurrence helps the model most, at most two.

    Columns of ids come first. Unless one of those shows its subjects in the target, any other that
    does is taken, such as a measurement that a subject's rows or a row's copies share.
    """
    values = examples.rows.values
    levels = examples.levels
    if sparse.issparse(values):
        return []
    firsts = np.unique(levels.groups, return_index=True)[1]
    # One coordinate of a text or a vector tells whether it was seen before.
    is_one_column = np.isin(np.array(study.schema.kinds)[levels.sources], ["text", "vector"])
    firsts = firsts[(levels.ordinary[firsts] | is_one_column) & (firsts != time)]
    is_category = levels.level_counts[firsts] > 0
    candidates = [*firsts[is_category].tolist(), *firsts[~is_category][:_MOST_NUMBERS].tolist()]
    candidates = [each for each in candidates if _recurs(examples, each, study.folds[0])]
    if not candidates:
        return []

    rows = np.random.default_rng(study.seed).permutation(len(values))[:_CONTRAST_ROWS]
    outputs = examples.target.take(rows).coarse().outputs
    design = effects.terms.expand(values[rows])
    scores = effects.scores(design)
    contrasts = {}
    for position in candidates:
        contrasts[position] = _contrast(values[rows, position], outputs)
        if outputs.shape[1] == scores.shape[1]:
            own = np.flatnonzero(effects.terms.groups == levels.groups[position])
            others = effects.mean(scores - design[:, own] @ effects.coefficients[own])
            residual = _contrast(values[rows, position], outputs - others)
            contrasts[position] = max(contrasts[position], residual)

    candidates.sort(key=lambda position: -contrasts[position])
    ids = [position for position in candidates if names_subjects(study, levels.groups[position])]
    best = candidates[0]
    if contrasts[best] < _LEAST_CONTRAST or (ids and contrasts[ids[0]] >= _LEAST_CONTRAST):
        return ids[:2]
    return [best, *ids[:1]]


def names_subjects(study: Study, source: int) -> bool:
    """Tell whether the training table's column at this position identifies subjects."""
    column = study.sample.select(np.array([source]))
    return bool(subject_columns(column, [study.schema.kinds[source]]))


def _recurs(examples: Examples, position: int, fold: Fold) -> bool:
    """Tell whether a column has many values, and held-out rows often have one that training saw."""
    values = examples.rows.values[:, position]
    seen = np.unique(values[fold.train])
    fewest = _FEWEST_LEVELS if examples.levels.level_counts[position] else _FEWEST_NUMBERS
    share = np.isin(values[fold.held_out], seen).mean()
    return bool(len(seen) >= fewest and share >= _RECURRING_SHARE)


def _contrast(values: Array, outputs: Array) -> float:
    """Compare rows of neighbouring values with rows of the same value.

    The result is the ratio of their mean squared differences in the outputs, less two standard
    errors. It is about 1 for a quantity with a smooth effect, and large for an id.
    """
    order = np.argsort(values, kind="stable")
    outputs = outputs[order]
    _, starts, codes, sizes = np.unique(
        values[order], return_index=True, return_inverse=True, return_counts=True
    )
    # A value that fills much of the column, such as 0 for "none", is no subject's.
    is_compared = (sizes > 1) & (sizes < _COMMON_SHARE * len(values))
    rows = np.flatnonzero(is_compared[codes])
    if len(rows) < _RECURRING_SHARE * len(values):
        return 0.0

    def squared_difference(partner_codes: Array) -> float:
        places = (rows - starts[codes[rows]] + 1) % sizes[partner_codes]
        differences = outputs[rows] - outputs[starts[partner_codes] + places]
        return float(np.vdot(differences, differences))

    within = squared_difference(codes[rows])
    between = squared_difference(np.where(codes[rows] > 0, codes[rows] - 1, 1))
    error = np.sqrt(4 / len(rows))
    return float(between / (within + 1e-3 * between + 1e-12) * np.exp(-2 * error))
