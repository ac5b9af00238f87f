"""Score ever fewer of the most important columns, to show how few of them would do."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.memory import rows_per_block
from farmetric.data.tables.encoded import EncodedRows
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.predictor.fitting.cross_validation import FoldModel, Validation, stack_folds
from farmetric.predictor.fitting.rows.folds import take_held_out_rows
from farmetric.predictor.parts.base import NEIGHBOURS
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.search.index import Index


def column_path(
    validation: Validation, importances: Array, pool: ThreadPool
) -> tuple[Array, Array]:
    """Return masks of ever fewer columns, of shape (n_steps, n_kept), and the score of each.

    A column is left out by giving every row the value of one central row. The parts stay as they
    are, and only the stack is fitted again at each step.
    """
    examples = validation.examples
    effort = examples.effort
    rows = examples.rows
    masks = _most_important_columns(importances, effort.path_steps)

    folds = [model.fold for model in validation.models]
    scored_by_fold, _ = take_held_out_rows(examples.target, folds, effort.path_rows)
    scored_models = validation.models[: len(scored_by_fold)]
    cells_per_row = max(1, rows.inputs.size // len(rows))
    row_blocks = blocks(len(rows), rows_per_block(4 * cells_per_row))
    central_row = _central_row(rows, row_blocks)

    scores = []
    for mask in masks:
        take_rows = partial(_take_with_columns, rows, mask, central_row)
        models = scored_models
        if not mask.all():
            models = [_with_stored_rows(model, take_rows, row_blocks, pool) for model in models]
        stack, outputs, truth = stack_folds(examples, models, effort.path_rows, pool, take_rows)
        scores.append(truth.score(stack.predict(outputs, truth, None)))
    return masks, np.array(scores)


def _most_important_columns(importances: Array, max_steps: int) -> Array:
    """Return masks of the most important columns, in numbers that fall geometrically to one."""
    ranks = np.argsort(np.argsort(-importances, kind="stable"))
    sizes = np.unique(np.geomspace(len(importances), 1, max_steps).round())[::-1]
    return np.asarray(ranks < sizes[:, None])


def _central_row(rows: EncodedRows, row_blocks: Sequence[slice]) -> int:
    """Return the position of the row whose inputs have the smallest norm."""
    squared_norms = []
    for block in row_blocks:
        inputs = rows.inputs[block]
        squared_norms.append((inputs * inputs).sum(axis=1))
    return int(np.concatenate(squared_norms).argmin())


def _take_with_columns(
    rows: EncodedRows, mask: Array, central_row: int, positions: Array | slice
) -> EncodedRows:
    """Take some rows, with the central row's cells in the columns outside the mask."""
    taken = rows.take(positions)
    central = rows.take(np.full(len(taken), central_row))
    return central.mixed(taken, lambda _, column: mask[column])


def _with_stored_rows(
    model: FoldModel,
    take_rows: Callable[[slice], EncodedRows],
    row_blocks: Sequence[slice],
    pool: ThreadPool,
) -> FoldModel:
    """Return the fold's model with its stored rows replaced by those that ``take_rows`` gives."""
    neighbourhood = model.neighbourhood
    neighbours = Neighbours.without_rows(model.neighbours.kernel, model.neighbours.effects)
    points = []
    for block in row_blocks:
        rows = take_rows(block)
        points.append(neighbourhood.metric.transform(rows.inputs, dtype=np.float32, pool=pool))
        neighbours = neighbours.extended(rows, neighbourhood.target)
    index = Index(np.vstack(points), neighbourhood.index.eligible)
    return replace(
        model,
        neighbourhood=replace(neighbourhood, index=index),
        parts=model.parts | {NEIGHBOURS: neighbours},
    )
