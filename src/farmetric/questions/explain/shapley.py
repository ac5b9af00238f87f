"""Shapley values of a model's real output.

A column that is left out takes its value from a background row. For few columns every coalition is
tried. For more, each background row is turned into the explained row one column at a time, in a
random order and in its reverse. That is exact wherever at most two columns act together, and the
steps always add up to the whole difference.
"""

from collections.abc import Callable
from functools import partial
from math import comb

import numpy as np

from farmetric._core.arrays import Array, Rows
from farmetric._core.effort import Effort
from farmetric._core.memory import rows_per_block
from farmetric.data.tables import Table
from farmetric.data.tables.encoded import CellSelector, EncodedRows
from farmetric.distillation.student import Student
from farmetric.numerics.threads import SERIAL, ThreadPool, blocks
from farmetric.predictor.model import Model
from farmetric.predictor.targets import each_class

_LEAST_BACKGROUND = 4
_MOST_ENUMERATED = 6

# The output for these background rows, with the chosen cells taken from the explained row.
Mixtures = Callable[[Array, CellSelector], Array]


def background_rows(model: Model, effort: Effort) -> Array:
    """Training rows spread evenly over the model's answers, so that their mean is typical."""
    target = model.target
    count = effort.shapley_predictions // (2 * len(model.columns.encoding.sources))
    count = int(np.clip(count, _LEAST_BACKGROUND, effort.shapley_background))
    ties = np.random.default_rng(0).random(len(target.values))
    order = np.lexsort([ties, model.ensemble.neighbours.ranking(target)])
    running = np.cumsum(target.weights[order])
    return np.asarray(order[running.searchsorted((np.arange(count) + 0.5) * running[-1] / count)])


def background_answers(model: Model, effort: Effort, pool: ThreadPool) -> Array:
    background = model.encode(model.rows.table(background_rows(model, effort)))
    return model.ensemble.predict(model.query(background, pool))


def shapley_values(
    model: Model,
    table: Table,
    outputs: Array,
    pool: ThreadPool,
    effort: Effort,
    own: Array | None = None,
) -> tuple[Array, Array]:
    """Rows by kept columns, and each row's baseline, for the output of each row in ``outputs``.

    A row is never answered by its ``own`` training row.
    """
    background = model.encode(model.rows.table(background_rows(model, effort)))
    starts = background_answers(model, effort, pool)
    size = model.neighbourhood.block_rows(background, model.n_neighbors)

    def explain(rows: EncodedRows, first: int, place: int) -> Array:
        row, output = rows.take(np.array([place])), outputs[first + place]

        def predict(mixed: EncodedRows) -> Array:
            exclude = None if own is None else np.repeat(own[first + place], len(mixed))
            return model.ensemble.predict(model.query(mixed, SERIAL, exclude))[:, output]

        def mixtures(others: Array, chosen: CellSelector) -> Array:
            def block(cut: slice) -> Array:
                base = background.take(others[cut])
                copies = row.take(np.zeros(len(base), int))
                return predict(base.mixed(copies, lambda i, c: chosen(i + cut.start, c)))

            cuts = blocks(len(others), size) if len(others) else []
            return np.concatenate([[], *map(block, cuts)])

        [end] = predict(row)
        if row.n_columns <= _MOST_ENUMERATED:
            return enumerated(row.n_columns, starts[:, output], end, mixtures)
        differences = background.differences(row.take(np.zeros(len(background), int)))
        return sampled(differences, starts[:, output], end, mixtures, effort)

    values = np.empty((table.n_rows, background.n_columns))
    for cut, rows in model.encode_blocks(table, quiet=True):
        values[cut] = pool.map(partial(explain, rows, cut.start), range(len(rows)))
    return values, starts.mean(axis=0)[outputs]


