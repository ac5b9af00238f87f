"""Files of format 2, from release 0.2.

Their model has a fixed blend of column effects and neighbours, or the vote of a model that was
first saved in format 1. Those become parts under a stack, which give the same answers.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Floats, Indices
from farmetric.data.tables import StoredRows
from farmetric.metric.distance import Metric
from farmetric.predictor.columns.drift import Profile
from farmetric.predictor.columns.record import Columns
from farmetric.predictor.ensemble import Ensemble
from farmetric.predictor.model import Model
from farmetric.predictor.parts.effects.part import Effects
from farmetric.predictor.parts.neighbours.kriging import Kernel
from farmetric.predictor.parts.neighbours.part import Neighbours
from farmetric.predictor.parts.neighbours.vote import Vote
from farmetric.predictor.provenance import TrainingLog
from farmetric.predictor.stack import ClassStack, NumberStack
from farmetric.predictor.targets import Classes, Numbers
from farmetric.storage.migrations.format_1 import voting_alone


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
    course: TrainingLog
    usual_remoteness: Floats | None = None
    carried: StoredRows | None = None
    profile: Profile | None = None


def upgrade(fitted: dict[str, Any]) -> dict[str, Any]:
    """Today's fitted section, from that of format 2."""
    if not isinstance(old := fitted.get("record"), OldModel):
        return fitted
    same = {f.name: getattr(old, f.name) for f in fields(Model) if hasattr(old, f.name)}
    if isinstance(blend := old.predictor, Vote):
        levels, eligible, ensemble = None, np.arange(len(old.points)), voting_alone(blend)
    else:
        levels, eligible = blend.effects.terms.encoding, blend.voters
        ensemble = _stacked(blend, old.target)
    log = replace(old.course, encoding=old.columns.encoding.style)
    renamed: dict[str, Any] = {"log": log, "usual_distances": old.usual_remoteness}
    return {"record": Model(levels=levels, eligible=eligible, ensemble=ensemble, **same | renamed)}


def _stacked(blend: OldBlend, target: Classes | Numbers) -> Ensemble:
    old, shared = blend.calibration, (blend.kernel, blend.effects, blend.stored_effects)
    if isinstance(old, OldEstimates):
        own = np.array([1 - old.effects_share - old.adjustment, old.adjustment], float)
        weights = own, np.array([old.effects_share], float)
        stack = NumberStack(weights, old.exponents, old.misses, old.ranks)
        return Ensemble(Neighbours(*shared, (0.0, 1.0)), (blend.effects,), stack)
    require(is_finite(old.gains, 3) and len(old.biases) > 1, "the weights of the stack")
    softmax = ClassStack((old.gains[1:] / [1, 2], old.gains[:1]), old.biases, np.empty(0))
    neighbours = Neighbours(*shared, (old.adjustment,), old.softness)
    return Ensemble(neighbours, (blend.effects,), softmax.weighted(target))
