"""Find the columns that may hold a row's time or subject, where the caller has named neither.

A subject's column is recognised by its *contrast*: rows of neighbouring values differ much more in
their target than rows of the same value. That is not so for a quantity with a smooth effect.

Each shift is calibrated on its own held-out rows, so a needless choice costs only time. Rows that
no chosen column sets apart are still judged by their distance from the stored ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array
from farmetric.data.tables.cells import read_numbers
from farmetric.data.tables.identifiers import has_id_name, has_time_name
from farmetric.data.tables.subjects import subject_columns
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.cross_validation import Validation
from farmetric.predictor.fitting.rows.time_order import FORWARD_FOLDS
from farmetric.predictor.fitting.rows.training_set import TrainingSet
from farmetric.search.duplicates import first_occurrences

_MAX_DAY_OF_MONTH = 31


@dataclass(frozen=True)
class ShiftColumns:
    """This holds the positions, among a row's encoded values, of its time and its subjects."""

    time: int | None
    subjects: list[int]


class _TimeRank(NamedTuple):
    """Candidates for the time are compared by these fields in order, and the greatest wins."""

    is_date: bool
    has_time_name: bool
    is_sorted: bool
    median: float


@dataclass(frozen=True, eq=False)
class ShiftColumnFinder:
    """This chooses the `ShiftColumns` among the kept columns.

    Attributes
    ----------
    training_set : TrainingSet
    validation : Validation
    pool : ThreadPool
    max_subjects : int
        The most columns of subjects.
    min_levels : int
        A category needs this many levels before some of them can be held out.
    min_distinct_numbers : int
        A number needs this many distinct values. Between fewer, a steep effect looks like an id's.
    max_subject_share : float
        A value that fills this share of the column, such as 0 for "none", is no subject's.
    min_recurring_share : float
        The share of the rows whose value must recur. Where fewer held-out rows have a value that
        training saw, the usual folds already cover unseen values.
    min_contrast : float
        The contrast from which a column may identify subjects.
    min_crossed_contrast : float
        The contrast that a second column of subjects needs, unless it holds ids.
    min_unnamed_times : int
        A sorted number that is not named for a time needs this many distinct values to be one.
    min_lift : int
        Failing a contrast, a row must share its value with its nearest neighbour this many times as
        often as with a random row.
    n_probes, contrast_rows : int
        The most rows on which that lift is measured, and on which a contrast is.
    max_numeric_columns : int
        The most columns that are tried as a numeric subject, or as the time.
    """

    training_set: TrainingSet
    validation: Validation
    pool: ThreadPool
    max_subjects: int = 2
    min_levels: int = 8
    min_distinct_numbers: int = 20
    max_subject_share: float = 0.25
    min_recurring_share: float = 0.25
    min_contrast: float = 1.25
    min_crossed_contrast: float = 1.5
    min_unnamed_times: int = 60
    min_lift: int = 30
    n_probes: int = 300
    contrast_rows: int = 20_000
    max_numeric_columns: int = 300

    def find(self) -> ShiftColumns:
        """Choose the columns. If the caller gave the time, only its own column can hold it."""
        examples = self.validation.examples
        if sparse.issparse(examples.rows.values):
            return ShiftColumns(None, [])
        contrasts = self._measure_contrasts()
        time = examples.time_position
        if self.training_set.dependence.times is None:
            time = self._guess_time(contrasts)
        others = {position: value for position, value in contrasts.items() if position != time}
        return ShiftColumns(time, self._choose_subjects(others))

    def _choose_subjects(self, contrasts: dict[int, float]) -> list[int]:
        """Return the best column of subjects, and then those that are crossed with it."""
        examples = self.validation.examples
        values = examples.rows.values
        sources = examples.value_encoding.groups
        positions = sorted(contrasts, key=lambda position: -contrasts[position])
        ids = [
            position
            for position in positions
            if holds_ids(self.training_set, sources[position])
            or _is_contiguous(values[:, position])
        ]
        strong = [position for position in positions if contrasts[position] >= self.min_contrast]
        strong_ids = [position for position in ids if position in strong]
        # A measurement can do an id's job, if a subject's rows or a row's copies all share it.
        subjects = strong_ids[:1] or strong[:1] or self._shared_with_neighbours(positions)

        # Users and items are crossed, while a patient's height is nested in the patient's id.
        very_strong = [
            position for position in strong if contrasts[position] >= self.min_crossed_contrast
        ]
        for candidate in [*ids, *very_strong]:
            # Only another id can make an id redundant.
            rivals = [subject for subject in subjects if subject in ids or candidate not in ids]
            if not any(_determines(values[:, rival], values[:, candidate]) for rival in rivals):
                subjects.append(candidate)
        return subjects[: self.max_subjects]

    def _guess_time(self, contrasts: dict[int, float]) -> int | None:
        """Return the position of a date, or else of a number that is named for a time or is sorted.

        Of several, it is the latest: the date of a sale, and not that of the buyer's birth.
        """
        value_encoding = self.validation.examples.value_encoding
        ranks = {}
        for source in value_encoding.sources[: self.max_numeric_columns].tolist():
            position = int(value_encoding.groups.searchsorted(source))
            is_ordered = self.training_set.schema.kinds[source] in ("number", "date")
            if is_ordered and value_encoding.rising[position]:
                rank = self._rank_as_time(source, contrasts.get(position, 0))
                if rank is not None:
                    ranks[position] = rank
        return max(ranks, key=lambda position: ranks[position], default=None)

    def _rank_as_time(self, source: int, contrast: float) -> _TimeRank | None:
        """Rank a column of numbers or dates as the time, or return None if it cannot be that."""
        table = self.training_set.example_table
        kind = self.training_set.schema.kinds[source]
        values = read_numbers(table.column(source), kind)[0]
        values = values[~np.isnan(values)]
        n_distinct = len(np.unique(values))
        if n_distinct < FORWARD_FOLDS:
            return None
        if kind == "date":
            return _TimeRank(True, True, True, np.median(values))

        steps = np.diff(values)
        is_monotonic = bool((steps >= 0).all() or (steps <= 0).all())
        # An hour, a month or a day of the month comes round again, unless the table ends first.
        is_cyclic = not is_monotonic and values.max() <= _MAX_DAY_OF_MONTH
        is_named = has_time_name(table.names[source]) and not is_cyclic
        # A table can be sorted by its subjects too, which are fewer, and whose targets do not
        # follow their order.
        is_sorted = (
            is_monotonic and n_distinct >= self.min_unnamed_times and contrast < self.min_contrast
        )
        if is_named or is_sorted:
            return _TimeRank(False, is_named, is_sorted, np.median(values))
        return None

    def _measure_contrasts(self) -> dict[int, float]:
        """Return the contrast of each column whose values recur, by its position.

        It is that of the target or of its partial residuals, whichever is greater. Those are what
        the effects of the other columns leave unexplained.
        """
        positions = [position for position in self._candidate_positions() if self._recurs(position)]
        if not positions:
            return {}
        examples = self.validation.examples
        values = examples.rows.values
        rng = np.random.default_rng(self.training_set.seed)
        rows = rng.permutation(len(values))[: self.contrast_rows]
        outputs = examples.target.take(rows).coarse().outputs
        effects = self.validation.effects.fold_fits[0].effects
        design = effects.terms.expand(values[rows])
        scores = effects.scores(design)

        contrasts = {}
        for position in positions:
            column = values[rows, position]
            contrast = self._contrast(column, outputs)
            # Where very many classes were merged, the outputs no longer match the effects'.
            if outputs.shape[1] == scores.shape[1]:
                is_own_term = effects.terms.groups == examples.value_encoding.groups[position]
                own_scores = design @ (effects.coefficients * is_own_term[:, None])
                partial_residuals = outputs - effects.mean(scores - own_scores)
                contrast = max(contrast, self._contrast(column, partial_residuals))
            contrasts[position] = contrast
        return contrasts

    def _candidate_positions(self) -> list[int]:
        """Return the position of the first value of each column that may identify subjects."""
        value_encoding = self.validation.examples.value_encoding
        _, positions = np.unique(value_encoding.groups, return_index=True)
        # One coordinate of a text or a vector is enough to show whether it was seen before.
        kinds = np.array(self.training_set.schema.kinds)[value_encoding.sources]
        is_text_or_vector = np.isin(kinds, ["text", "vector"])
        positions = positions[value_encoding.is_tabular_input[positions] | is_text_or_vector]
        is_category = value_encoding.level_counts[positions] > 0
        categories = positions[is_category]
        numbers = positions[~is_category][: self.max_numeric_columns]
        return [*categories.tolist(), *numbers.tolist()]

    def _recurs(self, position: int) -> bool:
        """Tell whether a column has many values, and held-out rows often have a seen one."""
        examples = self.validation.examples
        fold = self.validation.models[0].fold
        values = examples.rows.values[:, position]
        seen = np.unique(values[fold.train])
        are_labels = examples.value_encoding.level_counts[position] or _is_contiguous(values)
        min_distinct = self.min_levels if are_labels else self.min_distinct_numbers
        seen_share = np.isin(values[fold.held_out], seen).mean()
        return bool(len(seen) >= min_distinct and seen_share >= self.min_recurring_share)

    def _contrast(self, values: Array, outputs: Array) -> float:
        """Compare rows of neighbouring values with rows of the same value.

        The result is the ratio of their mean squared differences in the outputs, less two standard
        errors. It is about 1 for a quantity with a smooth effect, and large for an id.
        """
        order = np.argsort(values, kind="stable")
        outputs = outputs[order]
        _, starts, codes, sizes = np.unique(
            values[order], return_index=True, return_inverse=True, return_counts=True
        )
        is_compared = (sizes > 1) & (sizes < self.max_subject_share * len(values))
        rows = np.flatnonzero(is_compared[codes])
        if len(rows) < self.min_recurring_share * len(values):
            return 0.0
        row_codes = codes[rows]

        def squared_difference(partner_codes: Array) -> float:
            """Pair each row with one of its partner value, and sum the squared differences."""
            offsets = (rows - starts[row_codes] + 1) % sizes[partner_codes]
            differences = outputs[rows] - outputs[starts[partner_codes] + offsets]
            return float(np.vdot(differences, differences))

        within = squared_difference(row_codes)
        between = squared_difference(np.where(row_codes > 0, row_codes - 1, 1))
        ratio = between / (within + 1e-3 * between + 1e-12)
        log_standard_error = np.sqrt(4 / len(rows))
        return float(ratio * np.exp(-2 * log_standard_error))

    def _shared_with_neighbours(self, positions: list[int]) -> list[int]:
        """Return the one position, if any, whose rare values rows share most with their nearest.

        That finds a subject whose effect depends on other columns, and so makes no contrast.
        """
        model = self.validation.models[0]
        probes = model.fold.held_out[: self.n_probes]
        index = model.neighbourhood.index
        _, neighbours = index.nearest(index.points[probes], 1, self.pool, probes)
        nearest = neighbours[:, 0]
        values = self.validation.examples.rows.values
        lifts = {}
        for position in positions:
            match_rate = np.mean(values[probes, position] == values[nearest, position])
            _, counts = np.unique(values[:, position], return_counts=True)
            chance_rate = counts @ counts / len(values) ** 2
            if match_rate >= self.min_recurring_share and match_rate >= self.min_lift * chance_rate:
                lifts[position] = match_rate / chance_rate
        return sorted(lifts, key=lambda position: lifts[position])[-1:]


def holds_ids(training_set: TrainingSet, source: int) -> bool:
    """Tell whether the training table's column at ``source`` holds ids or names subjects."""
    column = training_set.example_table.select(np.array([source]))
    kind = training_set.schema.kinds[source]
    is_named_as_id = kind == "category" and has_id_name(column.names[0])
    return is_named_as_id or bool(subject_columns(column, [kind]))


def _is_contiguous(values: Array) -> bool:
    """Tell whether the table lists the rows of each value together, as it does a subject's."""
    n_runs = np.count_nonzero(np.diff(values)) + 1
    return bool(n_runs == len(np.unique(values)))


def _determines(keys: Array, values: Array, *, min_agreement: float = 0.9) -> bool:
    """Tell whether rows that share their key nearly always share their value too."""
    return bool(np.mean(values[first_occurrences(keys)] == values) > min_agreement)
