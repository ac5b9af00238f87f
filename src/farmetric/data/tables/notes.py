"""Collect notes on how a table was read: one per finding, with the most important first."""

from dataclasses import dataclass, field
from enum import IntEnum

from farmetric._core.errors import Option
from farmetric._core.wording import quote

# This advice ends every note about a guessed kind.
SET_KIND_ADVICE = Option("column_kinds", text="set --kind or column_kinds")


class NoteRank(IntEnum):
    """A note's rank decides how early it is shown."""

    DOUBT = 0  # values may be wrong, or are lost
    CHANGE = 1  # something that is not data was skipped, or a guess was made
    DETAIL = 2  # how something was read, with little doubt


@dataclass
class _Note:
    """A note accumulates what fills the ``{columns}`` and ``{count}`` of one template."""

    rank: NoteRank
    is_template: bool = True
    column_details: dict[str, str] = field(default_factory=dict)
    count: int = 0
    example: str | None = None

    def render(self, text: str) -> str:
        """Return the text with its placeholders filled in."""
        if not self.is_template:
            return text
        count = f"{self.count:,}"
        if self.example is not None:
            count += f" (such as {quote(self.example)})"
        return text.format(columns=self._list_columns(), count=count)

    def _list_columns(self, max_named: int = 5) -> str:
        """Name the first columns, each with its detail, and count the rest."""
        entries = []
        for name, detail in list(self.column_details.items())[:max_named]:
            entries.append(f"{quote(name)} ({detail})" if detail else quote(name))
        listing = ", ".join(entries)
        n_unnamed = len(self.column_details) - len(entries)
        if n_unnamed:
            listing += f" and {n_unnamed:,} more"
        return listing


class Notes:
    """Collect notes so that each is made once, however many columns and chunks repeat it."""

    def __init__(self) -> None:
        self._notes: dict[str, _Note] = {}

    def add(self, sentence: str, rank: NoteRank = NoteRank.CHANGE) -> None:
        """Record a finished sentence."""
        self._notes.setdefault(sentence, _Note(rank, is_template=False))

    def add_column(
        self, template: str, column: str, detail: str = "", rank: NoteRank = NoteRank.CHANGE
    ) -> None:
        """Add a column to those that ``{columns}`` in the template lists."""
        note = self._notes.setdefault(template, _Note(rank))
        note.column_details.setdefault(column, detail)

    def count(
        self,
        template: str,
        number: int,
        example: str | None = None,
        rank: NoteRank = NoteRank.CHANGE,
    ) -> None:
        """Add to the total that ``{count}`` in the template shows, with its first example."""
        if not number:
            return
        note = self._notes.setdefault(template, _Note(rank))
        note.count += number
        if note.example is None:
            note.example = example

    def sentences(self, up_to: NoteRank = NoteRank.DETAIL) -> list[str]:
        """Return the notes so far, in the order of their ranks and up to this one."""
        ranked = sorted(self._notes.items(), key=lambda item: item[1].rank)
        return [note.render(text) for text, note in ranked if note.rank <= up_to]
