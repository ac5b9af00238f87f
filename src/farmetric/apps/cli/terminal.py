"""Results for a person to read, on standard output. The user's text is never taken as markup."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from farmetric._core.wording import printable
from farmetric.apps.cli.messages import writing_to_pipe
from farmetric.data.tables.cells import format_cell

# In a file or a pipe, a name or a sentence is better left on one line.
_UNBOUNDED = 10_000
_BAR = 12


def _console() -> Console:
    console = Console(width=None if sys.stdout.isatty() else _UNBOUNDED)
    # An old Windows console shows escape codes as text, and captured output would keep them.
    return Console(width=console.width, color_system=None) if console.legacy_windows else console


def _print(content: RenderableType) -> None:
    console = _console()
    with writing_to_pipe(), console.capture() as captured:
        console.print(content)
    text = "".join(line.rstrip() + "\n" for line in captured.get().splitlines())
    with writing_to_pipe():
        sys.stdout.write(text.encode(console.encoding, "backslashreplace").decode(console.encoding))
        # So that notes on standard error keep their place when both go to one log.
        sys.stdout.flush()


def line(text: str = "", style: str = "") -> None:
    _print(Text(printable(text), style))


def heading(text: str) -> None:
    line()
    line(text, "bold")


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]], right: Iterable[int] = ()) -> None:
    """Show aligned cells. ``right`` lists the positions of the columns of numbers."""
    grid = Table(box=None, pad_edge=False, header_style="dim", show_header=any(columns))
    numeric = set(right)
    for position, name in enumerate(columns):
        justify: Any = "right" if position in numeric else "left"
        grid.add_column(Text(printable(name)), justify=justify, overflow="fold")
    for row in rows:
        grid.add_row(*(c if isinstance(c, Text) else Text(printable(format_cell(c))) for c in row))
    _print(Padding(grid, (0, 0, 0, 2), expand=False))


def fits(cells: Iterable[int]) -> bool:
    """Tell whether columns of these widths fit across the screen."""
    return sum(width + 2 for width in cells) <= min(_console().width, 200)


def bar(value: float, longest: float, style: str = "cyan") -> Text:
    mark = "#" if _console().options.ascii_only else "█"
    return Text(mark * round(_BAR * abs(value) / longest) if longest else "", style)
