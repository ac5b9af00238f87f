"""Score an estimator on rows that neither its fit nor its tuning has seen."""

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
from farmetric.data.tables import Schema, Table, as_table, fit_encoding, infer_schema
from farmetric.data.tables.inference import given_kinds
from farmetric.data.tables.special_values import given_special_values
from farmetric.estimators.checks import draw_seed, encode_groups, normalised_weights
from farmetric.estimators.questions.records import check_predictor, fitted_model, number_rows
from farmetric.numerics.threads import ThreadPool, threads
from farmetric.predictor.fitting.rows.groups import GivenRowInfo, warn_if_autocorrelated
from farmetric.predictor.fitting.rows.time_order import check_times
from farmetric.predictor.model import Model
from farmetric.predictor.targets import Target
from farmetric.predictor.targets.scores import BaselineInputs
from farmetric.scoring.cases import case_scores, harder_cases
from farmetric.scoring.evaluation import read_truth, score_model
from farmetric.scoring.scored import Evaluation
from farmetric.scoring.split import HoldOut, Splitter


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

    It is compared with a majority-class or mean baseline, a linear model and, for classification,
    plain k-NN. Those get every usable column, scaled, and the penalty or the k that does best on
    the training rows. The split is stratified, and a class's only row is always in the training
    set. Of a large table about 20,000 rows train and 5,000 are scored, and the copy has at most
    three folds, so a model that is fitted on all of the table will tend to do better.

    Where new subjects or later rows are much harder to predict than shuffled ones, a second copy is
    fitted with those held out, and gives the scores. ``cases`` then has the score of each kind.

    Duplicates stay on one side of the split, since they would leak a held-out row's target, and
    they are scored once. So do rows that differ in a few columns alone, such as the time of an
    export. Near duplicates stay on one side too, and so do rows with the same id, such as one
    patient's visits. An index gives ids only if it has a name.

    Parameters
    ----------
    estimator : FARMClassifier or FARMRegressor
        Fitted or not. Only its parameters are used, and it is left as it is.
    X : frame, array or sparse matrix of shape (n_rows, n_features)
    y : array of shape (n_rows,)
    random_state : int, RandomState or None, default=0
        Seeds the split, and the fit if the estimator has no seed of its own.
    sample_weight : array of shape (n_rows,), optional
        The weight of each row, in the fit and in the scores.
    groups : array of shape (n_rows,) or column name, optional
        A group's rows stay on one side of the split, and of the fit's own folds.
    time : array of shape (n_rows,) or column name, optional
        Dates or numbers. The latest quarter is scored, and the fit too validates on later rows than
        it learns from. A column that ``groups`` names is not used as a feature.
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
        If a tenth of the rows or more are duplicates, or repeat another's id. Without ``groups``
        and ``time``, also if consecutive targets are autocorrelated and no column holds their time.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> assess(FARMClassifier(), *load_iris(return_X_y=True)).scores.index.tolist()
    ['FARM', 'plain k-NN', 'majority class', 'linear model']
    """
    check_predictor(estimator, "assess")
    X, y, sample_weight, groups, time = in_memory(X, y, sample_weight, groups, time)
    table = as_table(X)
    seed = draw_seed(random_state)
    group_name = groups if isinstance(groups, str) else None
    groups = _group_codes(table, groups)
    weights = normalised_weights(sample_weight, table.n_rows)

    model = clone(estimator)
    target = model._target(y, weights)
    # Rows whose target is a sentinel value have lost their weight.
    weights = np.where(target.weights > 0, weights, 0)
    positive_position = target.positive_class(positive)
    if positive_position is not None:
        positive = target.labels[positive_position]

    _set_columns_by_name(model, table)
    groups_are_times = isinstance(time, str) and time == group_name
    if group_name is not None and not groups_are_times:
        table = table.select(np.array(table.names) != group_name)
        _forget_column(model, group_name)
    schema = model._infer_schema(table, target, time)
    table = schema.read(table)
    time_cells = table.column(table.names.index(time)) if isinstance(time, str) else time
    times = check_times(time_cells, table.n_rows)

    # A row number is recognised by its unbroken run, which a split breaks. So ids are found here,
    # and hidden from the copy. Otherwise they would leak the labels of a file sorted by class.
    id_columns = [position for position, kind in enumerate(schema.kinds) if kind == "id"]
    ids = row_ids(X, table, id_columns[0] if id_columns else None)
    if not table.is_sparse:
        _adapt_columns_to_split(model, schema, {table.names[position] for position in id_columns})
    if model.random_state is None:
        model.set_params(random_state=seed)
    if times is not None or _lists_row_indices(model.cv):
        model.set_params(cv=None)

    experiment = _Experiment(
        estimator=model,
        table=table,
        schema=schema,
        target=replace(target, weights=weights),
        given=GivenRowInfo(groups, times, ids),
        positive=positive,
        rng=np.random.default_rng(seed),
    )
    return _with_cases(experiment, experiment.run(experiment.given))


def _group_codes(table: Table, groups: Any) -> Array | None:
    """Return a code for each row's group, given an array, a column's name or None."""
    if isinstance(groups, str):
        if groups not in table.names:
            raise InputError(f"X has no column {groups!r}. Pass a column's name, or an array.")
        groups = table.column(table.names.index(groups))
    return encode_groups(groups, table.n_rows)


def _set_columns_by_name(model: Any, table: Table) -> None:
    """Key the model's column settings by name, since dropping a column shifts the positions."""
    kinds = given_kinds(table, model.column_kinds).items()
    special_values = given_special_values(table, model.special_values)
    _set_columns(
        model,
        {table.names[position]: kind for position, kind in kinds},
        {table.names[position]: codes for position, codes in special_values},
    )


