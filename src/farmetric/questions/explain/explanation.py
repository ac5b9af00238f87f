"""Explain why rows got their predictions, by the columns' contributions and the neighbours."""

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
from farmetric.predictor.columns.directions import format_special_value
from farmetric.predictor.model import Model
from farmetric.questions.explain.context import context_with_neighbours, context_without_neighbours
from farmetric.questions.explain.shapley import background_predictions, shapley_values, tree_values
from farmetric.questions.output_formats import check_reasons, reason_columns
from farmetric.questions.predictions import Predictions

# Beyond so many rows, sampling takes longer than it does to distil the trees.
MANY_ROWS = 200
# The gap is for the name of the option, which each front end spells in its own way.
SLOW_SAMPLING_WARNING = (
    "Sampling the contributions takes up to a minute or two for each thousand rows. With {} they "
    "come from surrogate trees, about 100 times faster."
)


@dataclass(frozen=True, eq=False)
class Explanation:
    """An explanation is the result of `explain`.

    Its frames have the index of X.

    Attributes
    ----------
    contributions : DataFrame
        Rows by kept columns: Shapley values, in probability or in the target's unit. They are
        computed when first asked for, and unless they are fast take 20 to 100 ms a row.
    baseline : Series
        The Shapley baseline: the model's mean output over representative training rows. With a
        row's contributions it adds up to that row's probability of ``summary["label"]``, or to its
        predicted value.
    summary : DataFrame
        One row per row of X: ``id`` and ``prediction``. For regression then ``lower`` and
        ``upper``, its 90% prediction interval. For classification ``probability``, the second
        likeliest class as ``runner_up``, and the ``label`` that the contributions refer to, which
        is the positive class if there is one.
    values : DataFrame
        The rows' own cells in the kept columns.
    neighbors : DataFrame
        One row per neighbour: ``query`` (the row's id), ``rank`` (from 1), ``id``, ``label`` (its
        target), ``distance``, and ``vote``, its share in the whole prediction. A row's votes add up
        to the neighbours' share, and the column effects and the trees have the rest. Kriging
        down-weights redundant neighbours (the screening effect), so a vote can be negative. A
        compact model has no neighbours.
    """

    summary: pd.DataFrame
    values: pd.DataFrame
    neighbors: pd.DataFrame
    # This returns the contributions and the baselines.
    _compute_shapley: Callable[[], tuple[Array, Array]] = field(repr=False)
    _predictions: Predictions = field(repr=False)
    # For each row, the column of its prediction that the contributions refer to.
    _outputs: Array = field(repr=False)
    # By column, the numbers that are codes, such as -9 for "unknown".
    _special_values: dict[str, tuple[float, ...]] = field(default_factory=dict, repr=False)

    @property
    def contributions(self) -> pd.DataFrame:
        contributions, _ = self._shapley
        return pd.DataFrame(contributions, self.summary.index, self.values.columns)

    @property
    def baseline(self) -> pd.Series:
        _, baselines = self._shapley
        return pd.Series(baselines, self.summary.index, name="baseline")

    def reasons(self, n: int = 4, wording: Mapping[str, str] | None = None) -> pd.DataFrame:
        """List each row's strongest reasons (reason codes), in one row of a table.

        For classes they are the columns that raise the probability of one class most: the one that
        ``label`` named, or else the positive class, or else the row's predicted class. A column
        that lowers it is not a reason, so a row can have fewer than ``n``. For regression they are
        the largest contributions in absolute value.

        Parameters
        ----------
        n : int, default=4
        wording : dict, optional
            By column, the wording to show in place of its name.

        Returns
        -------
        DataFrame
            With the index of X: ``id``, then ``label`` and its ``probability``, or for regression
            the ``prediction``. Then ``reason_1`` (the column), ``value_1`` (the row's own cell) and
            ``points_1`` (in percentage points, or in the target's unit), and so on.
        """
        check_reasons(n, wording)
        target = self._predictions.target
        explained = target.explained_values(self._predictions.values, self._outputs)
        contributions, _ = self._shapley
        points, strengths = target.weigh_reasons(contributions)
        reasons = reason_columns(points, strengths, self.values, n, wording or {})
        columns = {"id": self.summary["id"].array, **explained, **reasons}
        return pd.DataFrame(columns).set_axis(self.summary.index)

    def _format_cell(self, row: int, column: int) -> str:
        """Write one of the ``values`` for a person, with a special value marked as a code."""
        cell = self.values.iat[row, column]
        codes = self._special_values.get(self.values.columns[column], ())
        if codes:
            number = pd.to_numeric(pd.Series([cell]), errors="coerce").to_numpy(float)
            [position] = special_value_indices(number, codes)
            if position >= 0:
                return format_special_value(codes[position])
        return format_cell_in_words(cell)

    @cached_property
    def _shapley(self) -> tuple[Array, Array]:
        return self._compute_shapley()


