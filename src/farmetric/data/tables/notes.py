"""Remarks on a table: one for each kind of finding, and first those that change the result."""

from dataclasses import dataclass, field
from enum import IntEnum

from farmetric._core.wording import quote

# Ends every note about a guessed kind.
OVERRULE = "set --kind or column_kinds"
_MOST_NAMED = 5


class Rank(IntEnum):
    """The order in which notes are shown."""

    DOUBT = 0  # values may be wrong, or are lost
    CHANGE = 1  # something that is not data was skipped, or a guess was made
    DETAIL = 2  # how something was read, with little doubt


@dataclass
class _Note:
    rank: Rank
    is_template: bool = True
    columns: dict[str, str] = field(default_factory=dict)
    count: int = 0
    example: str | None = None

    def sentence(self, text: str) -> str:
        if not self.is_template:
            return text
        shown = list(self.columns.items())[:_MOST_NAMED]
        names = ", ".join(quote(name) + f" ({detail})" * bool(detail) for name, detail in shown)
        if len(self.columns) > len(shown):
            names += f" and {len(self.columns) - len(shown):,} more"
        example = "" if self.example is None else f" (such as {quote(self.example)})"
        return text.format(columns=names, count=f"{self.count:,}{example}")


class Notes:
    """Each remark is made once, however many columns and chunks repeat it."""

    def __init__(self) -> None:
        self._notes: dict[str, _Note] = {}

    def add(self, sentence: str, rank: Rank = Rank.CHANGE) -> None:
        """Record a finished sentence."""
        self._notes.setdefault(sentence, _Note(rank, is_template=False))

    def about(self, template: str, column: str, detail: str = "", rank: Rank = Rank.CHANGE) -> None:
        """Add a column to those that ``{columns}`` in the template lists."""
        self._notes.setdefault(template, _Note(rank)).columns.setdefault(column, detail)

    def count(
        self, template: str, number: int, example: str | None = None, rank: Rank = Rank.CHANGE
    ) -> None:
        """Add to the total that ``{count}`` in the template shows, with its first example."""
        if number:
            note = self._notes.setdefault(template, _Note(rank))
            note.count += number
            note.example = example if note.example is None else note.example

    def sentences(self, up_to: Rank = Rank.DETAIL) -> list[str]:
        """List what has been recorded so far."""
        ranked = sorted(self._notes.items(), key=lambda item: item[1].rank)
        return [note.sentence(text) for text, note in ranked if note.rank <= up_to]
