"""How the column effects and the neighbours make one prediction.

The neighbours give the mean of their targets. Where the effects say that the row differs from
those neighbours, a share of that difference is added, as a valuer adjusts a comparable sale.
"""

from dataclasses import dataclass, fields

import numpy as np

from farmetric.arrays import Array
from farmetric.model.targets import Classes, Numbers
from farmetric.objective.links import softmax
from farmetric.tables.cells import Floats

# The share of the targets that a range holds, unless the user asks for another.
COVERAGE = 0.9
# No probability is 0, so a log loss is always finite.
_LEAST = 1e-12


@dataclass(frozen=True, eq=False)
class Parts:
    """What is known of some rows before the blend. The first three are rows by outputs."""

    effects: Array
    neighbours: Array
    # The row's effects, less the mean of its neighbours' effects.
    difference: Array
    # The kriging variance, which grows where neighbours are few or far.
    variance: Array
    # How far the nearest rows' targets scatter around their effects.
    scatter: Array
    # The mean distance to the nearest few rows.
    remoteness: Array
    # Rows by the probabilities of the classes that were added after the fit.
    added: Array

    @classmethod
    def joined(cls, parts: list["Parts"]) -> "Parts":
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(frozen=True, eq=False)
class Probabilities:
    """A softmax over three kinds of evidence for each class, by ``gains``, plus ``biases``."""

    adjustment: float
    softness: float
    gains: Floats
    biases: Floats

    def evidence(self, parts: Parts) -> Array:
        """Rows by classes by: the effects' logarithm, the vote's logarithm, and the vote."""
        effects, vote = parts.effects, parts.neighbours + self.adjustment * parts.difference
        if vote.shape[1] == 1:
            effects, vote = (np.hstack([1 - each, each]) for each in (effects, vote))
        # Kriging can leave the range from 0 to 1, so the vote is bent away from 0 first.
        positive = self.softness * (np.logaddexp(0, vote / self.softness) + 0.1)
        return np.stack([np.log(effects + 1e-6), np.log(positive), vote], axis=-1)

    def predict(self, parts: Parts, target: Classes) -> Array:
        """In the order of the sorted labels."""
        chances = softmax(self.evidence(parts) @ self.gains + self.biases)
        rest = np.maximum(1 - parts.added.sum(axis=1, keepdims=True), 0)
        chances = np.hstack([chances * rest, parts.added])
        chances = chances[:, target.places] * target.class_weights + _LEAST * (
            2 - target.places / len(target.places)
        )
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Estimates:
    """``effects_share`` of the effects, and the rest from the neighbours.

    A row's range is its spread times quantiles of ``misses``: the sorted errors of held-out rows,
    each over its own spread. ``ranks`` is the share of the weight up to each of those.
    """

    adjustment: float
    effects_share: float
    # The spread is a product of powers of the signs of doubt.
    exponents: Floats
    misses: Floats
    ranks: Floats

    def outputs(self, parts: Parts) -> Array:
        blend = parts.neighbours + self.effects_share * (parts.effects - parts.neighbours)
        return np.asarray(blend + self.adjustment * parts.difference)

    def doubts(self, parts: Parts) -> Array:
        """The logarithms of the variance, the neighbours' scatter and the size of the estimate."""
        size = np.maximum(self.outputs(parts)[:, 0], 0)
        return np.asarray(np.log([parts.variance, parts.scatter + 0.01, size + 0.05]).T)

    def predict(self, parts: Parts, target: Numbers) -> Array:
        return target.restored(self.outputs(parts))

    def interval(self, parts: Parts, target: Numbers, coverage: float) -> Array:
        tail = (1 - coverage) / 2
        # A range always holds its estimate, however narrow it is asked to be.
        below, above = np.interp([tail, 1 - tail], self.ranks, self.misses)
        spread = np.exp(self.doubts(parts) @ self.exponents)[:, None]
        return target.restored(self.outputs(parts) + spread * [min(below, 0), max(above, 0)])
