"""Grow trees on a full model's predictions, for a compact model or for fast explanations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.errors import InputError
from farmetric.data.tables import Encoding
from farmetric.distillation.features import Coordinates, Feature, bins_of, coordinates_of
from farmetric.distillation.fitting.features import fit_features, student_encoding
from farmetric.distillation.fitting.mixtures import Mixer
from farmetric.distillation.fitting.period import Period
from farmetric.distillation.fitting.teacher import Teacher
from farmetric.distillation.student import Student
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.numerics.trees.boosting import TreeShape, distil_trees, why_lightgbm_is_unavailable
from farmetric.numerics.trees.forest import MAX_SHAPLEY_DEPTH, Forest
from farmetric.predictor.model import Model

# A model with more kept columns or classes than these is not distilled.
_MAX_COLUMNS = 2000
_MAX_CLASSES = 100


def can_distil(model: Model) -> bool:
    """Tell whether LightGBM is available, and the model is small enough for trees to follow."""
    return _why_too_large(model) is None and not why_lightgbm_is_unavailable()


def check_can_distil(model: Model) -> None:
    """Raise an error that gives the reason if `can_distil` does not hold."""
    if reason := why_lightgbm_is_unavailable():
        raise ImportError(f"This needs boosted trees, but {reason}.")
    if reason := _why_too_large(model):
        raise InputError(reason)


def _why_too_large(model: Model) -> str | None:
    for count, limit, what in (
        (len(model.columns.encoding.names), _MAX_COLUMNS, "kept columns"),
        (model.target.n_outputs, _MAX_CLASSES, "classes"),
    ):
        if count > limit:
            return f"The model has {count:,} {what}, and surrogate trees support at most {limit:,}."
    return None


def draw_parents(model: Model, rng: np.random.Generator, *, max_rows: int = 30_000) -> Array:
    """Draw the stored rows that are to be mixed, in random order."""
    return rng.permutation(np.flatnonzero(model.target.weights))[:max_rows]


@dataclass(frozen=True, eq=False)
class TransferSet:
    """A transfer set holds the rows that a student learns from, with the teacher's predictions.

    Attributes
    ----------
    teacher : Teacher
    encoding : Encoding
        The student's encoding.
    level_maps : dict
        For each column of categories, the student's index of each of the teacher's levels.
    numbers : ndarray of shape (n_rows, n_kept_columns)
        The rows, in the form of `Teacher.numbers`.
    outputs : ndarray of shape (n_rows, n_forests)
        What each forest should predict.
    monotone : dict
        For each monotone column, 1 if the output rises with it, or -1 if it falls.
    period : Period or None
        If given, all times after its end share one bin.
    tolerance : float
        Boosting stops once twenty more trees gain less than this share of the reference loss.
    likely_probability, n_unlikely_classes : float, int
        Of many classes, a forest sees every row that gives its class at least this probability,
        and a sample of the others that is as large as this many average classes.
    """

    teacher: Teacher
    encoding: Encoding
    level_maps: dict[int, Array]
    numbers: Array
    outputs: Array
    monotone: Mapping[int, int]
    period: Period | None = None
    tolerance: float = 5e-4
    likely_probability: float = 0.02
    n_unlikely_classes: int = 4

    @classmethod
    def of(
        cls,
        teacher: Teacher,
        numbers: Array,
        predictions: Array,
        min_level_rows: int,
        monotone: Mapping[int, int],
        period: Period | None = None,
    ) -> "TransferSet":
        """Pair rows with their predictions. A level of fewer parents than asked becomes unseen."""
        encoding, level_maps = student_encoding(teacher, min_level_rows)
        # Of two classes, only the second has a forest.
        outputs = predictions[:, -teacher.model.target.n_outputs :]
        return cls(teacher, encoding, level_maps, numbers, outputs, monotone, period)

    @cached_property
    def features(self) -> list[Feature]:
        """Return the student's features. A masked column has none."""
        special_values = dict(self.teacher.model.columns.schema.special)
        numbers, coordinates = self._as_student_reads(self.numbers)
        features = fit_features(
            self.encoding, special_values, numbers, coordinates, self.outputs, self.monotone
        )
        if self.period is not None:
            features = [_with_one_later_bin(feature, self.period) for feature in features]
        return [feature for feature in features if feature.column not in self.teacher.masked]

    def bins(self, numbers: Array) -> Array:
        """Return the binned features of any rows in the form of `Teacher.numbers`."""
        return bins_of(self.features, *self._as_student_reads(numbers))

    def grow_forests(
        self,
        link: str,
        reference_loss: float,
        rounds: int,
        is_training: Array,
        earlier: Sequence[Forest] = (),
    ) -> tuple[Forest, ...]:
        """Grow a forest for each output, on the rows in the mask ``is_training``.

        ``reference_loss`` is a loss over all outputs, beside which the trees' error should be
        small. If ``earlier`` forests are given, each is continued by up to ``rounds`` trees.
        """
        bins = self._all_bins
        n_outputs = self.outputs.shape[1]
        draws = np.random.default_rng(len(earlier)).random(len(bins))
        tolerance = self.tolerance * reference_loss / n_outputs
        shape = _class_tree_shape(n_outputs) if link == "logit" else TreeShape(MAX_SHAPLEY_DEPTH)
        signs = [
            self.monotone.get(feature.column, 0) if feature.form == "value" else 0
            for feature in self.features
        ]

        def grow(output: int) -> Forest:
            rates = self._sampling_rates(output)
            rows = np.flatnonzero(is_training & (draws < rates))
            sample = (bins[rows], self.outputs[rows, output], 1 / rates[rows])
            start = earlier[output] if earlier else None
            return grow_forest(link, rounds, sample, tolerance, shape, signs, start)

        return tuple(self.teacher.pool.map(grow, range(n_outputs)))

    def _sampling_rates(self, output: int) -> Array:
        """Return the probability with which each row is shown to one output's forest."""
        n_rows, n_outputs = self.outputs.shape
        if n_outputs <= 2:
            return np.ones(n_rows)
        rates = self.outputs[:, output] / self.likely_probability
        return np.asarray(np.clip(rates, self.n_unlikely_classes / n_outputs, 1))

    @cached_property
    def _all_bins(self) -> Array:
        return self.bins(self.numbers)

    def _as_student_reads(self, numbers: Array) -> tuple[Array, Coordinates]:
        """Return the rows with the student's levels, and the embeddings of their texts."""
        numbers = np.array(numbers, order="F")
        for column, level_map in self.level_maps.items():
            is_present = ~np.isnan(numbers[:, column])
            numbers[is_present, column] = level_map[numbers[is_present, column].astype(np.intp)]
        coordinates = {
            column: embeddings[numbers[:, column].astype(np.intp)]
            for column, embeddings in self._parent_coordinates.items()
        }
        return numbers, coordinates

    @cached_property
    def _parent_coordinates(self) -> Coordinates:
        return coordinates_of(self.teacher.cells, self.encoding)


