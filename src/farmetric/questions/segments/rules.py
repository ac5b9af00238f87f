"""What sets a group of stored rows apart: a short rule, and the columns in which it differs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from farmetric._core.arrays import Array
from farmetric._core.wording import whole_percent
from farmetric.questions.segments.conditions import Conditions, packed

# A rule is read at a glance, so a further clause or item must raise its F1 by this much.
_MOST_CLAUSES, _MOST_ITEMS, _GAIN = 3, 3, 0.02


@dataclass(frozen=True)
class Rule:
    """``precision`` is the share of the rows meeting it that are in the group.

    ``recall`` is the share of the group's rows that meet it.
    """

    text: str
    precision: float
    recall: float


@dataclass(frozen=True)
class Difference:
    """The share of the group's rows that meet a condition, and that of the other rows."""

    text: str
    inside: float
    outside: float


def find_rule(conditions: Sequence[Conditions], members: Array) -> Rule:
    """Clauses are added greedily. Without one that helps, the text is empty."""
    group, covered, clauses = packed(members), packed(np.ones(len(members), bool)), list[str]()
    while conditions and len(clauses) < _MOST_CLAUSES:
        found = (_best_clause(each, covered, group) for each in conditions)
        # Of equal clauses the first wins, whose column is the more important.
        fit, text, narrowed = max(found, key=lambda each: each[0])
        if not _is_better(fit, float(_f1(covered, group))):
            break
        covered, clauses = narrowed, [*clauses, text]
    hits = _count(covered & group)
    return Rule(" and ".join(clauses), float(hits / _count(covered)), float(hits / members.sum()))


def fit_in_words(precision: float, recall: float) -> str:
    ours, theirs = whole_percent(recall), whole_percent(precision)
    return f"{ours} of these rows fit the rule, and {theirs} of all that fit are here."


def differences(conditions: Sequence[Conditions], members: Array) -> list[Difference]:
    """For each column the condition that the group meets most often beyond the others."""
    group, size, best = packed(members), members.sum(), dict[str, Difference]()
    for each in conditions:
        inside = _count(each.bits & group) / size
        outside = _count(each.bits & ~group) / max(len(members) - size, 1)
        # A text has only one column, but many words.
        is_text = each.lead.endswith(" has")
        for i in np.argsort(outside - inside, kind="stable")[: 8 if is_text else 1]:
            found = Difference(f"{each.lead} {each.items[i]}", float(inside[i]), float(outside[i]))
            key = found.text if is_text else each.column
            best[key] = max(best.get(key, found), found, key=_lead)
    return sorted((each for each in best.values() if _lead(each) > 0), key=_lead, reverse=True)


def _best_clause(each: Conditions, covered: Array, group: Array) -> tuple[float, str, Array]:
    fit, items, met = -1.0, list[str](), np.zeros_like(covered)
    for _ in range(_MOST_ITEMS if each.alternatives else 1):
        candidates = (each.bits | met) & covered
        best = int((fits := _f1(candidates, group)).argmax())
        if not _is_better(fits[best], fit):
            break
        fit, items, met = float(fits[best]), [*items, each.items[best]], candidates[best]
    listed = " or ".join(filter(None, [", ".join(items[:-1]), items[-1]]))
    return fit, f"{each.lead} {listed}", met


def _is_better(fit: float, before: float) -> bool:
    """For a group of nearly all the rows, no rule at all fits nearly perfectly."""
    return fit > before + min(_GAIN, (1 - before) / 3)


def _lead(difference: Difference) -> float:
    return difference.inside - difference.outside


def _f1(covered: Array, group: Array) -> Array:
    return np.asarray(2 * _count(covered & group) / (_count(covered) + _count(group)))


def _count(bits: Array) -> Array:
    return np.asarray(np.bitwise_count(bits).sum(axis=-1, dtype=np.int64))
