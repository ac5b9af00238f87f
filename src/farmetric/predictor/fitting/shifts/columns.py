"""Find the columns that may hold a row's time or subject, where the caller has named neither.

Each shift is calibrated on its own held-out rows, so a needless choice costs only time. Rows that
no chosen column sets apart are still judged by their distance from the stored ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.identifiers import has_id_name, has_time_name
from farmetric.data.tables.subjects import subject_columns
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.cross_validation import FoldModel, Validation
from farmetric.predictor.fitting.rows.time_order import FORWARD_FOLDS
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.predictor.parts.learner import Examples, Fold
from farmetric.search.duplicates import first_occurrences

# A column needs so many values before some of them can be held out.
_FEWEST_LEVELS = 8
# Between fewer values of a number, a steep effect looks like an id's.
_FEWEST_NUMBERS = 20
_COMMON_SHARE = 0.25
# Where fewer held-out rows have a value that training saw, the usual folds cover unseen ones.
_RECURRING_SHARE = 0.25
# Rows of different values must differ by this many times the squared difference within a value.
_LEAST_CONTRAST = 1.25
# A second subject's column must show this much, unless it holds ids.
_CROSSED_CONTRAST = 1.5
_FEWEST_UNNAMED_TIMES = 60
# A nearest row must share a value this many times as often as any other row does.
_TIMES_CHANCE = 30
_PROBES = 300
# The rows that a column's contrast is measured on, and the most columns of numbers that are tried.
_CONTRAST_ROWS = 20_000
_MOST_NUMBERS = 300


@dataclass(frozen=True)
class ShiftColumns:
    """The positions, among a row's encoded values, of its time and of up to two subjects."""

    time: int | None
    subjects: list[int]


def find_shift_columns(
    training_set: TrainingSet, validation: Validation, pool: ThreadPool
) -> ShiftColumns:
    """Choose the columns. Where the caller has given the time, only its own column can hold it."""
    examples = validation.examples
    values = examples.rows.values
    if sparse.issparse(values):
        return ShiftColumns(None, [])
    contrasts = _contrasts(training_set, validation)
    time = examples.time_position
    if training_set.dependence.times is None:
        time = _likely_time(training_set, examples, contrasts)
    positions = sorted((each for each in contrasts if each != time), key=lambda x: -contrasts[x])
    ids = [
        each
        for each in positions
        if holds_ids(training_set, examples.value_encoding.groups[each])
        or _is_contiguous(values[:, each])
    ]
    strong = [each for each in positions if contrasts[each] >= _LEAST_CONTRAST]
    # A measurement can do an id's job, if a subject's rows or a row's copies all share it.
    subjects = [each for each in ids if each in strong][:1] or strong[:1]
    subjects = subjects or _shared_with_neighbours(examples, validation.models[0], positions, pool)
    # Users and items cross, while a patient's height only repeats what the patient's id tells.
    for other in [*ids, *(each for each in strong if contrasts[each] >= _CROSSED_CONTRAST)]:
        rivals = [each for each in subjects if each in ids or other not in ids]
        is_redundant = any(_determines(values[:, each], values[:, other]) for each in rivals)
        if not is_redundant:
            subjects.append(other)
    return ShiftColumns(time, subjects[:2])


def _is_contiguous(values: Array) -> bool:
    """Tell whether the table lists the rows of each value together, as it does a subject's."""
    return bool(np.count_nonzero(np.diff(values)) + 1 == len(np.unique(values)))


def _determines(values: Array, others: Array) -> bool:
    """Tell whether rows with one of the values nearly always share their other value too."""
    return bool(np.mean(others[first_occurrences(values)] == others) > 0.9)