def enumerated(n_columns: int, starts: Array, end: float, mixtures: Mixtures) -> Array:
    """Exactly, from the output of each background row, and that of the explained one."""
    coalitions = np.arange(2**n_columns)
    members = (coalitions[:, None] >> np.arange(n_columns)) & 1
    partial_ones = members[1:-1].astype(bool)
    others, each = np.divmod(np.arange(len(starts) * len(partial_ones)), len(partial_ones) or 1)
    answers = mixtures(others, lambda i, column: partial_ones[each[i], column])
    worths = np.r_[starts.mean(), answers.reshape(len(starts), len(partial_ones)).mean(axis=0), end]
    shares = 1 / np.array([n_columns * comb(n_columns - 1, size) for size in range(n_columns)])
    values = np.empty(n_columns)
    for column in range(n_columns):
        without = coalitions[members[:, column] == 0]
        gains = worths[without + (1 << column)] - worths[without]
        values[column] = shares[members[without].sum(axis=1)] @ gains
    return values


def sampled(
    differences: Rows, starts: Array, end: float, mixtures: Mixtures, effort: Effort
) -> Array:
    """The orders are the same for every explained row, so that it has one answer in any batch."""
    n_background, n_columns = differences.shape
    rng, walks = np.random.default_rng(0), []
    for _ in range(max(1, effort.shapley_predictions // (2 * n_background * n_columns))):
        for background, differs in enumerate(differences.toarray()):
            order = rng.permutation(n_columns)
            # A column in which the two rows agree changes nothing, and needs no prediction.
            order = order[differs[order]]
            walks += [(background, order), (background, order[::-1])]
    turns = np.full((len(walks), n_columns), n_columns)
    for walk, (_, order) in enumerate(walks):
        turns[walk, order] = np.arange(len(order))
    lengths = [len(order[:-1]) for _, order in walks]
    each = np.repeat(np.arange(len(walks)), lengths)
    steps = np.concatenate([np.arange(length) for length in lengths])
    others = np.repeat([background for background, _ in walks], lengths)
    answers = mixtures(others, lambda i, column: turns[each[i], column] <= steps[i])
    values = np.zeros(n_columns)
    for (background, order), between in zip(
        walks, np.split(answers, np.cumsum(lengths)[:-1]), strict=True
    ):
        values[order] += np.diff(np.r_[starts[background], between, end])[: len(order)]
    return values / len(walks)


def tree_values(
    student: Student, starts: Array, table: Table, outputs: Array, answers: Array, pool: ThreadPool
) -> tuple[Array, Array]:
    """As `shapley_values`, from trees. Each row's values add up to its entry in ``answers``.

    ``starts`` has the answers for the background.
    """
    values, is_pair = np.empty((table.n_rows, len(student.encoding.names))), starts.shape[1] == 2
    # What a forecast adds to the trees' answer is due to the time alone.
    growth = np.zeros(table.n_rows)
    for cut in blocks(table.n_rows, rows_per_block(len(student.features))):
        bins = student.bins(student.encoding.cells(table.take(cut)))
        if student.forecast is not None:
            levels = student.predict(bins, pool)
            levels = each_class(levels) if is_pair else levels
            growth[cut] = answers[cut] - levels[np.arange(len(levels)), outputs[cut]]
        for output in np.unique(outputs[cut]).tolist():
            own = outputs[cut] == output
            found = student.shapley_values(bins[own], 0 if is_pair else output, pool)
            values[cut][own] = -found if is_pair and output == 0 else found
    baselines = starts.mean(axis=0)[outputs]
    values = adding_up(values, answers - growth - baselines)
    if student.forecast is not None:
        values[:, student.forecast.horizon.column] += growth
    return values, baselines


def adding_up(values: Array, totals: Array) -> Array:
    """With what each row lacks of its total shared among its columns, by their values' sizes."""
    sizes = np.abs(values)
    sizes[~sizes.any(axis=1)] = 1
    return np.asarray(values + sizes * ((totals - values.sum(axis=1)) / sizes.sum(axis=1))[:, None])
