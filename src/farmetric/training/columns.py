"""Which columns stay. This is decided once, before the fits."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import false_discovery_control

from farmetric.arrays import Array, Rows
from farmetric.model.effects import Effects
from farmetric.model.targets import Target
from farmetric.tables.matrix import sample_rows
from farmetric.training.association import chances_alone, chances_beside, chances_nearby
from farmetric.training.basis import Basis, fit_basis
from farmetric.training.effects import fit_effects, unexplained
from farmetric.training.metrics import block_metric
from farmetric.training.study import Study

FALSE_DISCOVERIES = 0.05
# A column with no effect of its own stays if its weight in a metric is so many times that of the
# best shuffled column. In simulations useless columns seldom passed 2, and pairs had 3 or more.
_MARGIN = 2.0
_FEWEST_SHUFFLED, _MOST_SHUFFLED = 20, 200
# Or if it sways near rows. That test is only a second chance, so it adds little to the error rate.
_NEARBY_CHANCE, _MOST_NEARBY_ROWS = 0.01, 8000
# A useless embedding costs hundreds of inputs, so it needs more evidence than a column.
_EMBEDDING_CHANCE = 0.01


@dataclass(frozen=True, eq=False)
class Verdict:
    """For each usable column: whether it passed, and a merit that ranks it among the others."""

    passed: Array
    # Those that passed only on their second chance.
    rescued: Array
    merits: Array


@dataclass(frozen=True, eq=False)
class Screen:
    """All the usable columns of some rows, ready to be tested."""

    basis: Basis
    inputs: Rows
    # For each input, the position of its column among the usable ones.
    columns: Array
    target: Target
    # The columns of each text or embedding, which pass or fail together.
    embeddings: list[Array]

    @classmethod
    def of(cls, study: Study) -> "Screen":
        rows = study.metric_rows(np.arange(len(study.rows)))
        table, target = study.sample.take(rows), study.taught.take(rows)
        basis = fit_basis(table, study.plain, target.n_outputs)
        columns = study.plain.sources.searchsorted(study.plain.groups)
        embeddings = [np.unique(columns[inputs]) for inputs in study.plain.embeddings]
        return cls(basis, study.plain.transform(table, quiet=True), columns, target, embeddings)

    def verdict(
        self, rows: Array, seed: int, hopeful: Array | None = None, rematches: int = 0
    ) -> Verdict:
        """A column passes by its effect, or gets a second chance if it matters only with others.

        That is most of the work, and with a mask of ``hopeful`` columns only those get it. The
        weights in a metric are noisy, so a column that beats every shuffled one, but not by the
        margin, can be given ``rematches``.
        """
        basis, target = self.basis, self.target.take(rows)
        fitted = fit_effects(basis, self.target, rows, target.links[0])
        alone = chances_alone(basis, rows, target.outputs)
        beside = chances_beside(basis, rows, target.outputs, fitted)
        # Simes's rule makes one p-value of the two.
        chances = np.minimum(2 * np.minimum(alone, beside), np.maximum(alone, beside))
        passed, ordinary = np.zeros(len(chances), bool), np.ones(len(chances), bool)
        for columns in self.embeddings:
            ordinary[columns] = False
            passed[columns] = false_discovery_control(chances[columns]).min() <= _EMBEDDING_CHANCE
        if ordinary.any():
            # Only useless columns can be false discoveries, and about half of those have a p-value
            # above a half (Storey's estimate). Where they are few, the others need less evidence.
            own = chances[ordinary]
            useless = min(1, 2 * (1 + np.sum(own > 0.5)) / len(own))
            passed[ordinary] = useless * false_discovery_control(own) <= FALSE_DISCOVERIES
        doubted = ordinary & ~passed & (True if hopeful is None else hopeful)
        rescued = np.zeros_like(passed)
        if doubted.any():
            rescued[(ordinary & passed) | doubted] = self._second_chance(
                rows, ordinary, passed, doubted, fitted.effects, seed, rematches
            )
        # Those that passed come first.
        return Verdict(
            passed | rescued, rescued, 1000 * (passed | rescued) - np.log(chances + 1e-300)
        )

    def _second_chance(
        self,
        rows: Array,
        ordinary: Array,
        passed: Array,
        doubted: Array,
        effects: Effects,
        seed: int,
        rematches: int,
    ) -> Array:
        """Which doubted columns matter, as a mask of the ordinary ones that are in the contest."""
        tried, n_failed = (ordinary & passed) | doubted, np.count_nonzero(ordinary & ~passed)
        inputs, target, design = self.inputs[rows], self.target.take(rows), self.basis.design[rows]
        inputs, doubted = inputs[:, tried[self.columns]], doubted[tried]
        columns = np.unique(self.columns[tried[self.columns]], return_inverse=True)[1]
        left, rng = unexplained(effects.ordinary(), design, target), np.random.default_rng(seed)
        leads, stretches = _leads(inputs, columns, target, left, doubted, rng)
        for _ in range(rematches):
            if (close := doubted & (leads > 1) & (leads <= _MARGIN)).any():
                again = _leads(inputs, columns, target, left, doubted, rng)[0]
                leads = np.where(close, np.maximum(leads, again), leads)
        waiting = doubted & (leads <= _MARGIN)
        if 0 < waiting.sum() <= _MOST_SHUFFLED and not waiting.all():
            some, known = sample_rows(len(rows), _MOST_NEARBY_ROWS), ~waiting[columns]
            points = inputs[some][:, known] * np.sqrt(stretches[known])
            points = points.toarray() if sparse.issparse(points) else points
            residuals = target.outputs[some] - effects.mean(effects.scores(design[some]))
            tested = np.unique(columns[~known], return_inverse=True)[1]
            nearby = chances_nearby(points, residuals, inputs[some][:, ~known], tested)
            waiting[waiting] = nearby * n_failed > _NEARBY_CHANCE
        return np.asarray(doubted & ~waiting)


def _leads(
    inputs: Rows,
    columns: Array,
    target: Target,
    left: float,
    doubted: Array,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Each column's weight in a metric, over that of the best shuffled copy of a doubted column.

    With that metric's diagonal, by input.
    """
    count = np.clip(doubted.sum(), _FEWEST_SHUFFLED, _MOST_SHUFFLED)
    copied = np.resize(rng.permutation(np.flatnonzero(doubted)), count)
    copies = [
        inputs[:, columns == column][rng.permutation(len(target.values))] for column in copied
    ]
    stack = (
        sparse.hstack([inputs, *copies], "csr")
        if sparse.issparse(inputs)
        else np.hstack([inputs, *copies])
    )
    groups = np.append(
        columns, len(doubted) + np.repeat(range(count), [c.shape[1] for c in copies])
    )
    embedding, _ = block_metric(stack, groups, target, left, int(rng.integers(2**31)), rank=0)
    variances = np.asarray((stack * stack).mean(axis=0) - stack.mean(axis=0) ** 2).clip(0)
    spreads = np.sqrt(np.bincount(groups, embedding.stretches * variances))
    leads = spreads[: len(doubted)] / (spreads[len(doubted) :].max() + 1e-12)
    return leads, embedding.stretches[: len(columns)]
