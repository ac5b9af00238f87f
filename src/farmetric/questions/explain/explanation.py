"""Why a row got its prediction: each column's contribution, and the neighbours behind it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.notes import warn, with_notes
from farmetric.data.tables import Table, as_table, store_rows
from farmetric.data.tables.cells import format_cell_in_words
from farmetric.data.tables.special_values import special_value_indices
from farmetric.distillation.model import Compact
from farmetric.distillation.student import Student
from farmetric.numerics.threads import threads
from farmetric.predictor.columns.directions import as_code
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Classes
from farmetric.questions.explain.context import of_neighbours, of_trees
from farmetric.questions.explain.shapley import background_answers, shapley_values, tree_values
from farmetric.questions.layouts import check_reasons, reason_columns
from farmetric.questions.predictions import Predictions

# Beyond so many rows, sampling takes longer than it does to teach the trees.
MANY_ROWS = 200
LONG_WAIT = (
    "Sampling the contributions takes up to a minute or two for each thousand rows. With {} they "
    "come from trees that follow the model, a hundred times as quickly."
)


@dataclass(frozen=True, eq=False)
class Explanation:
    """The result of `explain`.

    Its frames have the index of X.

    Attributes
    ----------
    contributions : DataFrame
        Rows by kept columns: Shapley values, in probability or in the target's unit. They are
        computed when first asked for, and unless they are fast take 20 to 100 ms a row.
    baseline : Series
        The model's mean output for typical training rows. With a row's contributions it adds up to
        that row's probability of ``summary["label"]``, or to its estimate.
    summary : DataFrame
        A line a row: ``id`` and ``prediction``. For a number then ``lower`` and ``upper``, its 90%
        range. For classes ``probability``, the second likeliest class as ``runner_up``, and the
        ``label`` that the contributions refer to, which is the positive class if there is one.
    values : DataFrame
        The rows' own cells in the kept columns.
    neighbors : DataFrame
        A line a neighbour: ``query`` (the row's id), ``rank`` (from 1), ``id``, ``label`` (its
        target), ``distance``, and ``vote``, its share in the whole prediction. A row's votes add up
        to the neighbours' share, and the column effects and the trees have the rest. Kriging
        down-weights redundant neighbours (the screening effect), so a vote can be negative.
        A compact model has no neighbours.
    """

    summary: pd.DataFrame
    values: pd.DataFrame
    neighbors: pd.DataFrame
    # From each row's output to the contributions and the baselines.
    _compute: Callable[[Array], tuple[Array, Array]] = field(repr=False)
    _predictions: Predictions = field(repr=False)
    # Each row's output that the contributions refer to.
    _outputs: Array = field(repr=False)
    # By column, the codes among its numbers.
    _special: dict[str, tuple[float, ...]] = field(default_factory=dict, repr=False)

    @property
    def contributions(self) -> pd.DataFrame:
        return pd.DataFrame(self._shapley[0], self.summary.index, self.values.columns)

    @property
    def baseline(self) -> pd.Series:
        return pd.Series(self._shapley[1], self.summary.index, name="baseline")

    def reasons(self, n: int = 4, wording: Mapping[str, str] | None = None) -> pd.DataFrame:
        """List each row's strongest reasons, on one line that a letter can be written from.

        For classes they are the columns that raise the probability of one class most: the one that
        ``label`` named, or else the positive class, or else the row's predicted class.
        A column that lowers it is no reason, so a row can have fewer than ``n``. For a
        number they are the largest contributions either way.

        Parameters
        ----------
        n : int, default=4
        wording : dict, optional
            By column, the words to give in place of its name.

        Returns
        -------
        DataFrame
            With the index of X: ``id``, then ``label`` and its ``probability``, or a number's
            ``prediction``. Then ``reason_1`` (the column), ``value_1`` (the row's own cell) and
            ``points_1`` (in points of probability, or in the target's unit), and so on.
        """
        target, answers = self._predictions.target, self._predictions.values
        head = {"id": self.summary["id"].array, "prediction": answers[:, 0]}
        if isinstance(target, Classes):
            own = answers[np.arange(len(answers)), self._outputs]
            head = {"id": head["id"], "label": target.labels[self._outputs], "probability": own}
        check_reasons(n, wording)
        sizes = self._shapley[0] * (100 if isinstance(target, Classes) else 1)
        columns = reason_columns(sizes, self.values, n, isinstance(target, Classes), wording or {})
        return pd.DataFrame(head | columns).set_axis(self.summary.index)

    def _cell(self, row: int, column: int) -> str:
        """As a person is shown it."""
        cell, codes = (
            self.values.iat[row, column],
            self._special.get(self.values.columns[column], ()),
        )
        place = (
            special_value_indices(
                pd.to_numeric(pd.Series([cell]), errors="coerce").to_numpy(float), codes
            )[0]
            if codes
            else -1
        )
        return format_cell_in_words(cell) if place < 0 else as_code(codes[place])

    @cached_property
    def _shapley(self) -> tuple[Array, Array]:
        return self._compute(self._outputs)


@with_notes
def explain_rows(
    model: Model | Compact,
    X: Any,
    label: Any,
    n_jobs: int | None,
    effort: Effort,
    own: Array | None = None,
    student: Student | None = None,
) -> Explanation:
    """Each row is explained without its ``own`` training row, if that is given.

    With a ``student`` of a full model, the contributions are those of its trees.
    """
    table, target = model.completed(as_table(X), quiet=False), model.target
    encoding, schema = model.columns.encoding, model.columns.schema
    sought, ids = target.positive_class(label), model.query_ids(X, table)
    with threads(n_jobs) as pool:
        if isinstance(model, Compact):
            found, student = of_trees(model, table, pool), model.student
        else:
            found = of_neighbours(model, table, ids, own, pool)
    answers, summary = found.predictions.values, found.summary
    winners = answers.argmax(axis=1)
    outputs = winners if sought is None else np.full(len(ids), sought)
    summary.insert(0, "id", ids)
    if isinstance(target, Classes):
        summary["label"] = target.labels[outputs]
    # A copy, so that the contributions are of these rows even if X changes before they are read.
    stored = store_rows(table, encoding.locate(table))
    kept = Table(stored.table().values, encoding.names, True, table.units)
    values = stored.frame(np.arange(len(ids))).infer_objects().set_axis(encoding.names, axis=1)
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(ids))
    return Explanation(
        summary.set_axis(index),
        values.set_axis(index),
        found.neighbours.set_axis(index[found.neighbours.index]),
        _compute=partial(_contributions, model, student, kept, answers, n_jobs, own, effort),
        _predictions=found.predictions,
        _outputs=outputs,
        _special={schema.names[position]: codes for position, codes in schema.special},
    )


def _contributions(
    model: Model | Compact,
    student: Student | None,
    table: Table,
    answers: Array,
    n_jobs: int | None,
    own: Array | None,
    effort: Effort,
    outputs: Array,
) -> tuple[Array, Array]:
    with threads(n_jobs) as pool:
        if isinstance(model, Compact):
            student, starts = model.student, model.starts(pool)
        elif student is not None:
            starts = background_answers(model, effort, pool)
        else:
            if table.n_rows > MANY_ROWS:
                warn(LONG_WAIT.format("fast=True"), UserWarning)
            return shapley_values(model, table, outputs, pool, effort, own)
        totals = answers[np.arange(len(answers)), outputs]
        return tree_values(student, starts, table, outputs, totals, pool)
