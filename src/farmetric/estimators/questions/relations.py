"""`relations`: the pairs of columns that a fitted estimator's distance reads together."""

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

# They make half a million pairs.
_MOST_COLUMNS = 1000
# An entry is at most the product of its columns' sizes, so the largest lie among the leaders.
_LEADERS, _LISTED = 200, 8
# Columns with no planted relation show about half of this by chance.
_NOTABLE = 0.1
_READS = np.array(["both together", "their difference", "their sum"], object)


def relations(model: Any) -> pd.DataFrame:
    """List how the learned distance combines each pair of kept columns.

    A strength is the pair's entry of the metric over the roots of their two diagonal entries. Near
    1 the distance reads only the sum of the two standardised columns, near -1 only their
    difference, and at 0 each by itself. This describes the distance, and is no correlation.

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
        If over 1,000 columns are kept. Only the most important so many are listed.

    Examples
    --------
    >>> import numpy as np
    >>> from farmetric import FARM
    >>> X = np.random.default_rng(0).normal(size=(500, 20))
    >>> found = relations(FARM(random_state=0).fit(X, X[:, 3] > X[:, 7]))
    >>> sorted(found.loc[0, ["first", "second"]]), bool(found.loc[0, "strength"] < -0.5)
    (['x3', 'x7'], True)
    """
    if not isinstance(model, LinearMetric | TableEstimator):
        raise TypeError(
            f"relations takes a fitted FARM, FARMCV or table estimator, not "
            f"{type(model).__name__}. From a pipeline or a search, pass that step."
        )
    if len(kept := ranked_columns(model)) > _MOST_COLUMNS:
        warn(f"Only the {_MOST_COLUMNS:,} most important of {len(kept):,} kept columns are listed.")
    return _frame(model, kept[:_MOST_COLUMNS]).drop(columns="reads")


def strongest_relations(model: Any) -> list[dict[str, Any]]:
    """The first few for a person, each with what the distance ``reads``."""
    frame = _frame(model, ranked_columns(model)[:_LEADERS])
    return list(frame[frame["strength"].abs() >= _NOTABLE][:_LISTED].to_dict("records"))


def written_strength(relation: dict[str, Any]) -> str:
    sign = "" if relation["reads"] == _READS[0] else "+"
    return f"{relation['strength']:{sign}.2f}"


def relations_among(model: Any, columns: Array) -> Relations:
    if isinstance(model, LinearMetric):
        return Relations.of(model._fitted(), columns, None, model.variant)
    if (metric := model._record.metric) is None:
        raise InputError("A selector of release 0.2 or before keeps no metric. Fit it again.")
    return Relations.of(metric, columns, model._columns().encoding)


def _frame(model: Any, columns: Array) -> pd.DataFrame:
    found, names = relations_among(model, columns), np.array(column_names(model), object)[columns]
    first, second = found.ranked()
    strengths, is_signed = (
        found.strengths[first, second],
        found.ordered[first] & found.ordered[second],
    )
    return pd.DataFrame(
        {
            "first": names[first],
            "second": names[second],
            "strength": strengths,
            "reads": _READS[is_signed * (1 + (strengths > 0))],
        }
    )
