"""What a person is told of a model's columns, in the terminal and in the report alike."""

from dataclasses import replace
from typing import Any

from farmetric.analysis.rows import fitted_columns, fitted_model
from farmetric.estimators.predictor import Predictor
from farmetric.estimators.tabular import TableEstimator
from farmetric.model.directions import Direction
from farmetric.model.labels import find_class
from farmetric.model.targets import Classes


def importance_meaning(estimator: Any) -> str:
    if not isinstance(estimator, TableEstimator):
        return "each column's share of the spread in the learned space"
    if fitted_columns(estimator).errors is None:
        return (
            "each column's share of the spread in the learned space, as release 0.1 stored it. "
            "That can differ widely from its effect on predictions, which a new fit measures"
        )
    return "each column's share of the rise in held-out loss when it is shuffled"


def shown_directions(estimator: TableEstimator, positive: Any) -> list[Direction]:
    """The most important first. Of two classes, they are for the one that is looked for."""
    directions = list(fitted_columns(estimator).directions)
    if positive is None or not isinstance(estimator, Predictor):
        return directions
    target = fitted_model(estimator, "farmetric").target
    if not isinstance(target, Classes) or len(target.labels) != 2:
        return directions
    label = str(target.labels[find_class(target.labels, positive)])
    return [
        x if x.label == label else replace(x, means=1 - x.means, label=label) for x in directions
    ]
