"""What a person is told of a model's columns, in the terminal and in the report alike."""

import math
from dataclasses import replace
from typing import Any

from farmetric.estimators.compact import CompactModel
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.predictor import Predictor
from farmetric.estimators.questions.records import fitted_columns, fitted_model, fitted_record
from farmetric.estimators.tabular import WithColumns
from farmetric.predictor.columns.directions import Direction
from farmetric.predictor.targets import Classes
from farmetric.predictor.targets.classes.labels import find_class


def importance_meaning(estimator: Any) -> str:
    if isinstance(estimator, FARMMetric) or not isinstance(estimator, WithColumns):
        return "each column's share of the spread in the learned space"
    if fitted_columns(estimator).errors is None:
        return (
            "each column's share of the spread in the learned space, as release 0.1 stored it. "
            "That can differ widely from its effect on predictions, which a new fit measures"
        )
    if isinstance(estimator, CompactModel):
        return "each column's share of the rise in the full model's loss when it is shuffled"
    if (
        isinstance(estimator, Predictor)
        and fitted_model(estimator, "farmetric").dependence.times is not None
    ):
        return "each column's share of the rise in the latest rows' loss when it is shuffled"
    return "each column's share of the rise in held-out loss when it is shuffled"


def shown_directions(estimator: WithColumns, positive: Any) -> list[Direction]:
    """The most important first. Of two classes, they are for the one that is looked for."""
    directions = list(fitted_columns(estimator).directions)
    if positive is None or not isinstance(estimator, Predictor | CompactModel):
        return directions
    target = fitted_record(estimator, "farmetric").target
    if not isinstance(target, Classes) or len(target.labels) != 2:
        return directions
    label = str(target.labels[find_class(target.labels, positive)])
    return [
        x if x.label == label else replace(x, means=1 - x.means, label=label) for x in directions
    ]


def tied_leaders(ranked: list[tuple[str, float, float | None]]) -> list[str]:
    """Of names with their importances and margins, the first ones if none clearly leads."""
    _, top, margin = ranked[0]
    tied = [
        name
        for name, share, own in ranked
        if margin and own and top - share < math.hypot(margin, own)
    ]
    return tied if len(tied) > 1 else []
