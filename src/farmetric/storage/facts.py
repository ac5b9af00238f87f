"""Define what a model file remembers of its training table, such as the target's name."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from typing_extensions import TypedDict

from farmetric.estimators.facts import get_facts, set_facts
from farmetric.storage.codec import check_type

__all__ = ["Facts", "check_facts", "get_facts", "set_facts"]


@dataclass
class Facts:
    """A fit from a file records these facts. A model that was saved from Python has the defaults.

    Attributes
    ----------
    source : str or None
        The file's name, without its folder.
    n_rows : int or None
        The number of labelled rows.
    target, id : str or None
        The columns that hold the target and the rows' ids.
    target_unit : str or None
        The unit or the currency that a numeric target was written with.
    query_id : str or None
        For an adapter, the column that held the ids of its queries.
    columns : list of str
        Every column of the file, in its order.
    dropped : list of str
        The columns that the user dropped.
    text : list of str
        The columns that the reader left as text for the model to interpret, such as times of day.
    conventions : dict
        The file's decimal mark and date order, by the name of their option.
    roles : dict
        By column, its role if that is "weight", "group" or "time".
    positive : str or None
        The positive class, if the user named one.
    held_out : dict or None
        The scores of the test fit, from `ScoreSummary.to_dict`.
    """

    source: str | None = None
    n_rows: int | None = None
    target: str | None = None
    id: str | None = None
    target_unit: str | None = None
    query_id: str | None = None
    columns: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    conventions: dict[str, str] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    positive: str | None = None
    held_out: dict[str, Any] | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Read the facts of a model file, and ignore any that this release does not know."""
        names = [fact.name for fact in fields(cls)]
        return cls(**{name: stored[name] for name in names if name in stored})

    def attach(self, model: Any) -> None:
        """Attach the facts to a fitted estimator, so that they are saved with it."""
        set_facts(model, asdict(self))


class _StoredScores(TypedDict):
    """The held-out scores in a file must have these types."""

    n_rows: int
    scores: dict[str, dict[str, float]]
    headline: str
    beats: dict[str, bool]
    positive: Any


class _StoredFacts(TypedDict, total=False):
    """The facts in a file must have these types."""

    source: str | None
    target: str | None
    id: str | None
    target_unit: str | None
    query_id: str | None
    positive: str | None
    columns: list[str]
    dropped: list[str]
    text: list[str]
    conventions: dict[str, str]
    roles: dict[str, str]
    n_rows: int | None
    held_out: _StoredScores | None


def check_facts(facts: dict[str, Any]) -> None:
    """Refuse facts that were edited into a form that the commands could not use."""
    check_type(facts, _StoredFacts, "a fact")
    held_out = facts.get("held_out")
    if held_out is None:
        return
    scores = held_out["scores"]
    measures = scores["FARM"].keys()
    has_headline = (
        held_out["headline"] in {"accuracy", "balanced_accuracy", "auc", "rmse"} & measures
    )
    can_state_coverage = "coverage" not in measures or "mae" in measures
    are_comparable = all(method.keys() >= measures for method in scores.values())
    if not (has_headline and can_state_coverage and are_comparable):
        raise ValueError("the held-out scores are incomplete")
