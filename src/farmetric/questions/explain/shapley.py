"""Compute Shapley values of a model's real output.

A column that is left out takes its value from a background row. For few columns every coalition is
tried. For more, each background row is turned into the explained row one column at a time, in a
random order and in its reverse. That is exact wherever at most two columns act together, and the
steps always add up to the whole difference.

`tree_values` is the quick alternative, which uses trees that were distilled from the model.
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
from farmetric.predictor.targets import with_column_per_class

# A mixture is a background row with some cells taken from the explained row. This function takes
# each mixture's background row and a selector of those cells, and returns the model's outputs.
PredictMixtures = Callable[[Array, CellSelector], Array]


def background_rows(model: Model, effort: Effort, min_rows: int = 4) -> Array:
    """Choose training rows spread evenly over the predictions, so that their mean is typical."""
    target = model.target
    n_affordable = effort.shapley_predictions // (2 * len(model.columns.encoding.sources))
    count = int(np.clip(n_affordable, min_rows, effort.shapley_background))
    tie_breaks = np.random.default_rng(0).random(len(target.values))
    order = np.lexsort([tie_breaks, model.ensemble.neighbours.ranking(target)])
    cumulative_weights = np.cumsum(target.weights[order])
    midpoints = (np.arange(count) + 0.5) * cumulative_weights[-1] / count
    return np.asarray(order[cumulative_weights.searchsorted(midpoints)])


def background_predictions(model: Model, effort: Effort, pool: ThreadPool) -> Array:
    """Return the model's predictions for its `background_rows`."""
    return model.ensemble.predict(model.query(_encode_background(model, effort), pool))


def _encode_background(model: Model, effort: Effort) -> EncodedRows:
    return model.encode(model.rows.table(background_rows(model, effort)))


def shapley_values(
    model: Model,
    table: Table,
    outputs: Array,
    pool: ThreadPool,
    effort: Effort,
    exclude: Array | None = None,
    max_enumerated: int = 6,
) -> tuple[Array, Array]:
    """Return the contributions, of shape (n_rows, n_kept), and each row's baseline.

    ``outputs`` has the column of each row's prediction that is to be explained. ``exclude`` has for
    each row a stored row that may not be its neighbour. Up to ``max_enumerated`` columns, the
    values are exact.
    """
    background = _encode_background(model, effort)
    predicted_background = model.ensemble.predict(model.query(background, pool))
    batch_size = model.neighbourhood.block_rows(background, model.n_neighbors)

    def explain_row(block_rows: EncodedRows, block_start: int, offset: int) -> Array:
        row = block_rows.take(np.array([offset]))
        position = block_start + offset
        output = outputs[position]

        def predict(rows: EncodedRows) -> Array:
            excluded = None if exclude is None else np.repeat(exclude[position], len(rows))
            return model.ensemble.predict(model.query(rows, SERIAL, excluded))[:, output]

        def predict_mixtures(sources: Array, is_from_row: CellSelector) -> Array:
            def predict_batch(batch: slice) -> Array:
                bases = background.take(sources[batch])
                copies = row.take(np.zeros(len(bases), int))
                return predict(
                    bases.mixed(copies, lambda i, column: is_from_row(i + batch.start, column))
                )

            if not len(sources):
                return np.empty(0)
            return np.concatenate([[], *map(predict_batch, blocks(len(sources), batch_size))])

        [row_output] = predict(row)
        background_outputs = predicted_background[:, output]
        if row.n_columns <= max_enumerated:
            return enumerated(row.n_columns, background_outputs, row_output, predict_mixtures)
        differences = background.differences(row.take(np.zeros(len(background), int)))
        return sampled(differences, background_outputs, row_output, predict_mixtures, effort)

    values = np.empty((table.n_rows, background.n_columns))
    for block, rows in model.encode_blocks(table, quiet=True):
        values[block] = pool.map(partial(explain_row, rows, block.start), range(len(rows)))
    return values, predicted_background.mean(axis=0)[outputs]


def enumerated(
    n_columns: int, background_outputs: Array, row_output: float, predict_mixtures: PredictMixtures
) -> Array:
    """Return one row's exact Shapley values, by trying every coalition of columns."""
    # A coalition is a number whose bits mark the columns that come from the explained row.
    coalitions = np.arange(2**n_columns)
    members = (coalitions[:, None] >> np.arange(n_columns)) & 1
    # The outputs of the empty and of the full coalition are known already.
    proper = members[1:-1].astype(bool)
    n_background = len(background_outputs)
    sources, coalition_of = np.divmod(np.arange(n_background * len(proper)), len(proper) or 1)
    mixture_outputs = predict_mixtures(sources, lambda i, column: proper[coalition_of[i], column])
    proper_worths = mixture_outputs.reshape(n_background, len(proper)).mean(axis=0)
    worths = np.r_[background_outputs.mean(), proper_worths, row_output]

    sizes = range(n_columns)
    weight_by_size = 1 / np.array([n_columns * comb(n_columns - 1, size) for size in sizes])
    values = np.empty(n_columns)
    for column in range(n_columns):
        without = coalitions[members[:, column] == 0]
        gains = worths[without + (1 << column)] - worths[without]
        values[column] = weight_by_size[members[without].sum(axis=1)] @ gains
    return values


