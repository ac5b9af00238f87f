"""Fit a `Linker` to one table or two. The package's docstring lists the steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError, Message, Option
from farmetric._core.memory import require_memory
from farmetric.linkage.candidates import Candidates, candidates_per_record
from farmetric.linkage.comparison.columns import Cells, ComparedColumn
from farmetric.linkage.comparison.views import Comparer, View, choose_views
from farmetric.linkage.decisions import Decider, Decisions
from farmetric.linkage.explanation import column_effects, importances_from
from farmetric.linkage.labels import PairLabels
from farmetric.linkage.learning.distance import ViewDistance
from farmetric.linkage.learning.loop import PairLearner
from farmetric.linkage.learning.new_records import NewRecordScorer
from farmetric.linkage.model import Linker
from farmetric.linkage.records import Records, StoredRecords
from farmetric.linkage.validation import cross_validate
from farmetric.numerics.threads import ThreadPool

# A fit reports its progress so many times.
N_STEPS = 6


@dataclass(frozen=True, eq=False)
class LinkerFit:
    """This is a fit to be run. Without a ``right`` table, it finds duplicates in the ``left``."""

    left: Records
    right: Records | None
    columns: tuple[ComparedColumn, ...]
    labels: PairLabels
    decider: Decider
    seed: int
    # The importances are measured on so many matches, and on so many random pairs.
    n_importance_pairs: int = 300

    def run(self, pool: ThreadPool, advance: Callable[[str], None]) -> Linker:
        """Return the linker, and pass the name of each step to ``advance`` as it starts."""
        advance("reading the records")
        right_frame = None if self.right is None else self.right.frame
        cells = Cells.of_tables(self.left.frame, right_frame, self.columns)
        views = choose_views(cells, has_two_tables=self.right is not None)
        self._check_size(cells, len(views))
        comparer, learner, distance = self._compare_candidates(cells, views, pool, advance)
        candidates = learner.candidates
        estimate = learner.without_labels(distance)
        unlabelled_estimate = estimate

        def link(labels: PairLabels) -> Decisions:
            probabilities = learner.with_labels(unlabelled_estimate, labels).probabilities
            return self.decider.decide(candidates, probabilities, labels)

        rng = np.random.default_rng(self.seed)
        held_out = None
        if len(self.labels):
            advance("learning from the labels")
            held_out = cross_validate(link, candidates, self.labels, rng)
            estimate = learner.with_labels(estimate, self.labels)

        advance("matching")
        decisions = self.decider.decide(candidates, estimate.probabilities, self.labels)
        effects = [
            column_effects(comparer, estimate.distance, cells, first, second, pool)[1]
            for first, second in self._matches_and_random_pairs(
                candidates, estimate.probabilities, rng
            )
        ]
        left_names = [column.left for column in self.columns]
        right_names = [column.right for column in self.columns]
        return Linker(
            left=StoredRecords.of(self.left, left_names),
            right=None if self.right is None else StoredRecords.of(self.right, right_names),
            columns=self.columns,
            importances=importances_from(*effects),
            views=views,
            distance=estimate.distance,
            decisions=decisions,
            scorer=NewRecordScorer.fit(learner, estimate),
            held_out=held_out,
        )

    def _compare_candidates(
        self,
        cells: Cells,
        views: tuple[View, ...],
        pool: ThreadPool,
        advance: Callable[[str], None],
    ) -> tuple[Comparer, PairLearner, ViewDistance]:
        """Find and compare the candidates, and learn a first distance from them.

        Within one table, the matches under that distance lead to further candidates.
        """
        comparer, encoded = Comparer.fit_and_encode(views, cells, pool)
        advance("finding candidates")
        candidates = Candidates.search(encoded.search_rows(), len(self.left), pool)
        advance(f"comparing {len(candidates):,} pairs")
        values = comparer.compare(encoded, encoded, candidates.first, candidates.second, pool)

        advance("learning the distance")
        start = ViewDistance.starting(views, values)
        learner = PairLearner(
            candidates, values, comparer.agreements(values), start, self.seed, pool
        )
        estimate = learner.without_labels(start)
        distance = estimate.distance
        if not candidates.are_within_table:
            return comparer, learner, distance

        more = candidates.with_matches_of_matches(estimate.probabilities)
        is_new = candidates.find(more.first, more.second) < 0
        new_values = comparer.compare(
            encoded, encoded, more.first[is_new], more.second[is_new], pool
        )
        # These would raise the peak of memory while the values are copied.
        del encoded, estimate
        all_values = np.empty((len(more), len(views)), values.dtype)
        all_values[~is_new] = values
        all_values[is_new] = new_values
        agreements = comparer.agreements(all_values)
        learner = replace(learner, candidates=more, values=all_values, agreements=agreements)
        return comparer, learner, distance

    def _matches_and_random_pairs(
        self, candidates: Candidates, probabilities: Array, rng: np.random.Generator
    ) -> list[Array]:
        """Draw likely matches and random pairs, as two arrays of the shape (2, pairs)."""
        size = self.n_importance_pairs
        first_right = len(self.left) if self.right else 0
        first = rng.integers(len(self.left), size=size)
        random_pairs = np.stack([first, rng.integers(first_right, candidates.n_records, size)])
        if len(candidates) == 0:
            return [random_pairs, random_pairs]
        chances = probabilities.astype(np.float64) + 1e-30
        matches = rng.choice(len(candidates), size, p=chances / chances.sum())
        return [candidates.ends[:, matches], random_pairs]

    def _check_size(
        self,
        cells: Cells,
        n_views: int,
        *,
        bytes_per_pair: int = 150,
        bytes_per_character: int = 40,
    ) -> None:
        """Refuse records that are all empty, or too many for the memory."""
        n_characters = pc.sum(pc.utf8_length(cells.whole_records)).as_py()
        if not n_characters:
            raise InputError("Every compared cell is empty, so there is nothing to link by.")
        n_records = self.labels.n_records
        n_pairs = n_records * candidates_per_record(is_within_table=self.right is None)
        require_memory(
            n_pairs * (2 * n_views + bytes_per_pair) + n_characters * bytes_per_character,
            f"Linking {n_records:,} records",
            Message("Link a part at a time, or leave out columns with ", Option("drop")),
        )
