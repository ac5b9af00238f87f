"""A `Linker` holds all that a fit of record linkage has learned, and the records themselves."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from farmetric._core.array_checks import are_indices, is_finite, require
from farmetric._core.arrays import Array
from farmetric.linkage.candidates import Candidates, candidates_per_record
from farmetric.linkage.comparison.columns import Cells, ComparedColumn
from farmetric.linkage.comparison.views import (
    WHOLE_RECORD,
    Comparer,
    EncodedRecords,
    Measure,
    View,
)
from farmetric.linkage.decisions import Decisions
from farmetric.linkage.explanation import column_effects
from farmetric.linkage.learning.context import Context
from farmetric.linkage.learning.distance import ViewDistance
from farmetric.linkage.learning.features import N_CONTEXT_FEATURES
from farmetric.linkage.learning.new_records import NewRecordScorer
from farmetric.linkage.records import Records, StoredRecords
from farmetric.linkage.validation import HeldOutScores
from farmetric.numerics.threads import SERIAL, ThreadPool
from farmetric.predictor.capabilities import HoldsData, InputColumns, Refusal
from farmetric.search.inverted import TokenIndex


@dataclass(frozen=True, eq=False)
class Linker(HoldsData):
    """A linker is the fitted state of a `FARMLinker`, as a model file holds it.

    Attributes
    ----------
    left : StoredRecords
    right : StoredRecords or None
        It is None for duplicates within the left table.
    columns : tuple of ComparedColumn
    importances : ndarray of shape (columns,)
    views : tuple of View
    distance : ViewDistance
    decisions : Decisions
    scorer : NewRecordScorer
    held_out : HeldOutScores or None
        It is None without labels.
    """

    left: StoredRecords
    right: StoredRecords | None
    columns: tuple[ComparedColumn, ...]
    importances: Array
    views: tuple[View, ...]
    distance: ViewDistance
    decisions: Decisions
    scorer: NewRecordScorer
    held_out: HeldOutScores | None

    refusal: ClassVar[Refusal] = Refusal(
        for_file="a linker, which only `farmetric link --model` can use.",
        for_estimator="A linker has its own methods, such as `match` and `explain`.",
    )

    @property
    def n_records(self) -> int:
        """Return the number of records in both tables."""
        return len(self.left) + len(self.right or ())

    @property
    def first_right_record(self) -> int:
        """Return the number of the first record that can be the second of a pair."""
        return 0 if self.right is None else len(self.left)

    @property
    def input_columns(self) -> InputColumns:
        """Describe the compared columns of the left table, which new records need."""
        kinds = {column.left: column.kind for column in self.columns if column.left is not None}
        return InputColumns(kinds, tuple(kinds), is_named=True)

    @cached_property
    def tables(self) -> tuple[Records, Records]:
        """Return the left and the right records, which within one table are the same."""
        left = self.left.restore()
        return left, left if self.right is None else self.right.restore()

    def explain(self, first: int, second: int) -> tuple[float, Array]:
        """Return the distance of two records by their numbers, and each column's effect on it."""
        cells, comparer, _ = self._encoded
        pair = np.array([first]), np.array([second])
        distances, effects = column_effects(comparer, self.distance, cells, *pair, SERIAL)
        return float(distances[0]), effects[:, 0]

    def score_new_records(self, cells: Cells, pool: ThreadPool) -> tuple[Array, Array, Array]:
        """Return pairs of a new record and one in the right table, and their probabilities."""
        _, comparer, stored = self._encoded
        encoded = comparer.encode(cells)
        count = candidates_per_record(is_within_table=self.right is None)
        candidates = Candidates.of_new_records(encoded.search_rows(), self._index, count, pool)
        right_rows = candidates.second - candidates.n_left
        records = right_rows + self.first_right_record
        values = comparer.compare(encoded, stored, candidates.first, records, pool)
        distances = self.distance.measure(values, pool)
        context = Context.of(candidates, distances, comparer.agreements(values))
        return candidates.first, right_rows, self.scorer.probabilities(context, values)

    def check(self) -> None:
        """Raise a ValueError unless the parts of a loaded linker fit together."""
        right = self.left if self.right is None else self.right
        self.left.check()
        right.check()
        require(
            all(column.left in (None, *self.left.rows.names) for column in self.columns)
            and all(column.right in (None, *right.rows.names) for column in self.columns)
            and is_finite(self.importances, len(self.columns)),
            "the columns",
        )
        n_views = len(self.views)
        require(
            all(WHOLE_RECORD <= view.column < len(self.columns) for view in self.views)
            and all(view.measure in set(Measure) for view in self.views)
            and is_finite(self.distance.weights, n_views)
            and is_finite(self.distance.neutral, n_views),
            "the views",
        )
        classifier = self.scorer.classifier
        n_features = N_CONTEXT_FEATURES + n_views
        require(
            is_finite(classifier.centres, n_features)
            and is_finite(classifier.coefficients, n_features)
            and (classifier.forest is None or classifier.forest.n_features == n_features),
            "the classifier's features",
        )
        self._check_decisions(len(right))

    def _check_decisions(self, n_right: int) -> None:
        decisions = self.decisions
        n_pairs = len(decisions.first)
        masks = (decisions.is_labelled, decisions.is_match)
        entities = decisions.entities
        require(
            are_indices(decisions.first, len(self.left), n_pairs)
            and are_indices(decisions.second - self.first_right_record, n_right, n_pairs)
            and is_finite(decisions.probabilities, n_pairs)
            and all(mask.dtype == bool and mask.shape == (n_pairs,) for mask in masks)
            and (entities is None) == (self.right is not None)
            and (entities is None or are_indices(entities, n_right, n_right)),
            "the matches",
        )

    @cached_property
    def _encoded(self) -> tuple[Cells, Comparer, EncodedRecords]:
        """Read and encode the stored records as the fit did."""
        left, right = self.tables
        cells = Cells.of_tables(left.frame, None if right is left else right.frame, self.columns)
        return cells, *Comparer.fit_and_encode(self.views, cells, SERIAL)

    @cached_property
    def _index(self) -> TokenIndex:
        _, _, stored = self._encoded
        return TokenIndex(stored.search_rows()[self.first_right_record :])
