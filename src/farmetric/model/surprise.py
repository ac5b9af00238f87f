"""Whether added rows are of a kind that a model has not learned."""

from dataclasses import replace

import numpy as np

from farmetric.arrays import Array
from farmetric.model.fitted import Model
from farmetric.model.stack import ClassStack
from farmetric.model.targets import Classes
from farmetric.search.threads import Threads
from farmetric.tables.cells import read_labels
from farmetric.tables.encoders import CategoryEncoder
from farmetric.tables.matrix import sample_rows

# With fewer rows, a new kind is better told by its nearest rows than by effects and trees.
ENOUGH = 20
# Added rows that are predicted first, and how many times the usual loss marks them as different.
_CHECKED, _WORSE = 500, 2.0


def has_new_kind(model: Model) -> bool:
    """Whether enough stored rows are of a class or a category that the fit never saw."""
    target, stack = model.target, model.ensemble.stack
    is_class = (
        isinstance(stack, ClassStack)
        and np.bincount(target.strata)[len(stack.biases) :].max(initial=0) >= ENOUGH
    )
    return bool(is_class or new_levels(model))


def new_levels(model: Model) -> dict[int, list[str]]:
    """By their column's position, the unseen categories that enough stored rows have."""
    encoding, table, found = model.columns.encoding, model.rows.table(), {}
    for encoder in (each for each in encoding.encoders if isinstance(each, CategoryEncoder)):
        source = encoder.one_hot.source
        cells = table.column(int(encoding.sources.searchsorted(source)))
        codes, texts = read_labels(cells[encoder.one_hot.find(cells)[0] < 0])
        sizes = np.bincount(codes + 1, minlength=len(texts) + 1)
        if common := [
            text for text, size in zip(["", *texts], sizes, strict=True) if size >= ENOUGH
        ]:
            found[source] = common
    return found


def is_surprised(old: Model, new: Model, pool: Threads) -> bool:
    """Whether the old model misses the rows that the new one adds by far more than is usual."""
    assert old.out_of_fold is not None
    rows = len(old.points) + np.flatnonzero(new.target.weights[len(old.points) :])
    usual, target = old.out_of_fold.predictions, new.target
    if isinstance(target, Classes):
        rows = rows[target.strata[rows] < usual.shape[1]]
    if len(rows) < ENOUGH:
        return False
    rows = rows[sample_rows(len(rows), _CHECKED)]
    predictions = old.ensemble.predict(old.query(old.encode(new.rows.table(rows)), pool))
    both = np.append(old.out_of_fold.rows, rows)
    predictions = np.vstack([usual, old.target.in_own_order(predictions)[:, : usual.shape[1]]])
    truth = replace(target, values=target.strata) if isinstance(target, Classes) else target
    return are_far_worse(*np.split(truth.take(both).losses(predictions), [len(usual)]))


def are_far_worse(usual: Array, losses: Array) -> bool:
    """Whether these losses are, by size and beyond chance, of another kind than the usual ones."""
    if min(len(usual), len(losses)) < ENOUGH:
        return False
    # Ranks, since a few large losses are usual too.
    ranks = np.sort(usual).searchsorted(losses) / len(usual)
    chance = np.sqrt((1 / len(losses) + 1 / len(usual)) / 12)
    return bool(losses.mean() > _WORSE * usual.mean() and ranks.mean() - 0.5 > 4 * chance)
