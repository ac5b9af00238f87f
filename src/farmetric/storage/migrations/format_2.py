"""Files of format 2, from release 0.2.

Their model has a fixed blend of column effects and neighbours, or the vote of a model that was
first saved in format 1. Those become parts under a stack, which give the same answers.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Floats, Indices
from farmetric.data.tables import StoredRows
from farmetric.metric.distance import Metric
from farmetric.predictor.columns.drift import Profile
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.neighbours.kriging import Kernel
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.neighbours.vote import Vote
from farmetric.predictor.targets import Classes, Numbers
from farmetric.storage.migrations.format_1 import voting_alone
from farmetric.storage.migrations.format_3 import (
    OldClassStack,
    OldEnsemble,
    OldLog,
    OldNumberStack,
    OldStackedModel,
)


@dataclass(frozen=True, eq=False)
class OldProbabilities:
    """``gains`` are those of the effects' logarithm, the vote's logarithm, and the vote."""

    adjustment: float
    softness: float
    gains: Floats
    biases: Floats


@dataclass(frozen=True, eq=False)
class OldEstimates:
    adjustment: float
    effects_share: float
    exponents: Floats
    misses: Floats
    ranks: Floats


@dataclass(frozen=True, eq=False)
class OldBlend:
    effects: Effects
    stored_effects: Floats
    voters: Indices
    kernel: Kernel
    calibration: OldProbabilities | OldEstimates


@dataclass(frozen=True, eq=False)
class OldModel:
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
    if not isinstance(old := fitted.get("record"), OldModel):
        return fitted
    same = {f.name: getattr(old, f.name) for f in fields(OldStackedModel) if hasattr(old, f.name)}
    if isinstance(blend := old.predictor, Vote):
        levels, eligible, ensemble = None, np.arange(len(old.points)), voting_alone(blend)
    else:
        levels, eligible = blend.effects.terms.encoding, blend.voters
        ensemble = _stacked(blend, old.target)
    # These files say "piecewise" for "both" too.
    log = replace(old.course, encoding=old.columns.encoding.style)
    renamed: dict[str, Any] = {"log": log, "usual_distances": old.usual_remoteness}
    return {
        "record": OldStackedModel(
            levels=levels, eligible=eligible, ensemble=ensemble, **same | renamed
        )
    }


def _stacked(blend: OldBlend, target: Classes | Numbers) -> OldEnsemble:
    old, shared = blend.calibration, (blend.kernel, blend.effects, blend.stored_effects)
    if isinstance(old, OldEstimates):
        own = np.array([1 - old.effects_share - old.adjustment, old.adjustment], float)
        weights = own, np.array([old.effects_share], float)
        stack = OldNumberStack(weights, old.exponents, old.misses, old.ranks)
        return OldEnsemble(Neighbours(*shared, (0.0, 1.0)), (blend.effects,), stack)
    require(is_finite(old.gains, 3) and len(old.biases) > 1, "the weights of the stack")
    require(isinstance(target, Classes), "the weights of the stack")
    classes = cast(Classes, target)
    class_weights = classes.in_own_order(classes.class_weights[None])[0, : len(old.biases)]
    softmax = OldClassStack((old.gains[1:] / [1, 2], old.gains[:1]), old.biases, class_weights)
    neighbours = Neighbours(*shared, (old.adjustment,), old.softness)
    return OldEnsemble(neighbours, (blend.effects,), softmax)
