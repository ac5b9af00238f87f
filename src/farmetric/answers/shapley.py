"""Shapley values of a model's real output.

A column that is left out takes its value from a background row. For few columns every coalition is
tried. For more, each background row is turned into the explained row one column at a time, in a
random order and in its reverse. That is exact wherever at most two columns act together, and the
steps always add up to the whole difference.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np
from scipy import sparse

from farmetric.arrays import Array, Rows
from farmetric.model.fitted import Blend, Model
from farmetric.search.threads import SERIAL, Threads, blocks
from farmetric.tables import Table

# Predictions for one explained row, which sets the size of the background on a wide table.
_PREDICTIONS = 2600
_MOST_BACKGROUND, _LEAST_BACKGROUND = 64, 4
_MOST_ENUMERATED = 6

# The output for some background rows, each moved by so much.
Answer = Callable[[Array, Array], Array]


def background_rows(model: Model) -> Array:
    """Training rows spread evenly over the model's answers, so that their mean is typical."""
    n_columns, target = len(model.columns.encoding.sources), model.target
    count = int(np.clip(_PREDICTIONS // (2 * n_columns), _LEAST_BACKGROUND, _MOST_BACKGROUND))
    keys = [np.random.default_rng(0).random(len(target.values))]
    if isinstance(model.predictor, Blend) and model.predictor.stored_effects.shape[1] == 1:
        keys.append(model.predictor.stored_effects[:, 0])
    else:
        keys.append(target.strata)
    order = np.lexsort(keys)
    running = np.cumsum(target.weights[order])
    return np.asarray(order[running.searchsorted((np.arange(count) + 0.5) * running[-1] / count)])


def shapley_values(
    model: Model, table: Table, outputs: Array, pool: Threads, own: Array | None = None
) -> tuple[Array, Array]:
    """Rows by kept columns, and each row's baseline, for the output of each row in ``outputs``.

    A row is never answered by its ``own`` training row.
    """
    others = _Rows.of(model, model.rows.table(background_rows(model)))
    start = model.answer(others.points, others.scores, pool)
    n_columns = others.pieces.shape[1]

    def explain(rows: _Rows, row: int, output: int, left_out: Array | None, end: float) -> Array:
        moves = rows.pieces[row] - others.pieces

        def answer(backgrounds: Array, moved: Array) -> Array:
            points, scores = np.split(moved, [others.points.shape[1]], axis=1)
            points, scores = (
                points + others.points[backgrounds],
                scores + others.scores[backgrounds],
            )
            skipped = None if left_out is None else np.repeat(left_out, len(points))
            return model.answer(points.astype(np.float32), scores, SERIAL, skipped)[:, output]

        method = _enumerate if n_columns <= _MOST_ENUMERATED else _walk
        return method(moves, start[:, output], end, answer)

    values = np.empty((table.n_rows, n_columns))
    for block in blocks(table.n_rows, _MOST_BACKGROUND):
        rows, chosen = _Rows.of(model, table.take(block)), outputs[block]
        skipped = None if own is None else own[block]
        ends = model.answer(rows.points, rows.scores, pool, skipped)
        tasks = [
            (rows, i, output, None if skipped is None else skipped[i], ends[i, output])
            for i, output in enumerate(chosen)
        ]
        values[block] = pool.map(lambda task: explain(*task), tasks)
    return values, start.mean(axis=0)[outputs]


@dataclass(frozen=True, eq=False)
class _Rows:
    """``pieces`` is rows by columns by what the column adds to the point and to the scores."""

    points: Array
    scores: Array
    pieces: Array

    @classmethod
    def of(cls, model: Model, table: Table) -> "_Rows":
        encoding, metric = model.columns.encoding, model.metric
        inputs, projection = (
            encoding.transform(table, quiet=True),
            metric.spread_out(metric.projection()),
        )
        pieces = [_by_column(inputs, encoding.sources.searchsorted(encoding.groups), projection)]
        if isinstance(model.predictor, Blend):
            effects = model.predictor.effects
            columns = encoding.sources.searchsorted(effects.terms.groups)
            pieces.append(_by_column(effects.terms.design(table), columns, effects.coefficients))
        return cls(
            model.embed(table, quiet=True), model.scores(table), np.concatenate(pieces, axis=2)
        )


def _by_column(rows: Rows, columns: Array, matrix: Array) -> Array:
    cells, count = sparse.coo_array(rows), int(columns[-1]) + 1
    places = cells.row.astype(np.int64) * count + columns[cells.col]
    spread = sparse.csr_array(
        (cells.data, (places, cells.col)), (rows.shape[0] * count, len(columns))
    )
    return np.asarray(spread @ matrix).reshape(rows.shape[0], count, -1)


def _enumerate(moves: Array, starts: Array, end: float, answer: Answer) -> Array:
    n_background, n_columns, _ = moves.shape
    coalitions = np.arange(2**n_columns)
    members = (coalitions[:, None] >> np.arange(n_columns)) & 1
    worths = np.r_[starts.mean(), np.zeros(len(coalitions) - 2), end]
    if n_columns > 1:
        moved = (members[1:-1] @ moves).reshape(-1, moves.shape[2])
        answers = answer(np.repeat(np.arange(n_background), len(coalitions) - 2), moved)
        worths[1:-1] = answers.reshape(n_background, -1).mean(axis=0)
    shares = 1 / np.array([n_columns * comb(n_columns - 1, size) for size in range(n_columns)])
    values = np.empty(n_columns)
    for column in range(n_columns):
        without = coalitions[members[:, column] == 0]
        gains = worths[without + (1 << column)] - worths[without]
        values[column] = shares[members[without].sum(axis=1)] @ gains
    return values


def _walk(moves: Array, starts: Array, end: float, answer: Answer) -> Array:
    """The orders are the same for every explained row, so that it has one answer in any batch."""
    n_background, n_columns, _ = moves.shape
    rng, walks = np.random.default_rng(0), []
    for _ in range(max(1, _PREDICTIONS // (2 * n_background * n_columns))):
        for background, steps in enumerate(moves):
            order = rng.permutation(n_columns)
            # A column in which the two rows agree changes nothing, and needs no prediction.
            order = order[steps.any(axis=1)[order]]
            walks += [(background, order), (background, order[::-1])]
    backgrounds = np.concatenate([np.full(len(order[:-1]), row) for row, order in walks])
    moved = np.concatenate([np.cumsum(moves[row, order[:-1]], axis=0) for row, order in walks])
    answers = answer(backgrounds, moved) if len(moved) else np.empty(0)
    values, at = np.zeros(n_columns), 0
    for background, order in walks:
        between, at = answers[at : at + len(order[:-1])], at + len(order[:-1])
        values[order] += np.diff(np.r_[starts[background], between, end])[: len(order)]
    return values / len(walks)