def sampled(
    differences: Rows,
    background_outputs: Array,
    row_output: float,
    predict_mixtures: PredictMixtures,
    effort: Effort,
) -> Array:
    """Estimate one row's Shapley values from antithetic permutations of the columns.

    ``differences`` is a sparse mask of the background's cells that differ from the explained row's.
    """
    n_columns = differences.shape[1]
    walks = _draw_walks(differences, effort)
    step_of_column = np.full((len(walks), n_columns), n_columns)
    for walk, (_, order) in enumerate(walks):
        step_of_column[walk, order] = np.arange(len(order))

    # Each step but a walk's last, which arrives at the explained row, makes a mixture.
    n_mixtures = [len(order[:-1]) for _, order in walks]
    walk_of = np.repeat(np.arange(len(walks)), n_mixtures)
    step_of = np.concatenate([np.arange(count) for count in n_mixtures])
    sources = np.repeat([source for source, _ in walks], n_mixtures)
    mixture_outputs = predict_mixtures(
        sources, lambda i, column: step_of_column[walk_of[i], column] <= step_of[i]
    )

    outputs_by_walk = np.split(mixture_outputs, np.cumsum(n_mixtures)[:-1])
    values = np.zeros(n_columns)
    for (source, order), between in zip(walks, outputs_by_walk, strict=True):
        gains = np.diff(np.r_[background_outputs[source], between, row_output])
        values[order] += gains[: len(order)]
    return values / len(walks)


def _draw_walks(differences: Rows, effort: Effort) -> list[tuple[int, Array]]:
    """Return pairs of a background row and an order in which to replace its cells.

    The seed is the same for every explained row, so that it has one answer in any batch.
    """
    n_background, n_columns = differences.shape
    n_rounds = max(1, effort.shapley_predictions // (2 * n_background * n_columns))
    rng = np.random.default_rng(0)
    walks = []
    for _ in range(n_rounds):
        for source, differs in enumerate(differences.toarray()):
            order = rng.permutation(n_columns)
            # A column in which the two rows agree changes nothing, and needs no prediction.
            order = order[differs[order]]
            walks += [(source, order), (source, order[::-1])]
    return walks


def tree_values(
    student: Student,
    predicted_background: Array,
    table: Table,
    outputs: Array,
    predictions: Array,
    pool: ThreadPool,
) -> tuple[Array, Array]:
    """Return what `shapley_values` does, from trees that follow the model.

    The contributions are adjusted to add up to the model's own ``predictions`` for the rows.
    """
    totals = predictions[np.arange(len(predictions)), outputs]
    # Of two classes, only the second has trees.
    is_binary = predicted_background.shape[1] == 2
    values = np.empty((table.n_rows, len(student.encoding.names)))
    # What a forecast adds to the trees' answer is due to the time alone.
    forecast_effects = np.zeros(table.n_rows)
    for block in blocks(table.n_rows, rows_per_block(len(student.features))):
        bins = student.bins(student.encoding.cells(table.take(block)))
        if student.forecast is not None:
            by_trees = student.predict(bins, pool)
            if is_binary:
                by_trees = with_column_per_class(by_trees)
            explained_by_trees = by_trees[np.arange(len(by_trees)), outputs[block]]
            forecast_effects[block] = totals[block] - explained_by_trees
        for output in np.unique(outputs[block]).tolist():
            has_output = outputs[block] == output
            forest = 0 if is_binary else output
            of_forest = student.shapley_values(bins[has_output], forest, pool)
            values[block][has_output] = -of_forest if is_binary and output == 0 else of_forest
    baselines = predicted_background.mean(axis=0)[outputs]
    values = adjust_to_totals(values, totals - forecast_effects - baselines)
    if student.forecast is not None:
        values[:, student.forecast.horizon.column] += forecast_effects
    return values, baselines


def adjust_to_totals(values: Array, totals: Array) -> Array:
    """Make each row sum to its total, by sharing the gap in proportion to the absolute values."""
    sizes = np.abs(values)
    sizes[~sizes.any(axis=1)] = 1
    gaps = totals - values.sum(axis=1)
    return np.asarray(values + sizes * (gaps / sizes.sum(axis=1))[:, None])
