"""Stability selection lists the columns that lead in most fits to a random half of the data.

Each fit chooses at most q of p candidates, and a candidate is stable if a share π of the fits chose
it. The expected number of false picks is then at most q² / ((2π − 1) p). That is the bound of
Meinshausen and Bühlmann (2010). Shah and Samworth (2013) showed that it holds for any number of
fits if the halves come in complementary pairs. It assumes that the useless candidates are all
equally likely to be chosen, and no likelier than the useful ones.

Correlated columns would split their votes, so a candidate is a cluster of them. The clusters ignore
the target, which keeps the bound.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows, dense
from farmetric.data.tables.matrix import sample_rows
from farmetric.metric.triplets.fit import NothingToLearnError
from farmetric.numerics.design_effect import Clusters
from farmetric.numerics.parallel import in_parallel
from farmetric.numerics.threads import ThreadPool, blocks, ceil_divide
from farmetric.table_metric.model import Stability
from farmetric.table_metric.supervision import Supervision


@dataclass(frozen=True)
class StabilitySelector:
    """The selector sets q from π and from the number of false picks to allow.

    Attributes
    ----------
    min_frequency : float
        π.
    max_false_picks : float
    min_candidates, max_copies : int
        In a narrow table q would be 2 or 3, however many columns are useful. So shuffled copies of
        the columns, at most ``max_copies`` of each, bring the candidates up to ``min_candidates``.
        They take their share of the false picks, which lets q grow.
    """

    min_frequency: float = 0.6
    max_false_picks: float = 1.0
    min_candidates: int = 200
    max_copies: int = 5

    def select(
        self,
        supervision: Supervision,
        n_columns: int,
        strengths: tuple[float, ...],
        n_resamples: int,
        n_jobs: int | None,
        on_fit_done: Callable[[], None],
    ) -> tuple[Array, Stability]:
        """Return the frequency of each of the table's ``n_columns``, and the selection's terms."""
        leaders = cluster_columns(supervision.inputs, supervision.input_columns, n_columns)
        n_real = len(np.unique(leaders[supervision.input_columns]))
        n_copies = min(self.max_copies, self.min_candidates // n_real)
        padded = _with_shuffled_copies(supervision, n_columns, n_copies)
        # Each copy of the table has clusters of its own.
        padded_leaders = np.concatenate([leaders + n_columns * i for i in range(1 + n_copies)])
        real_picks = (self.max_false_picks * (2 * self.min_frequency - 1) * n_real) ** 0.5
        n_picks = max(1, int((1 + n_copies) * real_picks))

        n_halves = 2 * ceil_divide(n_resamples, 2)
        choose = partial(_choose_in_half, padded, padded_leaders, strengths, n_picks)
        picks = in_parallel([partial(choose, i) for i in range(n_halves)], n_jobs, on_fit_done)
        counts = np.bincount(np.concatenate(picks), minlength=len(padded_leaders))
        stability = Stability(leaders, self.min_frequency, n_halves, self.max_false_picks)
        return counts[leaders] / n_halves, stability


def cluster_columns(
    inputs: Rows,
    input_columns: Array,
    n_columns: int,
    *,
    min_r_squared: float = 0.5,
    max_rows: int = 2000,
    block_columns: int = 512,
) -> Array:
    """Return, for each column, the leader of its cluster.

    The columns are taken in the table's order. Each joins the leader that explains most of it, if
    that is at least ``min_r_squared``, and otherwise becomes a leader. A column of several inputs
    is represented by the one that varies most.
    """
    sample = inputs[sample_rows(inputs.shape[0], max_rows)].astype(np.float64)
    means = np.asarray(sample.mean(axis=0))
    variances = (sample * sample).mean(axis=0) - means**2
    by_column_and_variance = np.lexsort([-variances, input_columns])
    columns, starts = np.unique(input_columns[by_column_and_variance], return_index=True)
    representatives = by_column_and_variance[starts]
    # An input that is constant in the sample correlates with nothing.
    variances[variances < 1e-9] = np.inf
    sample = sample.tocsc() if sparse.issparse(sample) else sample

    def r_squared(first: Array, second: Array) -> Array:
        first = representatives[first]
        second = representatives[second]
        products = dense(sample[:, first].T @ sample[:, second]) / sample.shape[0]
        covariances = products - np.outer(means[first], means[second])
        return np.asarray(covariances**2 / np.outer(variances[first], variances[second]))

    leaders = np.arange(n_columns)
    is_leader = np.zeros(len(columns), bool)
    for block in blocks(len(columns), block_columns):
        members = np.arange(len(columns))[block]
        candidates = np.concatenate([np.flatnonzero(is_leader), members])
        for member, explained in zip(members, r_squared(members, candidates), strict=True):
            best = np.argmax(explained * is_leader[candidates])
            if is_leader[candidates[best]] and explained[best] >= min_r_squared:
                leaders[columns[member]] = columns[candidates[best]]
            else:
                is_leader[member] = True
    return leaders


def _with_shuffled_copies(supervision: Supervision, n_columns: int, n_copies: int) -> Supervision:
    """Append copies of the table with its rows shuffled, each numbered after the one before."""
    rng = np.random.default_rng(supervision.seed)
    row_clusters = Clusters.of(supervision.row_groups)
    inputs = supervision.inputs
    tables = [inputs, *(inputs[row_clusters.draw_donor_rows(rng)] for _ in range(n_copies))]
    columns = [supervision.input_columns + n_columns * i for i in range(1 + n_copies)]
    stacked = sparse.hstack(tables, "csr") if sparse.issparse(inputs) else np.hstack(tables)
    return replace(supervision, inputs=stacked, input_columns=np.concatenate(columns))


def _choose_in_half(
    supervision: Supervision,
    leaders: Array,
    strengths: tuple[float, ...],
    n_picks: int,
    number: int,
    pool: ThreadPool,
) -> Array:
    """Return the leaders of the best clusters in the half of this number.

    A cluster's score is its share of the learned distance, plus the best R² of one of its
    inputs. The first finds columns that matter only together. The second steadies the ranking of a
    wide table, in which the metric keeps an arbitrary few of the many useful columns.
    """
    pair, side = divmod(number, 2)
    half = supervision.halves(np.random.default_rng([supervision.seed, pair]))[side]
    try:
        metric = supervision.learn_from_half(half, strengths, pool)
    except NothingToLearnError:
        return np.empty(0, np.intp)
    input_leaders = leaders[supervision.input_columns]
    squared_importances = metric.importances(input_leaders, len(leaders)) ** 2
    r_squared = np.zeros(len(leaders))
    np.maximum.at(r_squared, input_leaders, supervision.marginal_r_squared(half))
    scores = squared_importances / squared_importances.sum() + r_squared
    leading = np.argsort(-scores, kind="stable")[:n_picks]
    return np.asarray(leading[scores[leading] > 0])
