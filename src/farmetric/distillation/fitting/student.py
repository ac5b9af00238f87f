"""Teach boosted trees a full model's answers: for a compact model, or for its quick reasons."""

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
from farmetric.distillation.fitting.mixtures import Teacher
from farmetric.distillation.fitting.period import Period
from farmetric.distillation.student import Student
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.numerics.trees.boosting import TreeShape, distil_trees, why_lightgbm_is_unavailable
from farmetric.numerics.trees.forest import MAX_SHAPLEY_DEPTH, Forest
from farmetric.predictor.model import Model

MOST_COLUMNS, MOST_CLASSES = 2000, 100
# Stored rows that are mixed, and the cells of all the mixtures, which bound a wide table's time.
_PARENTS, _MIXED_CELLS = 30_000, 12_000_000
# The trees stop once twenty more lower their error by less than this share of what is at stake.
_TOLERANCE = 5e-4
# Of several classes, a forest sees every row that gives its class this probability, and a sample
# of the others that is as large as so many classes.
_LIKELY, _UNLIKELY = 0.02, 4
_LEAVES_OF_ALL_CLASSES = 120
_FEWEST_LEAVES = 12


def can_distil(model: Model) -> bool:
    is_small = (
        len(model.columns.encoding.names) <= MOST_COLUMNS and model.target.n_outputs <= MOST_CLASSES
    )
    return is_small and not why_lightgbm_is_unavailable()


def parents(model: Model, rng: np.random.Generator) -> Array:
    """Stored rows to mix, shuffled. A model past the limits is refused."""
    if why := why_lightgbm_is_unavailable():
        raise ImportError(f"This takes boosted trees, but {why}.")
    for count, most, what in (
        (len(model.columns.encoding.names), MOST_COLUMNS, "kept columns"),
        (model.target.n_outputs, MOST_CLASSES, "classes"),
    ):
        if count > most:
            raise InputError(
                f"The model has {count:,} {what}, and trees can follow one of at most {most:,}."
            )
    return rng.permutation(np.flatnonzero(model.target.weights))[:_PARENTS]


def n_mixtures(teacher: Teacher, multiple: float = 1) -> int:
    model = teacher.model
    return min(
        int(multiple * teacher.effort.mixtures), _MIXED_CELLS // len(model.columns.encoding.names)
    )


@dataclass(frozen=True, eq=False)
class TransferSet:
    """The ``numbers`` of some rows, as the teacher holds them, and its ``answers`` a forest each.

    ``levels`` and ``signs`` go by a column's place: its levels' new numbers, and its direction.
    """

    teacher: Teacher
    encoding: Encoding
    levels: dict[int, Array]
    numbers: Array
    answers: Array
    signs: Mapping[int, int]
    # With this, the trees tell no two rows after its end apart by their time.
    period: Period | None = None

    @classmethod
    def of(
        cls, teacher: Teacher, numbers: Array, answers: Array, fewest: int, signs: Mapping[int, int]
    ) -> "TransferSet":
        outputs = answers[:, -teacher.model.target.n_outputs :]
        return cls(teacher, *student_encoding(teacher, fewest), numbers, outputs, signs)

    @cached_property
    def features(self) -> list[Feature]:
        special = dict(self.teacher.model.columns.schema.special)
        features = fit_features(
            self.encoding, special, *self._read(self.numbers), self.answers, self.signs
        )
        if self.period is not None:
            features = [_ending_with(self.period, feature) for feature in features]
        return [feature for feature in features if feature.column not in self.teacher.masked]

    def bins(self, numbers: Array) -> Array:
        return bins_of(self.features, *self._read(numbers))

    def forests(
        self,
        link: str,
        stake: float,
        rounds: int,
        is_training: Array,
        earlier: Sequence[Forest] = (),
    ) -> tuple[Forest, ...]:
        """From the rows in the mask ``is_training``, and on top of any ``earlier`` ones.

        ``stake`` is the loss, over all the outputs, that the trees' error is small beside.
        """
        bins, count = self._bins, self.answers.shape[1]
        draws = np.random.default_rng(len(earlier)).random(len(bins))
        signs = [self.signs.get(x.column, 0) * (x.form == "value") for x in self.features]
        shape = _class_tree_shape(count) if link == "logit" else TreeShape(MAX_SHAPLEY_DEPTH)

        def grow(output: int) -> Forest:
            answers, tolerance = self.answers[:, output], _TOLERANCE * stake / count
            shares = (
                np.clip(answers / _LIKELY, _UNLIKELY / count, 1)
                if count > 2
                else np.ones(len(bins))
            )
            rows = np.flatnonzero(is_training & (draws < shares))
            sample, start = (bins[rows], answers[rows], 1 / shares[rows]), earlier[output:][:1]
            return grown(link, rounds, sample, tolerance, shape, signs, *start)

        return tuple(self.teacher.pool.map(grow, range(count)))

    @cached_property
    def _bins(self) -> Array:
        return self.bins(self.numbers)

    def _read(self, numbers: Array) -> tuple[Array, Coordinates]:
        """As the student reads them."""
        numbers = np.array(numbers, order="F")
        for place, new in self.levels.items():
            own = numbers[:, place]
            own[~np.isnan(own)] = new[own[~np.isnan(own)].astype(np.intp)]
        stored = self._coordinates.items()
        return numbers, {at: rows[numbers[:, at].astype(np.intp)] for at, rows in stored}

    @cached_property
    def _coordinates(self) -> Coordinates:
        return coordinates_of(self.teacher.cells, self.encoding)


