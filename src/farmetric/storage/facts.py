"""What the command line remembers about a fit, such as the target's name and the scores."""

from typing import Any

from typing_extensions import TypedDict

from farmetric.estimators.facts import get_facts, set_facts
from farmetric.storage.codec import check_type

__all__ = ["check_facts", "get_facts", "set_facts"]


class _HeldOut(TypedDict):
    n_rows: int
    scores: dict[str, dict[str, float]]
    headline: str
    beats: dict[str, bool]
    positive: Any


class _Facts(TypedDict, total=False):
    source: str | None
    target: str | None
    id: str | None
    positive: str | None
    columns: list[str]
    dropped: list[str]
    text: list[str]
    conventions: dict[str, str]
    roles: dict[str, str]
    n_rows: int | None
    held_out: _HeldOut | None


def check_facts(facts: dict[str, Any]) -> None:
    """Refuse facts that were edited into a form that the commands could not use."""
    check_type(facts, _Facts, "a fact")
    if (held_out := facts.get("held_out")) is None:
        return
    scores = held_out["scores"]
    headline = held_out["headline"]
    ours = scores["FARM"].keys()
    if not (
        headline in {"accuracy", "balanced_accuracy", "auc", "rmse"} & ours
        and ("coverage" not in ours or "mae" in ours)
        and all(each.keys() >= ours for each in scores.values())
    ):
        raise ValueError("the held-out scores are incomplete")