@with_notes
def explain_rows(
    model: Model | Compact,
    X: Any,
    label: Any,
    n_jobs: int | None,
    effort: Effort,
    exclude: Array | None = None,
    student: Student | None = None,
) -> Explanation:
    """Explain the rows of X. The contributions are computed only when they are first read.

    Parameters
    ----------
    model : Model or Compact
    X : table-like
    label : label or None
        The class to explain. By default it is the positive class, or else each row's prediction.
    n_jobs : int or None
    effort : Effort
    exclude : ndarray of int, optional
        For each row, a stored row that may not be its neighbour, such as the row itself.
    student : Student, optional
        Trees that follow a full model, from which the contributions are then taken.
    """
    table = model.with_default_time(as_table(X), quiet=False)
    target = model.target
    explained_class = target.positive_class(label)
    ids = model.query_ids(X, table)
    with threads(n_jobs) as pool:
        if isinstance(model, Compact):
            context = context_without_neighbours(model, table, pool)
            attribute = partial(_attribute_compact, model)
        else:
            context = context_with_neighbours(model, table, ids, exclude, pool)
            attribute = partial(_attribute_full, model, student, exclude, effort)

    predictions = context.predictions
    if explained_class is None:
        outputs = predictions.values.argmax(axis=1)
    else:
        outputs = np.full(len(ids), explained_class)
    summary = pd.DataFrame(target.summary_columns(predictions.values, predictions.ranges))
    summary.insert(0, "id", ids)
    for name, column in target.explained_columns(outputs).items():
        summary[name] = column

    # The rows are copied, so that the contributions are theirs even if X changes in the meantime.
    encoding = model.columns.encoding
    copied = store_rows(table, encoding.locate(table))
    kept_table = Table(copied.table().values, encoding.names, True, table.units)
    values = copied.frame(np.arange(len(ids))).infer_objects().set_axis(encoding.names, axis=1)

    schema = model.columns.schema
    index = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(ids))
    return Explanation(
        summary.set_axis(index),
        values.set_axis(index),
        context.neighbours.set_axis(index[context.neighbours.index]),
        _compute_shapley=partial(attribute, kept_table, outputs, predictions.values, n_jobs),
        _predictions=predictions,
        _outputs=outputs,
        _special_values={schema.names[position]: codes for position, codes in schema.special},
    )


def _attribute_compact(
    model: Compact, table: Table, outputs: Array, predictions: Array, n_jobs: int | None
) -> tuple[Array, Array]:
    """Return the contributions and the baselines of a compact model, from its own trees."""
    with threads(n_jobs) as pool:
        background = model.background_predictions(pool)
        return tree_values(model.student, background, table, outputs, predictions, pool)


def _attribute_full(
    model: Model,
    student: Student | None,
    exclude: Array | None,
    effort: Effort,
    table: Table,
    outputs: Array,
    predictions: Array,
    n_jobs: int | None,
) -> tuple[Array, Array]:
    """Return a full model's contributions and baselines, from a student or else by sampling."""
    with threads(n_jobs) as pool:
        if student is not None:
            background = background_predictions(model, effort, pool)
            return tree_values(student, background, table, outputs, predictions, pool)
        if table.n_rows > MANY_ROWS:
            warn(SLOW_SAMPLING_WARNING.format("fast=True"), UserWarning)
        return shapley_values(model, table, outputs, pool, effort, exclude)
