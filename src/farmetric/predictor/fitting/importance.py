"""Measure each kept column's permutation importance on the held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables.encoded import EncodedRows
from farmetric.numerics.threads import ThreadPool, blocks, ceil_divide
from farmetric.predictor.fitting.cross_validation import FoldModel, Validation
from farmetric.predictor.fitting.rows.training_set import TrainingSet


class _Swaps(NamedTuple):
    """A swap replaces one cell of a held-out row by that of a random training row.

    Every array has one entry for each swap.

    Attributes
    ----------
    columns : ndarray
        The column of the cell.
    weights : ndarray
        A column's weighted sum of rises estimates its mean rise over all of a fold's held-out rows.
    measured : ndarray
        The rise in the loss, given the row's true target.
    expected : ndarray
        The rise that is expected if the prediction before the swap was right.
    """

    columns: Array
    weights: Array
    measured: Array
    expected: Array


class Importances(NamedTuple):
    """These are the kept columns' importances.

    Attributes
    ----------
    shares, margins : ndarray of shape (n_kept,)
        Each column's share of the total rise in loss, and its margin of error.
    total_rise : float
        The sum of the rises, in the unit of `Target.losses`.
    """

    shares: Array
    margins: Array
    total_rise: float


@dataclass(frozen=True)
class PermutationImportance:
    """This measures how much the held-out loss rises when a column is permuted.

    On a few hundred noisy rows the measured rise is mostly luck. The rise that the model's own
    predictions expect is far steadier, and is the same if they are calibrated. So the measured rise
    is shrunk towards the expected one.

    Attributes
    ----------
    min_swaps : int
        However wide the table, each column's budget is at least this many swaps.
    search_factor : int
        Swaps that change a cell are sought among ``min_swaps`` times this many pairs of rows, since
        in a sparse column most change nothing.
    min_budget_shares : int
        The budget of predictions is divided among at least this many columns. More would gain a
        narrow table no precision that is worth the time.
    prior_spread : float
        The prior standard deviation of the true rise, as a share of the expected one.
    margin_factor : float
        Two seeds differ by less than this many standard errors nine times in ten: 1.645 times √2.
    seed_spread : float
        The folds of one fit share their columns and their stack, which another seed changes too.
        With this much added for that, the margin covers another seed nine times in ten on real
        tables.
    """

    min_swaps: int = 8
    search_factor: int = 32
    min_budget_shares: int = 8
    prior_spread: float = 0.5
    margin_factor: float = 2.33
    seed_spread: float = 0.025

    def measure(
        self, training_set: TrainingSet, validation: Validation, pool: ThreadPool
    ) -> Importances:
        """Return the importances of the validation's columns."""
        n_columns = validation.examples.rows.n_columns
        swaps_by_fold = self._swap_in_folds(training_set, validation, pool)
        rises, variances = self._shrunk_rises(swaps_by_fold, n_columns)
        # A kept column never has exactly 0, which marks a dropped one.
        rises = rises + 1e-9 * (rises.sum() or 1)
        shares = rises / rises.sum()
        variances = variances / rises.sum() ** 2
        if len(swaps_by_fold) > 1:
            variances = np.maximum(variances, _variance_between_folds(swaps_by_fold, n_columns))
        variances += self.seed_spread**2 * shares * (1 - shares)
        margins = np.minimum(self.margin_factor * np.sqrt(variances), 1)
        return Importances(shares, margins, float(rises.sum()))

    def _swap_in_folds(
        self, training_set: TrainingSet, validation: Validation, pool: ThreadPool
    ) -> list[_Swaps]:
        """Divide the budget of predictions among the columns and the folds, and make the swaps."""
        examples = validation.examples
        n_held_out = sum(len(predictions) for predictions in validation.predictions)
        n_shares = max(examples.rows.n_columns, self.min_budget_shares)
        swaps_per_column = min(examples.effort.importance_predictions // n_shares, 2 * n_held_out)
        swaps_per_column = max(self.min_swaps, swaps_per_column)

        n_folds = min(len(validation.models), swaps_per_column // self.min_swaps)
        if training_set.dependence.times is not None:
            # A model of the first year knows nothing of the second, so only the latest is used.
            n_folds = 1
        max_swaps = ceil_divide(swaps_per_column, n_folds)
        rng = np.random.default_rng(examples.seed)
        return [
            self._swap_in_fold(validation, model, predictions, max_swaps, rng, pool)
            for model, predictions in zip(
                validation.models[:n_folds], validation.predictions[:n_folds], strict=True
            )
        ]

    def _swap_in_fold(
        self,
        validation: Validation,
        model: FoldModel,
        predictions: Array,
        max_swaps: int,
        rng: np.random.Generator,
        pool: ThreadPool,
    ) -> _Swaps:
        """Swap up to ``max_swaps`` cells of each column, and compare with the ``predictions``."""
        examples = validation.examples
        fold = model.fold
        # A pair is a held-out row and its donor. The held-out rows are reused if they are too few.
        n_pairs = max(max_swaps, self.min_swaps * self.search_factor)
        held_out_indices = np.resize(np.arange(len(fold.held_out)), n_pairs)
        recipients = examples.rows.take(fold.held_out[held_out_indices])
        donors = examples.rows.take(rng.choice(fold.train, n_pairs))
        pairs, columns, n_differing = _first_differences(recipients, donors, max_swaps)
        inverse_sampling_rates = np.maximum(n_differing[columns] / max_swaps, 1)
        weights = fold.weights[held_out_indices[pairs]] * inverse_sampling_rates / n_pairs

        swaps = _Swaps(columns, weights, np.zeros(len(pairs)), np.zeros(len(pairs)))
        if not len(pairs):
            return swaps
        block_size = model.neighbourhood.block_rows(recipients, model.neighbours.n_neighbors)
        for block in blocks(len(pairs), block_size):
            block_pairs = pairs[block]
            indices = held_out_indices[block_pairs]
            swapped = _swap_cells(
                recipients.take(block_pairs), donors.take(block_pairs), columns[block]
            )
            truth = examples.target.take(fold.held_out[indices])
            part_outputs = model.predict_parts(swapped, fold.held_out[indices], pool)
            before = predictions[indices]
            after = validation.stack.predict(part_outputs, truth, None)
            swaps.measured[block] = truth.losses(after) - truth.losses(before)
            swaps.expected[block] = truth.divergences(before, after)
        return swaps

    def _shrunk_rises(self, swaps_by_fold: Sequence[_Swaps], n_columns: int) -> tuple[Array, Array]:
        """Return the posterior mean of each column's rise in loss, and its variance."""
        swaps = _Swaps(*(np.concatenate(arrays) for arrays in zip(*swaps_by_fold, strict=True)))
        n_swaps = np.bincount(swaps.columns, minlength=n_columns)

        def mean_and_its_variance(rises: Array) -> tuple[Array, Array]:
            terms = swaps.weights * rises / len(swaps_by_fold)
            means = np.bincount(swaps.columns, terms, n_columns)
            squares = np.bincount(swaps.columns, terms**2, n_columns)
            return means, np.maximum(squares - means**2 / np.maximum(n_swaps, 1), 0)

        expected, expected_variance = mean_and_its_variance(swaps.expected)
        excess, excess_variance = mean_and_its_variance(swaps.measured - swaps.expected)
        prior_variance = (self.prior_spread * expected) ** 2
        reliability = prior_variance / (prior_variance + excess_variance + 1e-300)
        rises = np.maximum(expected + reliability * excess, 0)
        return rises, expected_variance + reliability * excess_variance


def _first_differences(
    rows: EncodedRows, donors: EncodedRows, max_per_column: int
) -> tuple[Array, Array, Array]:
    """Find the first cells of each column in which a row differs from its donor.

    Return the row and the column of each such cell, and each column's count of all that differ.
    """
    differences = rows.differences(donors).tocsc()
    n_differing = np.diff(differences.indptr)
    columns = np.repeat(np.arange(len(n_differing)), n_differing)
    ranks_in_column = np.arange(len(columns)) - differences.indptr[columns]
    is_taken = ranks_in_column < max_per_column
    return differences.indices[is_taken], columns[is_taken], n_differing


def _swap_cells(rows: EncodedRows, donors: EncodedRows, columns: Array) -> EncodedRows:
    """Return the rows, each with its donor's cell in its own entry of ``columns``."""
    return rows.mixed(donors, lambda row, column: columns[row] == column)


def _variance_between_folds(swaps_by_fold: Sequence[_Swaps], n_columns: int) -> Array:
    """Return the variance of the mean of the folds' shares of the expected rise.

    Each fold's model divides the credit among correlated columns in its own way.
    """
    rises = np.array(
        [
            np.bincount(swaps.columns, swaps.weights * swaps.expected, n_columns)
            for swaps in swaps_by_fold
        ]
    )
    shares = rises / (rises.sum(axis=1, keepdims=True) + 1e-300)
    return np.asarray(shares.var(axis=0, ddof=1) / len(swaps_by_fold))
