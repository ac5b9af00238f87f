"""What a model file remembers of the table that it was fitted on."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from farmetric.storage.facts import set_facts
from farmetric.storage.saved import Saved


@dataclass
class Facts:
    """A model that was saved from Python has only these defaults."""

    source: str | None = None
    n_rows: int | None = None
    target: str | None = None
    id: str | None = None
    # Every column of the file, in its order, and those that --drop named.
    columns: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    # Columns that the reader left as text for the model to interpret, such as times of day.
    text: list[str] = field(default_factory=list)
    conventions: dict[str, str] = field(default_factory=dict)
    # By column, the flag that gave it another role: "weight", "group" or "time".
    roles: dict[str, str] = field(default_factory=dict)
    # The label that --positive named.
    positive: str | None = None
    held_out: dict[str, Any] | None = None

    @classmethod
    def of(cls, saved: Saved) -> "Facts":
        stored = saved.facts
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    def attach(self, model: Any) -> None:
        set_facts(model, asdict(self))
