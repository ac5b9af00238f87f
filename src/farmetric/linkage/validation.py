"""Score a fit on labels that it has not seen."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from farmetric.linkage.candidates import Candidates
from farmetric.linkage.decisions import Decisions
from farmetric.linkage.labels import PairLabels


@dataclass(frozen=True)
class HeldOutScores:
    """These count the outcomes on held-out labels.

    Attributes
    ----------
    n_matches, n_found : int
        The labelled matches, including those that were no candidates, and how many were matched.
    n_not_candidates : int
        How many of them the search for candidates missed.
    n_predicted, n_correct : int
        The matched pairs that could be checked, and how many of those are correct.
    checks_labelled_pairs : bool
        Whether enough non-matches were labelled to check the labelled pairs alone. If not, every
        match of a labelled record was checked, and is wrong unless it is labelled.
    """

    n_matches: int
    n_found: int
    n_not_candidates: int
    n_predicted: int
    n_correct: int
    checks_labelled_pairs: bool

    @property
    def precision(self) -> float | None:
        """Return the share of the checked matches that are correct, or None if there were none."""
        return self.n_correct / self.n_predicted if self.n_predicted else None

    @property
    def recall(self) -> float | None:
        """Return the share of the labelled matches that were found, or None if there were none."""
        return self.n_found / self.n_matches if self.n_matches else None

    def to_dict(self) -> dict[str, Any]:
        """Return the precision, the recall and the counts."""
        return {"precision": self.precision, "recall": self.recall} | asdict(self)


def cross_validate(
    link: Callable[[PairLabels], Decisions],
    candidates: Candidates,
    labels: PairLabels,
    rng: np.random.Generator,
    *,
    n_folds: int = 4,
    enough_labels: int = 1000,
    min_non_match_share: float = 0.2,
) -> HeldOutScores:
    """Run ``link`` without the labels of each fold in turn, until ``enough_labels`` are scored.

    Records that labelled matches connect share a fold, and none of their labels is seen.
    """
    labelled_groups = rng.permutation(np.unique(labels.groups[labels.first]))
    checks_labelled_pairs = bool(np.mean(~labels.is_match) >= min_non_match_share)
    counts = np.zeros(5, int)
    n_scored = 0
    for fold in range(min(n_folds, len(labelled_groups))):
        is_held_out = np.isin(labels.groups, labelled_groups[fold::n_folds])
        decisions = link(labels.take(~is_held_out[labels.first] & ~is_held_out[labels.second]))
        test = labels.take(is_held_out[labels.first])
        is_predicted = decisions.are_matched(test.first, test.second, labels.n_records)
        is_correct = test.is_match[is_predicted]
        if not checks_labelled_pairs:
            first = decisions.first[decisions.is_match]
            second = decisions.second[decisions.is_match]
            # A pair of two labelled records counts once, in the fold of its first.
            owners = np.where(labels.has_match[first], first, second)
            is_checked = is_held_out[owners] & labels.has_match[owners]
            is_correct = (labels.groups[first] == labels.groups[second])[is_checked]
        was_missed = candidates.find(test.first, test.second) < 0
        counts += [
            test.is_match.sum(),
            (test.is_match & is_predicted).sum(),
            (test.is_match & was_missed).sum(),
            len(is_correct),
            is_correct.sum(),
        ]
        n_scored += len(test)
        if n_scored >= enough_labels:
            break
    n_matches, n_found, n_not_candidates, n_predicted, n_correct = counts.tolist()
    return HeldOutScores(
        n_matches, n_found, n_not_candidates, n_predicted, n_correct, checks_labelled_pairs
    )
