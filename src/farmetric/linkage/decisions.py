"""Turn the probabilities of pairs into matches, or into entities. Labels always prevail."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.linkage.candidates import Candidates, pair_keys
from farmetric.linkage.labels import PairLabels
from farmetric.search.duplicates import first_occurrences


@dataclass(frozen=True, eq=False)
class Decisions:
    """These are the outcome of linking: the matched pairs of two tables, or one table's entities.

    Attributes
    ----------
    first, second : ndarray of int
        The pairs that are labelled, are a record's best, or are not improbable, in ascending order.
    probabilities : ndarray of float
        A labelled pair has 0 or 1.
    is_labelled, is_match : ndarray of bool
    entities : ndarray of int or None
        Within one table, the first record of each record's entity.
    """

    first: Array
    second: Array
    probabilities: Array
    is_labelled: Array
    is_match: Array
    entities: Array | None

    def are_matched(self, first: Array, second: Array, n_records: int) -> Array:
        """Tell whether any pairs, which need not have been candidates, are matched."""
        if self.entities is not None:
            return np.asarray(self.entities[first] == self.entities[second])
        matched = pair_keys(self.first, self.second, n_records)[self.is_match]
        return np.isin(pair_keys(first, second, n_records), matched)


@dataclass(frozen=True)
class Decider:
    """A decider matches the pairs, or merges the clusters, that reach the ``threshold``."""

    threshold: float = 0.5
    one_to_one: bool = False
    # A pair below this and the threshold is dropped, unless it is labelled or a record's best.
    min_probability: float = 0.01

    def decide(self, candidates: Candidates, probabilities: Array, labels: PairLabels) -> Decisions:
        """Return the decisions that follow from the candidates' probabilities and the labels."""
        is_kept = probabilities >= min(self.min_probability, self.threshold)
        is_kept |= (probabilities == candidates.largest(probabilities)[candidates.ends]).any(axis=0)
        first = np.r_[labels.first, candidates.first[is_kept]]
        second = np.r_[labels.second, candidates.second[is_kept]]
        # Of a pair that is listed twice, this takes the label.
        keys, kept = np.unique(pair_keys(first, second, labels.n_records), return_index=True)
        first, second = (ends.astype(np.int32) for ends in np.divmod(keys, labels.n_records))
        kept_probabilities = np.r_[labels.is_match, probabilities[is_kept]][kept]
        is_labelled = kept < len(labels)
        del keys, kept

        if candidates.are_within_table:
            [complements] = candidates.smallest(1 - probabilities, [candidates.per_record - 1])
            shape = (labels.n_records, labels.n_records)
            graph = sparse.coo_array((kept_probabilities, (first, second)), shape)
            entities = average_linkage(graph, 1 - complements, labels, self.threshold)
            is_match = entities[first] == entities[second]
            return Decisions(first, second, kept_probabilities, is_labelled, is_match, entities)
        is_match = (
            np.where(is_labelled, kept_probabilities, kept_probabilities >= self.threshold) > 0
        )
        if self.one_to_one:
            priorities = kept_probabilities + is_labelled
            is_match[is_match] = greedy_matching(
                first[is_match], second[is_match], priorities[is_match]
            )
        return Decisions(first, second, kept_probabilities, is_labelled, is_match, None)


def greedy_matching(first: Array, second: Array, priorities: Array) -> Array:
    """Return a mask of pairs with no record in common, taken in the order of their priorities."""
    is_taken = np.zeros(len(first), bool)
    used: set[int] = set()
    for pair in np.argsort(-priorities, kind="stable"):
        records = (int(first[pair]), int(second[pair]))
        if used.isdisjoint(records):
            used.update(records)
            is_taken[pair] = True
    return is_taken


def average_linkage(graph: Rows, imputed: Array, labels: PairLabels, threshold: float) -> Array:
    """Merge clusters while the mean probability of the pairs between two reaches the threshold.

    One doubtful pair thus cannot join two entities. Labelled matches start merged, and no merge
    joins a labelled non-match. The result is the first record of each record's cluster.

    The ``graph`` holds each pair's probability once. Any other pair gets its records' ``imputed``
    one, which is that of a record's last candidate. That is near 0, unless the record has more
    duplicates than candidates.

    All the clusters that are each other's best merge at once, which gives the same result as
    merging one pair at a time.
    """
    n_records = labels.n_records
    non_matches = labels.take(~labels.is_match)
    # One complex number sums both the probabilities and the count of the pairs.
    sums = sparse.coo_array((graph.data.astype(np.complex64) + 1j, graph.coords), graph.shape)
    clusters = labels.groups.astype(np.int32)
    merged_into = clusters
    while True:
        sums = _merged(sums, merged_into)
        first, second = sums.coords
        means = _mean_probabilities(sums, clusters, imputed)
        forbidden = pair_keys(clusters[non_matches.first], clusters[non_matches.second], n_records)
        can_merge = means >= threshold
        can_merge[can_merge] = ~np.isin(
            pair_keys(first[can_merge], second[can_merge], n_records), forbidden
        )
        if not can_merge.any():
            return first_occurrences(clusters)
        merged_into, has_merge = _best_merges(
            first[can_merge], second[can_merge], means[can_merge], n_records
        )
        clusters = merged_into[clusters]

        # A mean only lies between those of its parts, so a cluster with no merge never gets one.
        is_open = has_merge[first] & has_merge[second]
        sums = sparse.coo_array((sums.data[is_open], (first[is_open], second[is_open])), sums.shape)


def _best_merges(first: Array, second: Array, means: Array, n_records: int) -> tuple[Array, Array]:
    """Return where each cluster goes if mutual best pairs merge, and which are in any pair."""
    tie_breakers = np.random.default_rng(0).random(n_records) * 1e-9
    scores = means + tie_breakers[first] + tie_breakers[second]
    best = np.zeros(n_records)
    np.maximum.at(best, first, scores)
    np.maximum.at(best, second, scores)
    is_mutual = (scores == best[first]) & (scores == best[second])
    merged_into = np.arange(n_records, dtype=np.int32)
    merged_into[second[is_mutual]] = first[is_mutual]
    return merged_into, best > 0


def _mean_probabilities(sums: Rows, clusters: Array, imputed: Array) -> Array:
    """Return the mean over all the pairs between each two clusters that have an entry."""
    first, second = sums.coords
    sizes = np.bincount(clusters, minlength=len(clusters)).astype(np.float32)
    mean_imputed = np.bincount(clusters, imputed, len(clusters)) / np.maximum(sizes, 1)
    mean_imputed = mean_imputed.astype(np.float32)
    n_pairs = sizes[first] * sizes[second]
    unseen = (n_pairs - sums.data.imag) * np.minimum(mean_imputed[first], mean_imputed[second])
    # A few compared pairs between two large clusters say nothing about all the others.
    unseen *= np.minimum(sums.data.imag / np.minimum(sizes[first], sizes[second]), 1)
    return np.asarray((sums.data.real + unseen) / n_pairs)


def _merged(sums: Rows, merged_into: Array) -> Rows:
    """Add up the entries between each two clusters, above the diagonal, after some have merged."""
    first, second = (merged_into[ends] for ends in sums.coords)
    is_between = first != second
    coordinates = (np.minimum(first, second)[is_between], np.maximum(first, second)[is_between])
    return sparse.csr_array((sums.data[is_between], coordinates), sums.shape).tocoo()
