"""Say what sets a group of stored rows apart: a short rule, and the columns in which it differs.

Sets of rows are bitsets here, as `packed` makes them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.wording import whole_percent
from farmetric.questions.segments.conditions import Conditions, packed


@dataclass(frozen=True)
class Rule:
    """A rule describes a group by a few clauses, which are joined by "and".

    Attributes
    ----------
    text : str
        It is empty if no clause helps.
    precision : float
        The share of the rows that meet the rule which are in the group.
    recall : float
        The share of the group's rows that meet the rule.
    """

    text: str
    precision: float
    recall: float


@dataclass(frozen=True)
class Difference:
    """A condition is met by the share ``inside`` of a group's rows, and ``outside`` of the rest."""

    text: str
    inside: float
    outside: float


class _Clause(NamedTuple):
    """A clause narrows a rule to the ``covered`` rows, which gives it this ``f1``.

    By itself, it is met by the ``matching`` rows.
    """

    f1: float
    text: str
    covered: Array
    matching: Array


def find_rule(
    conditions: Sequence[Conditions],
    members: Array,
    max_clauses: int = 3,
    max_items: int = 3,
    min_gain: float = 0.02,
) -> Rule:
    """Build a rule for the group that the mask ``members`` marks, by adding clauses greedily.

    A clause joins up to ``max_items`` alternatives by "or". A rule must be read at a glance, so a
    further clause or item must raise its F1 score by ``min_gain``.
    """
    group = packed(members)
    covered = packed(np.ones(len(members), bool))
    clauses: list[_Clause] = []
    while conditions and len(clauses) < max_clauses:
        candidates = (
            _best_clause(of_column, covered, group, max_items, min_gain) for of_column in conditions
        )
        # Of equal clauses the first wins, whose column is the more important.
        best = max(candidates, key=lambda clause: clause.f1)
        if not _is_improvement(best.f1, float(_f1(covered, group)), min_gain):
            break
        covered = best.covered
        # A tighter bound on a column replaces the earlier one.
        clauses = [clause for clause in clauses if _count(best.matching & ~clause.matching)]
        clauses.append(best)
    n_hits = _count(covered & group)
    precision = float(n_hits / _count(covered))
    recall = float(n_hits / members.sum())
    return Rule(" and ".join(clause.text for clause in clauses), precision, recall)


def rule_quality_in_words(precision: float, recall: float) -> str:
    """State a rule's precision and recall for a person."""
    return (
        f"{whole_percent(recall)} of these rows meet the rule (recall), and "
        f"{whole_percent(precision)} of the rows that meet it are here (precision)."
    )


def differences(
    conditions: Sequence[Conditions], members: Array, max_words: int = 8
) -> list[Difference]:
    """Return for each column the condition whose share in the group most exceeds the rest's.

    The largest excess comes first. A text is one column of many words, so it gets ``max_words``.
    """
    group = packed(members)
    n_members = members.sum()
    n_others = max(len(members) - n_members, 1)
    best: dict[str, Difference] = {}
    for of_column in conditions:
        inside = _count(of_column.bits & group) / n_members
        outside = _count(of_column.bits & ~group) / n_others
        n_listed = max_words if of_column.are_words else 1
        for item in np.argsort(outside - inside, kind="stable")[:n_listed]:
            text = f"{of_column.prefix} {of_column.items[item]}"
            difference = Difference(text, float(inside[item]), float(outside[item]))
            key = text if of_column.are_words else of_column.column
            if key not in best or _excess(difference) > _excess(best[key]):
                best[key] = difference
    in_excess = [difference for difference in best.values() if _excess(difference) > 0]
    return sorted(in_excess, key=_excess, reverse=True)


def _best_clause(
    conditions: Conditions, covered: Array, group: Array, max_items: int, min_gain: float
) -> _Clause:
    """Choose greedily the items that best narrow the ``covered`` rows to the ``group``."""
    f1 = -1.0
    items: list[str] = []
    matching = np.zeros_like(covered)
    for _ in range(max_items if conditions.are_alternatives else 1):
        candidates = (conditions.bits | matching) & covered
        scores = _f1(candidates, group)
        best = int(scores.argmax())
        if not _is_improvement(scores[best], f1, min_gain):
            break
        f1 = float(scores[best])
        items.append(conditions.items[best])
        matching = matching | conditions.bits[best]
    listed = " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
    return _Clause(f1, f"{conditions.prefix} {listed}", matching & covered, matching)


def _is_improvement(f1: float, before: float, min_gain: float) -> bool:
    """Tell whether the F1 score has risen by ``min_gain``, or by a third of what it lacked.

    The second test is for a group of nearly all the rows, which the empty rule fits nearly fully.
    """
    return f1 > before + min(min_gain, (1 - before) / 3)


def _excess(difference: Difference) -> float:
    return difference.inside - difference.outside


def _f1(covered: Array, group: Array) -> Array:
    return np.asarray(2 * _count(covered & group) / (_count(covered) + _count(group)))


def _count(bits: Array) -> Array:
    """Count the rows in a bitset, or in each of several."""
    return np.asarray(np.bitwise_count(bits).sum(axis=-1, dtype=np.int64))
