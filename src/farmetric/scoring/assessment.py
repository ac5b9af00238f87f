"""An honest score: from rows that neither the fit nor its tuning saw."""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import TableWarning
from farmetric.data.lazy import in_memory
from farmetric.data.row_store import row_ids
from farmetric.data.tables import Schema, Table, as_table, infer_schema
from farmetric.data.tables.inference import given_kinds
from farmetric.data.tables.special_values import given_special_values
from farmetric.estimators.checks import check_groups, check_weights, draw_seed
from farmetric.estimators.questions.records import check_predictor, fitted_model, number_rows
from farmetric.numerics.threads import threads
from farmetric.predictor.fitting.rows.groups import GivenRowInfo, warn_of_runs
from farmetric.predictor.fitting.rows.time_order import check_times
from farmetric.predictor.targets import Target
from farmetric.scoring.baseline import baseline_answers
from farmetric.scoring.cases import case_scores, harder_cases
from farmetric.scoring.evaluation import evaluate_beside
from farmetric.scoring.scored import Evaluation
from farmetric.scoring.split import HoldOut, split_rows

# The copy is tuned on fewer folds than a model that is kept, which saves a third of its time.
_FOLDS, _HELD_OUT_ROWS = 3, 2000


def assess(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    random_state: Any = 0,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    positive: Any = None,
) -> Evaluation:
    """Fit a copy of a model on three quarters of the rows, and score it on the rest.

    Beside it stand the trivial guess, a linear model and, for classes, plain k-NN. Those get every
    usable column, scaled, and the penalty or the k that does best on the training rows. The split
    is stratified, and a class's only row always trains. Of a large table about 20,000 rows train
    and 5,000 are scored, and the copy has at most three folds, so a model that is fitted on all of
    the table will tend to do better.

    Where new subjects or later rows are much harder to predict than shuffled ones, a second copy is
    fitted with those held out, and gives the scores. ``cases`` then has the score of each kind.

    Copies of a row stay on one side of the split, since a held-out row would find its own target
    among them, and they are scored once. So do rows that differ in a few columns alone, such as the
    time of an export. Rows that nearly equal each other stay on one side too, and so do rows with
    the same id, such as one patient's visits. An index gives ids only if it has a name.

    Parameters
    ----------
    estimator : FARMClassifier or FARMRegressor
        Fitted or not. Only its parameters are used, and it is left as it is.
    X : frame, array or sparse matrix of shape (n_rows, n_features)
    y : array of shape (n_rows,)
    random_state : int, RandomState or None, default=0
        Seeds the split, and the fit if the estimator has no seed of its own.
    sample_weight : array of shape (n_rows,), optional
        What each row counts, in the fit and in the scores.
    groups : array of shape (n_rows,) or column name, optional
        A group's rows stay on one side of the split, and of the fit's own folds.
    time : array of shape (n_rows,) or column name, optional
        Dates or numbers. The latest quarter is scored, and the fit too validates on later rows
        than it learns from. A column that ``groups`` names is not learned from.
    positive : label, optional
        As in `evaluate`.

    Returns
    -------
    Evaluation
        Its ``model`` is the copy, and its ``rows`` are the held-out ones.

    Raises
    ------
    ValueError
        If the rows are too few to hold any out.

    Warns
    -----
    TableWarning
        If a tenth of the rows or more are copies of others, or repeat another's id. Without
        ``groups`` and ``time``, also if targets come in runs and no column tells their time.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> assess(FARMClassifier(), *load_iris(return_X_y=True)).scores.index.tolist()
    ['FARM', 'plain k-NN', 'majority class', 'linear model']
    """
    check_predictor(estimator, "assess")
    X, y, sample_weight, groups, time = in_memory(X, y, sample_weight, groups, time)
    table, seed = as_table(X), draw_seed(random_state)
    if isinstance(groups, str):
        if groups not in table.names:
            raise InputError(f"X has no column {groups!r}. Pass a column's name, or an array.")
        name, groups = groups, table.column(table.names.index(groups))
    else:
        name = None
    groups = check_groups(groups, table.n_rows)
    weights, model = check_weights(sample_weight, table.n_rows), clone(estimator)
    target, rng = model._target(y, weights), np.random.default_rng(seed)
    # Rows whose target is a sentinel value have lost their weight.
    weights = np.where(target.weights > 0, weights, 0)
    if (place := target.positive_class(positive)) is not None:
        positive = target.labels[place]

    # By name, since the copy gets a frame without the groups and the ids.
    kinds = {table.names[i]: kind for i, kind in given_kinds(table, model.column_kinds).items()}
    special = {
        table.names[i]: codes for i, codes in given_special_values(table, model.special_values)
    }
    if name is not None and not (isinstance(time, str) and time == name):
        table = table.select(np.array(table.names) != name)
        kinds.pop(name, None)
        special.pop(name, None)
    model.set_params(column_kinds=kinds or None, special_values=special or None)
    schema = model._schema(table, target, time)
    table = schema.read(table)
    times = check_times(
        table.column(table.names.index(time)) if isinstance(time, str) else time, table.n_rows
    )
    # A row number is told by its unbroken run, which a split breaks. Left in, it would give away
    # the labels of a file that is sorted by class.
    id_columns = [i for i, kind in enumerate(schema.kinds) if kind == "id"]
    ids = row_ids(X, table, id_columns[0] if id_columns else None)
    # The copy never sees the ids.
    if not table.is_sparse:
        kinds = {name: kind for name, kind in kinds.items() if kind != "id"}
        # A near copy of the target can be an exact one among fewer rows, and must still be used.
        kinds |= {schema.names[position]: schema.kinds[position] for position in schema.leaks}
        id_names = {table.names[position] for position in id_columns}
        special = {name: codes for name, codes in special.items() if name not in id_names}
        model.set_params(column_kinds=kinds or None, special_values=special or None)
    if model.random_state is None:
        model.set_params(random_state=seed)
    if times is not None or not (
        model.cv is None or isinstance(model.cv, Integral) or hasattr(model.cv, "split")
    ):
        # Index pairs refer to all the rows.
        model.set_params(cv=None)

    given = GivenRowInfo(groups, times, ids)
    test = _TestFit(model, table, schema, replace(target, weights=weights), given, positive, rng)
    return _with_cases(test, test.run(given))


