"""These public functions put a question to the record that an estimator holds."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError
from farmetric.data.lazy import in_memory
from farmetric.data.tables import as_table
from farmetric.estimators.questions.fast import student_of
from farmetric.estimators.questions.records import fitted_model, predicting_record, record_with_rows
from farmetric.numerics.threads import threads
from farmetric.questions.comparables.valuation import Valuer
from farmetric.questions.counterfactuals.find import counterfactual_frame, find_counterfactuals
from farmetric.questions.counterfactuals.goals import Goal, freedoms
from farmetric.questions.explain.explanation import Explanation, explain_rows
from farmetric.questions.out_of_fold import predict_held_out
from farmetric.questions.similar.lookup import Lookup
from farmetric.questions.suspects import rank_suspects


def similar(
    model: Any,
    X: Any = None,
    *,
    ids: Any = None,
    n_neighbors: int = 5,
    where: Any = None,
    adjust: bool = False,
) -> pd.DataFrame:
    """List the training rows that are nearest under the learned metric.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor, FARMMetric or FARMAdapter
        Fitted. An adapter searches among the rows that its ``add_rows`` stored.
    X : frame, array, sparse matrix or dict, optional
        The query rows; a dict is one row. If they have only some of the model's columns, rows are
        compared on those alone, with a warning.
    ids : id or list of ids, optional
        Training rows to use as queries, from ``model.row_ids_``; "7" finds 7. Each is excluded from
        its own neighbours, but its duplicates are not. With neither X nor ids, every training row
        is a query. Rows without ids are identified by position, from 0; a model from the command
        line counts from 1.
    n_neighbors : int, default=5
        The number of neighbours per query, or all if there are fewer.
    where : str or array of bool, optional
        Search only the training rows that meet a condition, such as ``"sold >= 2024-01-01 and
        region in (north, east)"``, or that a mask picks. A condition can name kept and carried
        columns, ``id`` and ``label``. It is parsed, and never run as code.
    adjust : bool, default=False
        For a regressor, treat the rows as comparables: adjust each one's target for the columns in
        which it differs from the query. Rows whose target the model ignores are not listed.

    Returns
    -------
    DataFrame
        One row per neighbour, indexed by the position of the query: ``query`` (its id), ``rank``
        (from 1), ``id``, ``label`` (its target), ``distance``, and then the kept and the carried
        columns as they were in training, except for vectors. One that is called ``label``, say,
        becomes ``label (column)``.

        With ``adjust``, more columns follow the distance. ``adjusted`` is ``label`` plus an
        ``adjustment_COLUMN`` for each kept column, and its mean weighted by ``weight`` is the
        indicated value. ``poor`` marks a comparable that is distant or heavily adjusted.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> model = FARMClassifier(random_state=0).fit(*load_iris(return_X_y=True, as_frame=True))
    >>> similar(model, ids=7, n_neighbors=3)["label"].tolist()
    [0, 0, 0]
    """
    record = record_with_rows(model)
    if X is not None and ids is not None:
        raise InputError("Pass either new rows as X or training rows as ids, not both.")
    _check_count("n_neighbors", n_neighbors)
    lookup = Lookup.of(record, where)
    [X] = in_memory(X)
    with threads(model.n_jobs) as pool:
        valuer = Valuer.of(lookup, int(n_neighbors), pool) if adjust else None
        if X is not None and valuer is not None:
            return valuer.of_new(X, pool).warn_and_unwrap().frame()
        if X is not None:
            return lookup.of_new(X, int(n_neighbors), pool).warn_and_unwrap()
        rows = np.arange(len(lookup.row_store.points)) if ids is None else lookup.positions(ids)
        if valuer is not None:
            return valuer.of_stored(rows, pool).frame()
        return lookup.of_stored(rows, int(n_neighbors), pool)


def explain(model: Any, X: Any, *, label: Any = None, fast: bool = False) -> Explanation:
    """Say which columns and which neighbours are behind each prediction.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor or CompactModel
        Fitted.
    X : frame, array, sparse matrix or dict
    label : label, optional
        The class whose probability the contributions add up to. By default the model's
        ``positive_``, or if it has none each row's predicted class.
    fast : bool, default=False
        Approximate the contributions with surrogate trees, which are fitted in some seconds at the
        first call. They still add up to the model's own prediction. A compact model is always
        explained by its own trees.

    Returns
    -------
    Explanation

    Warns
    -----
    TableWarning
        If rows of X are training rows, each of which is then its own nearest neighbour (leakage).

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> why = explain(FARMClassifier(random_state=0).fit(X[::2], y[::2]), X.iloc[[61]])
    >>> total = why.baseline[61] + why.contributions.loc[61].sum()
    >>> bool(np.isclose(total, why.summary["probability"][61]))
    True
    """
    record = predicting_record(model, "explain")
    [X] = in_memory(X)
    student = student_of(record, model.n_jobs, model.effort) if fast else None
    answer = explain_rows(record, X, label, model.n_jobs, model.effort, student=student)
    return answer.warn_and_unwrap()


def suspects(model: Any, n: int | None = None) -> pd.DataFrame:
    """Rank the training rows by how likely their targets are to be label errors.

    Each row is scored by its out-of-fold prediction. Hard examples look like label errors, so check
    the top rows against their source before you change anything.

    Parameters
    ----------
    model : FARMClassifier or FARMRegressor
        Fitted.
    n : int, optional
        The number of rows to list. By default all.

    Returns
    -------
    DataFrame
        The likeliest errors first, indexed by the position among the training rows: ``id``, the
        ``given`` and the ``expected`` target, ``doubt``, and in ``neighbors`` the ids of those of
        its five nearest rows that disagree with it. Then its kept and carried columns. For
        classification the doubt is the probability that the class is not the given one. For
        regression it is the absolute residual over half the width of the 90% prediction interval,
        so about 10% of correct rows are above 1.

    Warns
    -----
    TableWarning
        If the fit held only some of the rows out, as it does for a large table.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> y[7] = 2
    >>> suspects(FARMClassifier(random_state=0).fit(X, y), 1)[["id", "expected"]].values.tolist()
    [[7, 0]]
    """
    record = fitted_model(model, "suspects")
    if n is not None:
        _check_count("n", n)
    with threads(model.n_jobs) as pool:
        return rank_suspects(record, predict_held_out(record, pool), n, pool)


def counterfactuals(
    model: Any,
    X: Any,
    want: Any,
    fixed: Any = (),
    *,
    increase_only: Any = (),
    decrease_only: Any = (),
    free: Any = (),
    n: int = 3,
) -> pd.DataFrame:
    """Find small sets of changes that would give each row a desired prediction.

    New values come from nearby training rows, and no result is unfamiliar to the model. The changes
    describe the model, and are not causal: making them need not change the outcome.

    Parameters
    ----------
    model : FARMClassifier or FARMRegressor
        Fitted.
    X : frame, array, sparse matrix or dict
    want : label, or pair of numbers
        A class, or the lower and upper bounds for the predicted value, of which one may be None.
    fixed : column name or list of them, default=()
        Columns that may not change.
    increase_only, decrease_only : column name or list of them, default=()
        Numbers, dates, booleans or ordered categories that may change only that way.
    free : column name or list of them, default=()
        Columns that may change though they are fixed by default. Those are text, vectors, dates,
        the time column, and columns that identify subjects, such as an email address.
    n : int, default=3
        The maximum number of counterfactuals per row. No counterfactual changes a superset of
        another's columns.

    Returns
    -------
    DataFrame
        One row per counterfactual, fewest changes first, indexed by the position of its row:
        ``query`` (its id), ``rank`` (from 1), the new ``prediction`` and for classes its
        ``probability``, ``n_changes``, the ``changes`` in words, and then the kept columns.

    Warns
    -----
    TableWarning
        Naming the rows for which none was found, which are absent from the result, and those that
        already get the desired prediction, which appear once with no change.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = FARMClassifier(random_state=0).fit(X[::2], y[::2])
    >>> counterfactuals(model, X.iloc[[61]], want=2, n=1)["prediction"].tolist()
    [2]
    """
    record = fitted_model(model, "counterfactuals")
    [X] = in_memory(X)
    _check_count("n", n)
    goal = Goal.of(record.target, want)
    limits = freedoms(record, fixed, increase_only, decrease_only, free)
    with threads(model.n_jobs) as pool:
        alternatives = find_counterfactuals(record, X, goal, limits, n, pool).warn_and_unwrap()
    return counterfactual_frame(record, record.query_ids(X, as_table(X)), alternatives)


def _check_count(name: str, count: Any) -> None:
    if isinstance(count, bool) or not isinstance(count, Integral) or count < 1:
        raise InputError(f"{name} must be a positive integer, not {count!r}.")