def _forget_column(model: Any, name: str) -> None:
    """Remove a column from the model's column settings."""
    kinds, special_values = _column_settings(model)
    kinds.pop(name, None)
    special_values.pop(name, None)
    _set_columns(model, kinds, special_values)


def _adapt_columns_to_split(model: Any, schema: Schema, id_names: set[str]) -> None:
    """Set the model's column settings for a part of the rows, which comes without its ids."""
    kinds, special_values = _column_settings(model)
    kinds = {name: kind for name, kind in kinds.items() if kind != "id"}
    # A near copy of the target can be an exact one among fewer rows, and must still be used.
    kinds |= {schema.names[position]: schema.kinds[position] for position in schema.leaks}
    special_values = {name: codes for name, codes in special_values.items() if name not in id_names}
    _set_columns(model, kinds, special_values)


def _column_settings(model: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return copies of ``column_kinds`` and ``special_values``, once they are keyed by name."""
    return dict(model.column_kinds or {}), dict(model.special_values or {})


def _set_columns(model: Any, kinds: dict[str, Any], special_values: dict[str, Any]) -> None:
    model.set_params(column_kinds=kinds or None, special_values=special_values or None)


def _lists_row_indices(cv: Any) -> bool:
    """Tell whether ``cv`` lists pairs of indices, which do not apply to a part of the rows."""
    return not (cv is None or isinstance(cv, Integral) or hasattr(cv, "split"))


@dataclass(frozen=True, eq=False)
class _Experiment:
    """An experiment splits labelled rows, fits a copy of an estimator, and scores it.

    Attributes
    ----------
    estimator : FARMClassifier or FARMRegressor
        Unfitted. Each run clones it.
    table, schema, target, given
        All the rows, how their columns are read, their targets, and their groups, times and ids.
    positive : label or None
        The positive class.
    rng : Generator
        It draws the splits and the baselines' samples.
    max_folds, max_validation_rows : int
        The copy is tuned on fewer folds and rows than a model that is kept, which saves a third
        of its time.
    """

    estimator: Any
    table: Table
    schema: Schema
    target: Target
    given: GivenRowInfo
    positive: Any
    rng: np.random.Generator
    max_folds: int = 3
    max_validation_rows: int = 2000

    def run(self, held_out_by: GivenRowInfo) -> Evaluation:
        """Split the rows by these groups or times, fit a copy on one side and score the other."""
        model = clone(self.estimator)
        with threads(model.n_jobs) as pool:
            splitter = Splitter(self.rng, pool, model.effort)
            split = splitter.split(self.table, self.schema, self.target, held_out_by)
        training = self._rows(split.train, with_ids=False)
        held_out = self._rows(split.held_out, with_ids=True)
        self._check_can_fit(model, training, split)
        self._fit(model, training, split)

        with warnings.catch_warnings(), threads(model.n_jobs) as pool:
            # A category that only the held-out rows have is due to the split, not to the data.
            warnings.simplefilter("ignore", TableWarning)
            record = fitted_model(model, "assess")
            baselines = self._baselines(record, as_table(training), as_table(held_out), pool)
            y = self.target.values_as_given(split.held_out)
            truth = read_truth(record.target, y, split.held_out_weights, self.positive)
            evaluation = score_model(model, held_out, truth, baselines)
        predictions = evaluation.predictions.assign(id=self._ids[split.held_out])
        return replace(evaluation, predictions=predictions)

    @property
    def _ids(self) -> pd.Index:
        assert self.given.ids is not None
        return self.given.ids

    def _rows(self, positions: Array, with_ids: bool) -> Any:
        """Return these rows as a sparse matrix, or as a frame that is indexed by their ids.

        ``with_ids`` keeps the columns of ids too.
        """
        table = self.table
        if table.is_sparse:
            return table.values[positions]
        index = self._ids.rename("row" if self._ids.name is None else self._ids.name)
        frame = pd.DataFrame(table.values, copy=False).set_axis(list(table.names), axis=1)
        frame = frame.set_axis(index).iloc[positions]
        if with_ids:
            return frame
        return frame.loc[:, np.array(self.schema.kinds) != "id"]

    def _check_can_fit(self, model: Any, training: Any, split: HoldOut) -> None:
        """Raise an `InputError` if the split has left no usable target or column to train on."""
        y = self.target.values_as_given(split.train)
        try:
            classes = model._target(y, split.train_weights).classes
            infer_schema(as_table(training), classes, model.column_kinds)
        except ValueError as error:
            raise InputError(
                f"The table is too small for a hold-out score: with {len(split.held_out):,} of "
                f"its {self.table.n_rows:,} rows held out, the rest cannot be fitted. Add rows."
            ) from error

    def _fit(self, model: Any, training: Any, split: HoldOut) -> None:
        """Fit the copy on the training rows, with less tuning than usual."""
        usual_effort = model.effort
        model.effort = replace(
            usual_effort,
            folds=min(usual_effort.folds, self.max_folds),
            held_out_rows=min(usual_effort.held_out_rows, self.max_validation_rows),
        )
        y = self.target.values_as_given(split.train)
        given = self.given.take(split.train)
        model.fit(training, y, split.train_weights, given.groups, time=given.times)
        model.effort = usual_effort
        if self.table.is_sparse:
            # A sparse matrix has no index to carry the rows' positions in the whole table.
            number_rows(model, split.train)

    def _baselines(
        self, model: Model, training: Table, held_out: Table, pool: ThreadPool
    ) -> dict[str, Array]:
        """Return the baselines' predictions, from all usable columns and not only the model's."""
        encoding = fit_encoding(training, model.columns.schema, known=model.columns.encoding)
        inputs = BaselineInputs(
            training=encoding.transform(training, quiet=True),
            held_out=encoding.transform(held_out, quiet=True),
            rng=self.rng,
            pool=pool,
        )
        return model.target.scorer().baselines(model.target, inputs)


def _with_cases(experiment: _Experiment, first_run: Evaluation) -> Evaluation:
    """Add the scores of harder kinds of row.

    If new rows are likely to be of such a kind, return a second run that holds those out.
    """
    record = fitted_model(first_run.model, "assess")
    cases = harder_cases(record)
    table = experiment.table
    schema = experiment.schema
    given = experiment.given
    if given.times is not None:
        return replace(first_run, cases=case_scores(cases, first_run))

    # A table of frequency weights is in the order of its GROUP BY, so runs in it mean nothing.
    has_counts = record.log.arguments.has_counts
    if given.groups is None and not has_counts and not any(case.column for case in cases):
        warn_if_autocorrelated(experiment.target)

    expected = next((case for case in cases if case.is_expected(record, table, schema)), None)
    if expected is not None:
        # The first run has given the table's warnings. If the rows are too few for a second run,
        # the case keeps its cross-validated scores.
        with warnings.catch_warnings(action="ignore", category=TableWarning), suppress(InputError):
            second_run = experiment.run(expected.held_out_by(table, schema, given))
            return replace(second_run, cases=case_scores(cases, first_run, (expected, second_run)))
    return replace(first_run, cases=case_scores(cases, first_run))
