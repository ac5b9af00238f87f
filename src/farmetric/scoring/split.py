"""Choose the rows that `assess` holds out, without leakage into the training rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.effort import Effort
from farmetric._core.errors import InputError, Option
from farmetric._core.notes import warn
from farmetric._core.wording import format_count
from farmetric.data.tables import Encoding, Schema, Table, fit_encoding
from farmetric.numerics.threads import ThreadPool
from farmetric.predictor.fitting.rows.folds import automatic_splits, stratified_sample
from farmetric.predictor.fitting.rows.frequency_weights import observation_counts
from farmetric.predictor.fitting.rows.groups import GivenRowInfo, RowGroups, find_row_groups
from farmetric.predictor.fitting.rows.time_order import earliest_rows_mask
from farmetric.predictor.targets import Target


@dataclass(frozen=True, eq=False)
class HoldOut:
    """A hold-out has the ascending positions and the weights of the training and scored rows."""

    train: Array
    train_weights: Array
    held_out: Array
    held_out_weights: Array


@dataclass(frozen=True, eq=False)
class Splitter:
    """A splitter holds out one of ``n_parts`` equal parts of a table.

    The ``effort`` limits how many rows train, and how many are scored.
    """

    rng: np.random.Generator
    pool: ThreadPool
    effort: Effort
    n_parts: int = 4

    def split(self, table: Table, schema: Schema, target: Target, given: GivenRowInfo) -> HoldOut:
        """Hold out the latest rows if the times are given, and otherwise a stratified sample.

        Duplicates and the rows of one group stay on one side. Duplicates are sampled for scoring.
        """
        sample_size = self.effort.assessment_rows * self.n_parts // (self.n_parts - 1)
        rows = stratified_sample(target.strata, sample_size, self.rng)
        # From here on, every array has one entry for each sampled row.
        if len(rows) < table.n_rows:
            table = table.take(rows)
        strata = target.strata[rows]
        target = target.take(rows)
        given = given.take(rows)
        encoding = fit_encoding(table, schema)

        counts = self._observation_counts(table, encoding, target, given)
        if counts is not None:
            return self._split_observations(rows[np.flatnonzero(target.weights)], counts)

        row_groups = find_row_groups(table, encoding, target, given, self.pool)
        for finding in row_groups.findings:
            warn(f"{finding}. For the hold-out score, such rows stay on one side of the split.")
        if given.times is None:
            is_training, is_held_out = self._split_groups(row_groups.groups, strata, given)
        else:
            is_training, is_held_out = self._split_in_time(row_groups.groups, given.times)

        candidates = np.flatnonzero(is_held_out & (target.weights > 0))
        scored = self._sample_duplicates(candidates, row_groups)
        if not len(scored):
            raise InputError(
                "No hold-out score is possible: all the held-out rows have a weight of 0."
            )
        scored = scored[
            stratified_sample(strata[scored], self.effort.scored_rows, self.rng, quota=1)
        ]
        return HoldOut(
            train=rows[is_training],
            train_weights=target.weights[is_training],
            held_out=rows[scored],
            held_out_weights=target.weights[scored],
        )

    def _sample_duplicates(self, rows: Array, row_groups: RowGroups) -> Array:
        """Keep as many rows of each set of duplicates as its effective size.

        They are drawn at random, which keeps the proportions of the targets.
        """
        [rng] = self.rng.spawn(1)
        shuffled = rng.permutation(rows)
        duplicates = row_groups.duplicates[shuffled]
        rank_in_set = pd.Series(duplicates).groupby(duplicates).cumcount().to_numpy()
        n_kept = row_groups.effective_set_sizes[shuffled].round()
        return np.sort(shuffled[rank_in_set < n_kept])

    def _split_groups(
        self, groups: Array, strata: Array, given: GivenRowInfo
    ) -> tuple[Array, Array]:
        """Return masks of the training and the held-out rows, with whole groups drawn at random.

        ``groups`` has the first row of each row's group, whose stratum stands for the group.
        """
        first_rows = np.unique(groups)
        folds = automatic_splits(strata[first_rows], self.rng, self.n_parts)
        if not folds and given.groups is not None:
            raise InputError(
                f"No hold-out score is possible, since the {len(groups):,} rows fall into only "
                f"{format_count(len(first_rows), 'group')}. Set ",
                Option("group"),
                " to a column with many values, such as a customer's id, or to none.",
            )
        if not folds:
            raise InputError(
                "The table is too small for a hold-out score: no two rows with a similar target "
                "have different ids and values. Add rows."
            )
        _, held_out_groups = folds[0]
        is_held_out = np.isin(groups, first_rows[held_out_groups])
        return ~is_held_out, is_held_out

    def _split_in_time(self, groups: Array, times: Array) -> tuple[Array, Array]:
        """Return masks of the earlier rows, and of the later rows whose group has none of those."""
        is_training = earliest_rows_mask(times, 1 - 1 / self.n_parts)
        is_held_out = ~is_training & ~np.isin(groups, groups[is_training])
        if not is_held_out.any():
            raise InputError(
                "The table is too small for a hold-out score: each of its latest rows has a row "
                "of its group among the earlier ones. Split by time or by group alone."
            )
        return is_training, is_held_out

    def _observation_counts(
        self, table: Table, encoding: Encoding, target: Target, given: GivenRowInfo
    ) -> Array | None:
        """Count the observations in each row of positive weight, if the weights are frequencies."""
        if given.groups is not None or given.times is not None:
            return None
        weighted = np.flatnonzero(target.weights)
        if not np.ptp(target.weights[weighted]):
            return None
        values = encoding.with_levels().transform(table.take(weighted), quiet=True)
        return observation_counts(
            values, target.take(weighted), GivenRowInfo(), self.effort.training_rows
        )

    def _split_observations(self, rows: Array, counts: Array) -> HoldOut:
        """Split each row's observations. A row is scored once for each one that is held out."""
        held_out_counts = self.rng.binomial(counts, 1 / self.n_parts)
        training_counts = (counts - held_out_counts).astype(float)
        observations = self.rng.permutation(np.repeat(rows, held_out_counts))
        scored = np.sort(observations[: self.effort.scored_rows])
        is_training = training_counts > 0
        return HoldOut(
            train=rows[is_training],
            train_weights=training_counts[is_training],
            held_out=scored,
            held_out_weights=np.ones(len(scored)),
        )