def _likely_time(
    training_set: TrainingSet, examples: Examples, contrasts: dict[int, float]
) -> int | None:
    """Return the position of a date, or else of a number that is named for a time or is sorted.

    Of several, it is the latest: the date of a sale, and not that of the buyer's birth.
    """
    table = training_set.sample
    levels = examples.value_encoding
    ranks = {}
    for source in levels.sources[:_MOST_NUMBERS].tolist():
        kind = training_set.schema.kinds[source]
        position = int(levels.groups.searchsorted(source))
        if kind not in ("number", "date") or not levels.rising[position]:
            continue
        values = read_numbers(table.column(source), kind)[0]
        values = values[~np.isnan(values)]
        if len(np.unique(values)) < FORWARD_FOLDS:
            continue
        steps = np.diff(values)
        is_sorted = bool((steps >= 0).all() or (steps <= 0).all())
        is_named = has_time_name(table.names[source])
        # An hour, a month or a day of the month comes round again, unless the table ends first.
        is_named &= bool(is_sorted or values.max() > 31)
        # A table can be sorted by its subjects too, which are fewer, and whose targets do not
        # follow their order.
        is_sorted &= len(np.unique(values)) >= _FEWEST_UNNAMED_TIMES
        is_sorted &= contrasts.get(position, 0) < _LEAST_CONTRAST
        if kind == "date":
            ranks[position] = True, True, True, np.median(values)
        elif is_sorted or is_named:
            ranks[position] = False, is_named, is_sorted, np.median(values)
    return max(ranks, key=ranks.__getitem__, default=None)


def _contrasts(training_set: TrainingSet, validation: Validation) -> dict[int, float]:
    """Return the `_contrast` of each value that recurs, by its position.

    It is that of the target, or of what the other columns' effects leave of it, if that is greater.
    """
    examples = validation.examples
    model = validation.models[0]
    values = examples.rows.values
    levels = examples.value_encoding
    firsts = np.unique(levels.groups, return_index=True)[1]
    # One coordinate of a text or a vector tells whether it was seen before.
    is_one_column = np.isin(np.array(training_set.schema.kinds)[levels.sources], ["text", "vector"])
    firsts = firsts[levels.is_tabular_input[firsts] | is_one_column]
    is_category = levels.level_counts[firsts] > 0
    positions = [*firsts[is_category].tolist(), *firsts[~is_category][:_MOST_NUMBERS].tolist()]
    positions = [each for each in positions if _recurs(examples, each, model.fold)]
    if not positions:
        return {}

    rows = np.random.default_rng(training_set.seed).permutation(len(values))[:_CONTRAST_ROWS]
    outputs = examples.target.take(rows).coarse().outputs
    effects = validation.effects.fold_fits[0].effects
    design = effects.terms.expand(values[rows])
    scores = effects.scores(design)
    contrasts = {}
    for position in positions:
        contrasts[position] = _contrast(values[rows, position], outputs)
        if outputs.shape[1] == scores.shape[1]:
            is_own = effects.terms.groups == levels.groups[position]
            others = effects.mean(scores - design @ (effects.coefficients * is_own[:, None]))
            residual = _contrast(values[rows, position], outputs - others)
            contrasts[position] = max(contrasts[position], residual)
    return contrasts


def _shared_with_neighbours(
    examples: Examples, model: FoldModel, positions: list[int], pool: ThreadPool
) -> list[int]:
    """Return the position of a rare value that held-out rows often share with their nearest row.

    That finds a subject whose effect depends on other columns, and so makes no contrast.
    """
    probes = model.fold.held_out[:_PROBES]
    index = model.stored.index
    nearest = index.nearest(index.points[probes], 1, pool, probes)[1][:, 0]
    values = examples.rows.values
    odds = {}
    for position in positions:
        shared = np.mean(values[probes, position] == values[nearest, position])
        counts = np.unique(values[:, position], return_counts=True)[1]
        by_chance = counts @ counts / len(values) ** 2
        if shared >= _RECURRING_SHARE and shared >= _TIMES_CHANCE * by_chance:
            odds[position] = shared / by_chance
    return sorted(odds, key=odds.__getitem__)[-1:]


def holds_ids(training_set: TrainingSet, source: int) -> bool:
    """Tell whether the training table's column at this position holds ids or names subjects."""
    column = training_set.sample.select(np.array([source]))
    kind = training_set.schema.kinds[source]
    is_named = kind == "category" and has_id_name(column.names[0])
    return is_named or bool(subject_columns(column, [kind]))


def _recurs(examples: Examples, position: int, fold: Fold) -> bool:
    """Tell whether a column has many values, and held-out rows often have one that training saw."""
    values = examples.rows.values[:, position]
    seen = np.unique(values[fold.train])
    are_labels = examples.value_encoding.level_counts[position] or _is_contiguous(values)
    fewest = _FEWEST_LEVELS if are_labels else _FEWEST_NUMBERS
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