def _with_one_later_bin(feature: Feature, period: Period) -> Feature:
    """Give all later times one bin, so that the trees learn their seasons from the phases."""
    if feature.column != period.column or feature.form != "value":
        return feature
    # The last edge lies just past the end, where no rounded time falls.
    last_edge = period.end + 1e-9 * period.length
    return replace(feature, edges=np.append(feature.edges[feature.edges < period.end], last_edge))


def _class_tree_shape(
    n_classes: int, *, total_leaves: int = 120, min_leaves: int = 12
) -> TreeShape:
    """Divide the leaves of one round among the classes, since SQL takes time to plan each leaf.

    Smaller trees get up to twice the learning rate, and then follow the model about as closely.
    """
    default = TreeShape(MAX_SHAPLEY_DEPTH)
    n_leaves = max(total_leaves // n_classes, min_leaves)
    rate_factor = min((default.n_leaves / n_leaves) ** 0.5, 2)
    return TreeShape(MAX_SHAPLEY_DEPTH, n_leaves, rate_factor * default.learning_rate)


def grow_forest(
    link: str,
    rounds: int,
    sample: tuple[Array, Array, Array],
    tolerance: float,
    shape: TreeShape,
    signs: list[int],
    start: Forest | None = None,
) -> Forest:
    """Grow one forest with `distil_trees`, which explains the arguments.

    Every twentieth row is held out for early stopping. New trees are added to those of ``start``.
    """
    bins, outputs, weights = sample
    centre = 0.0
    scale = 1.0
    if link == "identity":
        # LightGBM's limits on a gain are absolute, and it holds its targets in float32.
        centre = outputs.mean()
        scale = outputs.std() or 1.0
    initial_scores = None
    if start is not None:
        initial_scores = (start.predict(bins, SERIAL)[:, 0] - centre) / scale

    standardised = (bins, (outputs - centre) / scale, weights)
    is_held_out = np.arange(len(bins)) % 20 == 0
    arrays = distil_trees(
        link, rounds, standardised, initial_scores, is_held_out, tolerance / scale**2, shape, signs
    )
    forest = Forest(bins.shape[1], 1, **arrays)
    forest = replace(forest, values=forest.values * scale)
    if start is None:
        return forest.shifted(centre)
    return Forest.sum([start, forest])


def fit_explainer(model: Model, background: Array, pool: ThreadPool, effort: Effort) -> Student:
    """Fit a student whose exact Shapley values approximate the model's.

    ``background`` has the positions of stored rows. The trees' sums are in the unit of the
    predictions, also for classes, so their Shapley values need no rescaling.
    """
    check_can_distil(model)
    rng = np.random.default_rng(0)
    teacher = Teacher.of(model, np.append(background, draw_parents(model, rng)), pool, effort)
    numbers = Mixer(teacher, rng).for_explanations(len(background))
    predictions = teacher.predict(numbers)
    transfer = TransferSet.of(teacher, numbers, predictions, min_level_rows=1, monotone={})

    # One contribution is a small part of the predictions' variance, and should be right by itself.
    reference_loss = transfer.outputs.var(axis=0).sum() / 5
    every_row = np.ones(len(numbers), bool)
    forests = transfer.grow_forests("identity", reference_loss, effort.student_rounds, every_row)
    return Student(
        encoding=transfer.encoding,
        features=tuple(transfer.features),
        forests=forests,
        limits=np.array([transfer.outputs.min(), transfer.outputs.max()]),
        background=transfer.bins(teacher.numbers[: len(background)]),
    )