@dataclass(frozen=True, eq=False)
class _TestFit:
    """An unfitted estimator, and the labelled rows that a copy of it is fitted and scored on."""

    estimator: Any
    table: Table
    schema: Schema
    target: Target
    given: GivenRowInfo
    positive: Any
    rng: np.random.Generator

    def run(self, held_out_by: GivenRowInfo) -> Evaluation:
        """Split the rows by these groups or times, fit a copy on one side and score the other."""
        model = clone(self.estimator)
        with threads(model.n_jobs) as pool:
            split = split_rows(
                self.table, self.schema, self.target, held_out_by, self.rng, pool, model.effort
            )
        training = self._rows(split.train, with_ids=False)
        rows = self._rows(split.held_out, with_ids=True)
        self._fit(model, training, split)
        with warnings.catch_warnings(), threads(model.n_jobs) as pool:
            # A category that only the held-out rows have is our doing, and no fault in the data.
            warnings.simplefilter("ignore", TableWarning)
            record = fitted_model(model, "assess")
            others = baseline_answers(record, as_table(training), as_table(rows), self.rng, pool)
            truth = self.target.shown(split.held_out)
            weights = split.held_out_weights
            result = evaluate_beside(model, rows, truth, self.positive, others, weights)
        return replace(result, predictions=result.predictions.assign(id=self._ids[split.held_out]))

    @property
    def _ids(self) -> pd.Index:
        assert self.given.ids is not None
        return self.given.ids

    def _rows(self, positions: Array, with_ids: bool) -> Any:
        table = self.table
        if table.is_sparse:
            return table.values[positions]
        index = self._ids.rename("row" if self._ids.name is None else self._ids.name)
        frame = pd.DataFrame(table.values, copy=False).set_axis(list(table.names), axis=1)
        frame = frame.set_axis(index).iloc[positions]
        return frame if with_ids else frame.loc[:, np.array(self.schema.kinds) != "id"]

    def _fit(self, model: Any, training: Any, split: HoldOut) -> None:
        labels = self.target.shown(split.train)
        weights = split.train_weights
        try:
            classes = model._target(labels, weights).classes
            infer_schema(as_table(training), classes, model.column_kinds)
        except ValueError as error:
            raise InputError(
                f"The table is too small for a held-out score: with {len(split.held_out):,} of its "
                f"{self.table.n_rows:,} rows held out, the rest cannot be fitted. Add rows."
            ) from error
        effort = model.effort
        model.effort = replace(
            effort,
            folds=min(effort.folds, _FOLDS),
            held_out_rows=min(effort.held_out_rows, _HELD_OUT_ROWS),
        )
        given = self.given.take(split.train)
        model.fit(training, labels, weights, given.groups, time=given.times)
        model.effort = effort
        if self.table.is_sparse:
            number_rows(model, split.train)


def _with_cases(test: _TestFit, shuffled: Evaluation) -> Evaluation:
    """Add the scores of harder kinds of row. If new rows are likely of such a kind, score that."""
    record = fitted_model(shuffled.model, "assess")
    cases = harder_cases(record)
    if test.given.times is not None:
        return replace(shuffled, cases=case_scores(cases, shuffled, None))
    # The order of a table of counts is that of its GROUP BY.
    has_counts = record.log.arguments.has_counts
    if test.given.groups is None and not has_counts and not any(case.column for case in cases):
        warn_of_runs(test.target)
    likely = (case for case in cases if case.is_expected(record, test.table, test.schema))
    expected = next(likely, None)
    if expected is not None:
        # The first fit has given the table's warnings. Too few rows leave the case cross-validated.
        with warnings.catch_warnings(action="ignore", category=TableWarning), suppress(InputError):
            harder = test.run(expected.held_out_by(test.table, test.schema, test.given))
            return replace(harder, cases=case_scores(cases, shuffled, (expected, harder)))
    return replace(shuffled, cases=case_scores(cases, shuffled, None))
