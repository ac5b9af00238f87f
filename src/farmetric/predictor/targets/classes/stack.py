"""The stack for classes is a softmax of the parts' weighted log probabilities."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from farmetric._core.array_checks import is_finite, require
from farmetric._core.arrays import Array, Floats
from farmetric.numerics.links import softmax
from farmetric.predictor.parts.base import NEIGHBOURS, PartOutputs
from farmetric.predictor.query import Query
from farmetric.predictor.stack import Stack
from farmetric.predictor.targets import Classes


@dataclass(frozen=True, eq=False)
class ClassStack(Stack):
    """This turns the weighted sum of the parts' terms into the classes' probabilities.

    Both arrays hold the classes of the fit, in their order of appearance in the training rows.

    Attributes
    ----------
    biases : ndarray of shape (n_classes,)
        They are added to the scores before the softmax.
    class_weights : ndarray of shape (n_classes,)
        They multiply the probabilities, which are then normalised again.
    probability_floor : float
        About this much is added to every probability, so that a log loss is always finite.
    added_class_neighbours, added_class_temperature : int, float
        A class that was added after the fit may have only a few rows, which a kernel tuned to the
        old classes would drown. So its probability is its share of a sharp vote of this many
        neighbours: a softmax at this temperature, on a scale where they are about 1 apart.
    """

    probability_floor: ClassVar[float] = 1e-12
    added_class_neighbours: ClassVar[int] = 16
    added_class_temperature: ClassVar[float] = 0.1

    biases: Floats
    class_weights: Floats

    def weighted(self, target: Classes) -> "Stack":
        """Return the stack with the target's class weights."""
        weights = target.in_appearance_order(target.class_weights[None])[0]
        return replace(self, class_weights=weights[: len(self.biases)])

    def predict(self, part_outputs: PartOutputs, target: Classes, query: Query | None) -> Array:
        """Return the probabilities of the sorted classes, of shape (n_rows, n_classes)."""
        n_fitted = len(self.biases)
        scores = self.scores(part_outputs)
        scores[:, :n_fitted] += self.biases
        for output in part_outputs.values():
            for variances in output.drifts:
                # This approximates the mean probability under normal noise in the scores (MacKay).
                scores /= np.sqrt(1 + np.pi * variances / 8)[:, None]
        probabilities = softmax(scores)
        if scores.shape[1] < len(target.labels):
            assert query is not None
            probabilities = self._with_added_classes(probabilities, target, query)
        probabilities[:, :n_fitted] *= self.class_weights
        # The floor is higher for a class that appeared earlier, so labels never decide a tie.
        floors = self.probability_floor * (
            2 - target.appearance_ranks / len(target.appearance_ranks)
        )
        probabilities = probabilities[:, target.appearance_ranks] + floors
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def _with_added_classes(self, probabilities: Array, target: Classes, query: Query) -> Array:
        """Append the added classes' probabilities, and scale the others to what those leave."""
        n_neighbours = self.added_class_neighbours
        squared_distances = query.nearest_distances(n_neighbours) ** 2
        votes = softmax(-squared_distances / self.added_class_temperature)
        vote_shares = target.average(query.neighbours[:, :n_neighbours], votes)
        added = vote_shares[:, probabilities.shape[1] :]
        remainder = np.maximum(1 - added.sum(axis=1, keepdims=True), 0)
        return np.hstack([probabilities * remainder, added])

    def check(self, part_outputs: PartOutputs, target: Classes) -> None:
        super().check(part_outputs, target)
        n_classes = len(self.biases)
        require(
            isinstance(target, Classes)
            and n_classes in (0, part_outputs[NEIGHBOURS].terms.shape[1])
            and is_finite(self.biases, n_classes)
            and is_finite(self.class_weights, n_classes)
            and (self.class_weights >= 0).all(),
            "the weights of the stack",
        )
