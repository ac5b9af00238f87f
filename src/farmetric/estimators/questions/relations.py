"""`relations` lists the pairs of columns that a fitted estimator's distance reads together."""

from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.notes import warn
from farmetric.estimators.linear import LinearMetric
from farmetric.estimators.questions.records import column_names, ranked_columns
from farmetric.estimators.tabular import TableEstimator
from farmetric.predictor.columns.relations import Relations

# The limit that `relations` documents. So many columns make half a million pairs.
_MAX_COLUMNS = 1000


class Reading(StrEnum):
    """This is what the distance reads of a pair of columns, in the words that a person is shown."""

    # One of the two has no order, so the strength has no sign.
    BOTH = "both together"
    DIFFERENCE = "their difference"
    SUM = "their sum"


def relations(model: Any) -> pd.DataFrame:
    """List how the learned distance combines each pair of kept columns.

    A strength is the pair's normalised entry of the metric, ``A[i, j] / sqrt(A[i, i] * A[j, j])``.
    Near 1 the distance uses only the sum of the two standardised columns, near -1 only their
    difference, and at 0 each separately. It describes the distance, not a correlation in the data.

    Parameters
    ----------
    model : FARM, FARMCV, FARMMetric, FARMClassifier, FARMRegressor or FARMSelector
        Fitted.

    Returns
    -------
    DataFrame
        ``first``, ``second`` and ``strength``, with the pairs that count most in the distance
        first: those that are strong and whose columns are important. An unordered category, a
        text or a vector has no sum or difference, so its strengths run from 0 to 1.

    Warns
    -----
    TableWarning
        If over 1,000 columns are kept. Only the 1,000 most important are listed.

    Examples
    --------
    >>> import numpy as np
    >>> from farmetric import FARM
    >>> X = np.random.default_rng(0).normal(size=(500, 20))
    >>> pairs = relations(FARM(random_state=0).fit(X, X[:, 3] > X[:, 7]))
    >>> sorted(pairs.loc[0, ["first", "second"]]), bool(pairs.loc[0, "strength"] < -0.5)
    (['x3', 'x7'], True)
    """
    if not isinstance(model, LinearMetric | TableEstimator):
        raise TypeError(
            f"relations takes a fitted FARM, FARMCV or table estimator, not "
            f"{type(model).__name__}. From a pipeline or a search, pass that step."
        )
    kept = ranked_columns(model)
    if len(kept) > _MAX_COLUMNS:
        warn(f"Only the {_MAX_COLUMNS:,} most important of {len(kept):,} kept columns are listed.")
    return _pairs_frame(model, kept[:_MAX_COLUMNS]).drop(columns="reads")


def strongest_relations(
    model: Any, count: int = 8, min_strength: float = 0.1, n_columns: int = 200
) -> list[dict[str, Any]]:
    """Return the first ``count`` notable pairs, each with its `Reading` under the key "reads".

    Unrelated columns show about half of ``min_strength`` by chance. Only the ``n_columns`` most
    important columns are paired: an entry of the metric is at most the product of its columns'
    sizes, so the largest entries are among those.
    """
    pairs = _pairs_frame(model, ranked_columns(model)[:n_columns])
    notable = pairs[pairs["strength"].abs() >= min_strength]
    return list(notable[:count].to_dict("records"))


def format_strength(relation: dict[str, Any]) -> str:
    """Format the strength of one of the `strongest_relations`, with a sign if it has one."""
    sign = "" if relation["reads"] == Reading.BOTH else "+"
    return f"{relation['strength']:{sign}.2f}"


def relations_among(model: Any, columns: Array) -> Relations:
    """Return how an estimator's metric relates the columns at these positions."""
    if isinstance(model, LinearMetric):
        return Relations.of(model._fitted(), columns, None, model.variant)
    metric = model._record.metric
    if metric is None:
        raise InputError("A selector of release 0.2 or before keeps no metric. Fit it again.")
    return Relations.of(metric, columns, model._columns().encoding)


def _pairs_frame(model: Any, columns: Array) -> pd.DataFrame:
    """Return a line for each pair of these columns, with the metric's largest entries first."""
    related = relations_among(model, columns)
    names = np.array(column_names(model), object)[columns]
    first, second = related.ranked()
    strengths = related.strengths[first, second]
    is_signed = related.ordered[first] & related.ordered[second]
    signed_readings = np.array([Reading.DIFFERENCE.value, Reading.SUM.value], object)
    readings = signed_readings[(strengths > 0).astype(np.intp)]
    readings[~is_signed] = Reading.BOTH.value
    return pd.DataFrame(
        {"first": names[first], "second": names[second], "strength": strengths, "reads": readings}
    )
