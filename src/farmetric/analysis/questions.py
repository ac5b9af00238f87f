"""`similar` and `explain`, which put their questions to the record that an estimator holds."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from farmetric.analysis.fast import student_of
from farmetric.analysis.rows import fitted_record, searchable
from farmetric.answers.explanation import Explanation, explain_rows
from farmetric.answers.lookup import Lookup
from farmetric.errors import InputError
from farmetric.search.threads import threads


def similar(
    model: Any, X: Any = None, *, ids: Any = None, n_neighbors: int = 5, where: Any = None
) -> pd.DataFrame:
    """List the training rows that are nearest under the learned metric.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor, FARMMetric or FARMAdapter
        Fitted. An adapter searches among the rows that its ``add_rows`` stored.
    X : frame, array, sparse matrix or dict, optional
        New rows to ask about; a dict is one row. If they have only some of the model's columns,
        rows are compared on those alone, with a warning.
    ids : id or list of ids, optional
        Training rows to ask about, from ``model.row_ids_``; "7" finds 7. Each is left out of its
        own answer, and its duplicates stay. With neither X nor ids, every training row is asked.
        Rows without ids go by position, from 0; a model from the command line counts from 1.
    n_neighbors : int, default=5
        The rows to list for each query, or all if there are fewer.
    where : str or array of bool, optional
        Search only the training rows that meet a condition, such as ``"sold >= 2024-01-01 and
        region in (north, east)"``, or that a mask picks. A condition can name kept and carried
        columns, ``id`` and ``label``. It is parsed, and never run as code.

    Returns
    -------
    DataFrame
        A line a neighbour, indexed by the position of the query: ``query`` (its id), ``rank``
        (from 1), ``id``, ``label`` (its target), ``distance``, and then the kept and the
        carried columns as they were in training, but for vectors. One that is called ``label``,
        say, becomes ``label (column)``.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> model = FARMClassifier(random_state=0).fit(*load_iris(return_X_y=True, as_frame=True))
    >>> similar(model, ids=7, n_neighbors=3)["label"].tolist()
    [0, 0, 0]
    """
    record = searchable(model)
    if X is not None and ids is not None:
        raise InputError("Pass either new rows as X or training rows as ids, not both.")
    if isinstance(n_neighbors, bool) or not isinstance(n_neighbors, Integral) or n_neighbors < 1:
        raise InputError(f"n_neighbors must be a positive integer, not {n_neighbors!r}.")
    lookup = Lookup.of(record, where)
    with threads(model.n_jobs) as pool:
        if X is not None:
            return lookup.of_new(X, int(n_neighbors), pool).warned()
        own = np.arange(len(lookup.catalogue.points)) if ids is None else lookup.positions(ids)
        return lookup.of_stored(own, int(n_neighbors), pool)


def explain(model: Any, X: Any, *, label: Any = None, fast: bool = False) -> Explanation:
    """Say which columns and which neighbours are behind each prediction.

    For classes it also splits a gap by column: the mean squared distance to the runner-up's
    nearest rows, minus that to the predicted class's. The runner-up is the second likeliest class.

    Parameters
    ----------
    model : FARMClassifier, FARMRegressor or CompactModel
        Fitted.
    X : frame, array, sparse matrix or dict
    label : label, optional
        The class whose probability the contributions add up to. By default ``classes_[1]`` of two
        classes, and of more each row's predicted class. `Explanation.reasons` are by default for
        the class that the model looks for.
    fast : bool, default=False
        Take the contributions from trees that follow the model, which are taught in some seconds
        at the first call. They still add up to the model's own answer. A compact model is always
        explained by its own trees.

    Returns
    -------
    Explanation

    Warns
    -----
    TableWarning
        If rows of X are training rows, each of which is then its own nearest neighbour.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from farmetric import FARMClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> why = explain(FARMClassifier(random_state=0).fit(X[::2], y[::2]), X.iloc[[61]])
    >>> total = why.baseline[0] + why.contributions.loc[0].sum()
    >>> bool(np.isclose(total, why.summary["probability"][0]))
    True
    """
    record = fitted_record(model, "explain")
    student = student_of(record, model.n_jobs) if fast else None
    return explain_rows(record, X, label, model.n_jobs, student=student).warned()
