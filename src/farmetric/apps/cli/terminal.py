"""Print results for a person on standard output, never taking the user's text as markup."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console, JustifyMethod, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from farmetric._core.wording import printable
from farmetric.apps.cli.messages import writing_to_pipe
from farmetric.data.tables.cells import format_cell

# In a file or a pipe, a sentence is better left on one line, but a table's cells are wrapped.
_UNBOUNDED_WIDTH = 10_000
_MAX_TABLE_WIDTH = 160


def _console() -> Console:
    """Return a console for the current standard output, which a caller may have replaced."""
    console = Console(width=None if sys.stdout.isatty() else _UNBOUNDED_WIDTH)
    # An old Windows console shows escape codes as text, and captured output would keep them.
    return Console(width=console.width, color_system=None) if console.legacy_windows else console


def _print(content: RenderableType, max_width: int = _UNBOUNDED_WIDTH) -> None:
    """Print without trailing spaces, and escape what the stream's encoding cannot hold."""
    console = _console()
    with writing_to_pipe(), console.capture() as captured:
        console.print(content, width=min(console.width, max_width))
    text = "".join(line.rstrip() + "\n" for line in captured.get().splitlines())
    with writing_to_pipe():
        sys.stdout.write(text.encode(console.encoding, "backslashreplace").decode(console.encoding))
        # So that notes on standard error keep their place when both go to one log.
        sys.stdout.flush()


def line(text: str = "", style: str = "") -> None:
    """Print a line of text, in a Rich ``style`` such as "dim"."""
    _print(Text(printable(text), style))


def heading(text: str) -> None:
    """Print an empty line, and then the text in bold."""
    line()
    line(text, "bold")


def table(
    columns: Sequence[str], rows: Iterable[Sequence[object]], right: Iterable[int] = ()
) -> None:
    """Show aligned cells. ``right`` lists the positions of the columns of numbers."""
    grid = Table(box=None, pad_edge=False, header_style="dim", show_header=any(columns))
    numeric = set(right)
    for position, name in enumerate(columns):
        justify: JustifyMethod = "right" if position in numeric else "left"
        grid.add_column(Text(printable(name)), justify=justify, overflow="fold")
    for row in rows:
        grid.add_row(*map(_as_text, row))
    _print(Padding(grid, (0, 0, 0, 2), expand=False), _MAX_TABLE_WIDTH)


def _as_text(cell: object) -> Text:
    return cell if isinstance(cell, Text) else Text(printable(format_cell(cell)))


def shorten(cell: object, max_length: int = 200) -> str:
    """Return a cell as one line of text, truncated to ``max_length`` characters."""
    text = " ".join(format_cell(cell).split())
    return text if len(text) <= max_length else text[: max_length - 3] + "..."


def fits(widths: Iterable[int]) -> bool:
    """Tell whether columns of these widths, with their gaps, fit in a table without wrapping."""
    return sum(width + 2 for width in widths) <= min(_console().width, _MAX_TABLE_WIDTH)


def bar(value: float, largest: float, style: str = "cyan", full_length: int = 12) -> Text:
    """Return a bar for the value's magnitude. That of ``largest`` is ``full_length`` long."""
    mark = "#" if _console().options.ascii_only else "█"
    length = round(full_length * abs(value) / largest) if largest else 0
    return Text(mark * length, style)