def _ending_with(period: Period, feature: Feature) -> Feature:
    """Give all later times one bin, so that the trees learn their seasons from the phases."""
    if feature.column != period.column or feature.form != "value":
        return feature
    # Just past the end, where no rounded time falls.
    last_edge = period.end + 1e-9 * period.length
    return replace(feature, edges=np.append(feature.edges[feature.edges < period.end], last_edge))


def _class_tree_shape(n_classes: int) -> TreeShape:
    """Share a number of leaves among the classes, since SQL takes time to plan each of them.

    With ten classes, trees of 12 leaves at twice the rate had a quarter of the splits of those
    with 63, and followed the full model about as closely.
    """
    usual = TreeShape(MAX_SHAPLEY_DEPTH)
    n_leaves = max(_LEAVES_OF_ALL_CLASSES // n_classes, _FEWEST_LEAVES)
    gain = min((usual.n_leaves / n_leaves) ** 0.5, 2)
    return TreeShape(MAX_SHAPLEY_DEPTH, n_leaves, gain * usual.learning_rate)


def grown(
    link: str,
    rounds: int,
    sample: tuple[Array, Array, Array],
    tolerance: float,
    shape: TreeShape,
    signs: list[int],
    start: Forest | None = None,
) -> Forest:
    """Every twentieth row says when to stop. New trees are added to those of the ``start``."""
    bins, answers, weights = sample
    # LightGBM's limits on a gain are absolute, and it holds its targets in float32.
    centre, unit = (answers.mean(), answers.std() or 1.0) if link == "identity" else (0.0, 1.0)
    sums = None if start is None else (start.predict(bins, SERIAL)[:, 0] - centre) / unit
    sample, stops = (bins, (answers - centre) / unit, weights), np.arange(len(bins)) % 20 == 0
    arrays = distil_trees(link, rounds, sample, sums, stops, tolerance / unit**2, shape, signs)
    forest = Forest(bins.shape[1], 1, **arrays)
    forest = replace(forest, values=forest.values * unit)
    return forest.shifted(centre) if start is None else Forest.sum([start, forest])


def explainer(model: Model, background: Array, pool: ThreadPool, effort: Effort) -> Student:
    """Trees in the answer's own unit, taught on the mixtures that its Shapley values ask about."""
    rng = np.random.default_rng(0)
    teacher = Teacher.of(model, np.append(background, parents(model, rng)), pool, effort)
    count, places = n_mixtures(teacher), np.arange(len(teacher.rows))
    rows, near = rng.choice(places, count), teacher.neighbours(places)
    # New rows lie between the stored ones, and to their other side too.
    first, second = near[rows, rng.integers(near.shape[1], size=(2, count))]
    first[::3] = rng.choice(places, len(first[::3]))
    between = teacher.pushed(teacher.mixed(rows, first, rng), rows, second, rng)
    teacher.unsettled(between, rng)
    others = teacher.numbers[rng.integers(len(background), size=count)]
    numbers = np.where(rng.random(others.shape) < rng.random((count, 1)), others, between)
    transfer = TransferSet.of(teacher, numbers, teacher.answers(numbers), 1, {})
    # A contribution is a small part of the answers' spread, and should be right by itself.
    stake, rounds = transfer.answers.var(axis=0).sum() / 5, teacher.effort.student_rounds
    forests = transfer.forests("identity", stake, rounds, np.ones(count, bool))
    limits = np.array([transfer.answers.min(), transfer.answers.max()])
    bins = transfer.bins(teacher.numbers[: len(background)])
    return Student(transfer.encoding, tuple(transfer.features), forests, limits, bins)
