"""Upgrade the files of format 2, from release 0.2.

Their model has a fixed blend of column effects and neighbours, or the vote of a model that was
first saved in format 1. Those become parts under a stack, which give the same answers.
"""

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Floats, Indices
from farmetric.data.tables import StoredRows
from farmetric.metric.distance import Metric
from farmetric.predictor.columns.profile import Profile
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.neighbours.kriging import Kernel
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.neighbours.vote import Vote
from farmetric.predictor.targets import Classes, Numbers
from farmetric.storage.migrations.format_1 import vote_only_ensemble
from farmetric.storage.migrations.format_3 import (
    OldClassStack,
    OldEnsemble,
    OldLog,
    OldNumberStack,
    OldStackedModel,
)


@dataclass(frozen=True, eq=False)
class OldProbabilities:
    """This calibration turned the effects and the neighbours' vote into class probabilities.

    Attributes
    ----------
    adjustment, softness : float
        As in `Neighbours`, which now takes several adjustments.
    gains : ndarray of shape (3,)
        The weights of the effects' logarithm, of the vote's logarithm, and of the vote.
    biases : ndarray of shape (n_classes,)
    """

    adjustment: float
    softness: float
    gains: Floats
    biases: Floats


@dataclass(frozen=True, eq=False)
class OldEstimates:
    """This calibration turned the effects and the neighbours' mean into an estimate and a range.

    Attributes
    ----------
    adjustment : float
        The weight of the neighbours' mean after it is adjusted by the effects.
    effects_share : float
        The weight of the effects. The unadjusted mean has the rest.
    exponents, misses, ranks : ndarray
        The ``exponents``, ``residuals`` and ``ranks`` of a `NumberStack`.
    """

    adjustment: float
    effects_share: float
    exponents: Floats
    misses: Floats
    ranks: Floats


@dataclass(frozen=True, eq=False)
class OldBlend:
    """This is a fixed blend of column effects and neighbours.

    Attributes
    ----------
    effects, stored_effects, kernel
        As in `Neighbours`.
    voters : ndarray
        The stored rows that may be neighbours, which a `Model` calls ``eligible``.
    calibration : OldProbabilities or OldEstimates
    """

    effects: Effects
    stored_effects: Floats
    voters: Indices
    kernel: Kernel
    calibration: OldProbabilities | OldEstimates


@dataclass(frozen=True, eq=False)
class OldModel:
    """This is the `Model` of format 2. The fields that are not listed are the same as there.

    Attributes
    ----------
    predictor : OldBlend or Vote
        A model that was first saved in format 1 has a vote.
    course : OldLog
        The training log.
    usual_remoteness : ndarray or None
        Today's ``usual_distances``.
    """

    columns: Columns
    metric: Metric
    points: Floats
    rows: StoredRows
    ids: StoredRows | None
    target: Classes | Numbers
    predictor: OldBlend | Vote
    course: OldLog
    usual_remoteness: Floats | None = None
    carried: StoredRows | None = None
    profile: Profile | None = None


def upgrade(fitted: dict[str, Any]) -> dict[str, Any]:
    """Return the fitted section of format 3, given that of format 2."""
    old = fitted.get("record")
    if not isinstance(old, OldModel):
        return fitted
    if isinstance(old.predictor, Vote):
        value_encoding = None
        eligible = np.arange(len(old.points))
        ensemble = vote_only_ensemble(old.predictor)
    else:
        value_encoding = old.predictor.effects.terms.encoding
        eligible = old.predictor.voters
        ensemble = _as_ensemble(old.predictor, old.target)
    model = OldStackedModel(
        columns=old.columns,
        levels=value_encoding,
        metric=old.metric,
        points=old.points,
        rows=old.rows,
        ids=old.ids,
        target=old.target,
        eligible=eligible,
        ensemble=ensemble,
        # The log of these files says "piecewise" for "both" too.
        log=replace(old.course, encoding=old.columns.encoding.style),
        usual_distances=old.usual_remoteness,
        carried=old.carried,
        profile=old.profile,
    )
    return {"record": model}


def _as_ensemble(blend: OldBlend, target: Classes | Numbers) -> OldEnsemble:
    """Express a blend as two parts, the neighbours and the effects, under a stack."""
    calibration = blend.calibration
    neighbours = Neighbours(blend.kernel, blend.effects, blend.stored_effects, (0.0, 1.0))
    if isinstance(calibration, OldEstimates):
        return OldEnsemble(neighbours, (blend.effects,), _number_stack(calibration))
    neighbours = replace(
        neighbours, adjustments=(calibration.adjustment,), softness=calibration.softness
    )
    return OldEnsemble(neighbours, (blend.effects,), _class_stack(calibration, target))


def _number_stack(old: OldEstimates) -> OldNumberStack:
    unadjusted_share = 1 - old.effects_share - old.adjustment
    neighbour_weights = np.array([unadjusted_share, old.adjustment], float)
    effects_weights = np.array([old.effects_share], float)
    weights = (neighbour_weights, effects_weights)
    return OldNumberStack(weights, old.exponents, old.misses, old.ranks)


def _class_stack(old: OldProbabilities, target: Classes | Numbers) -> OldClassStack:
    require(is_finite(old.gains, 3) and len(old.biases) > 1, "the weights of the stack")
    require(target.has_classes, "the weights of the stack")
    classes = cast(Classes, target)
    class_weights = classes.in_appearance_order(classes.class_weights[None])[0, : len(old.biases)]
    # Today's second term of the neighbours is on twice the scale of the old one.
    neighbour_weights = old.gains[1:] / [1, 2]
    effects_weights = old.gains[:1]
    return OldClassStack((neighbour_weights, effects_weights), old.biases, class_weights)
