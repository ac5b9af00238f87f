"""Show an appraiser's grid to a person at a terminal."""

from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from farmetric.apps.cli import terminal
from farmetric.data.tables.cells import format_cell
from farmetric.questions.comparables.grid import Grid


def show_grid(grid: Grid) -> None:
    """Show the subject beside its comparables, in as many tables as it takes to fit the screen."""
    terminal.heading(f"Valuation of {format_cell(grid.subject_id)}")
    lines = _lines(grid)
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    # The title and the subject lead each table, and a comparable takes two columns.
    start = 2
    while start < len(widths):
        stop = len(widths)
        while stop > start + 2 and not terminal.fits([*widths[:2], *widths[start:stop]]):
            stop -= 2
        header, *rows = [[*line[:2], *line[start:stop]] for line in lines]
        terminal.table(header, rows, right=range(1, len(header)))
        terminal.line()
        start = stop

    conclusion = [
        (f"Indicated {grid.target}", _amount(grid, grid.indicated)),
        (grid.estimate_title, _amount(grid, grid.estimate)),
        (grid.range_title, f"{_amount(grid, grid.lower)} to {_amount(grid, grid.upper)}"),
    ]
    terminal.table(["", ""], conclusion)
    terminal.line()
    for note in grid.notes:
        terminal.line(note, "dim")


def _lines(grid: Grid) -> list[list[str]]:
    """Return the header and the lines of the whole grid, as text."""
    blanks = [""] * len(grid.labels)
    lines = []

    def add(
        title: str, subject: Any, cells: Sequence[Any], amounts: Sequence[str] = blanks
    ) -> None:
        line = [terminal.shorten(title, 28), terminal.shorten(subject, 20)]
        for cell, amount in zip(cells, amounts, strict=True):
            line += [terminal.shorten(cell, 20), amount]
        lines.append(line)

    def plain(amounts: list[float]) -> list[str]:
        return [_amount(grid, amount) for amount in amounts]

    def signed(amounts: list[float]) -> list[str]:
        return [_amount(grid, amount, "+") if amount else "" for amount in amounts]

    def shares(amounts: list[float], sign: str) -> list[str]:
        return ["" if share is None else f"{share:{sign}z.1%}" for share in grid.shares(amounts)]

    add("", "Subject", [f"No. {rank}" for rank in range(1, len(blanks) + 1)])
    for line in grid.descriptions:
        add(line.title, line.subject, line.cells)
    subject_label = None if grid.subject_label is None else _amount(grid, grid.subject_label)
    add(grid.target, subject_label, plain(grid.labels))
    for line in grid.adjustments:
        add(line.title, line.subject, line.cells, signed(line.amounts or []))
    add("Net adjustment", None, shares(grid.net, "+"), signed(grid.net))
    add("Gross adjustment", None, shares(grid.gross, ""), plain(grid.gross))
    add(f"Adjusted {grid.target}", None, plain(grid.adjusted))
    add("Weight", None, [f"{weight:.0%}" for weight in grid.weights])
    for reason in dict.fromkeys(reason for reasons in grid.cautions for reason in reasons):
        add(f"Poor: {reason}", None, ["yes" if reason in marks else "" for marks in grid.cautions])
    return lines


def _amount(grid: Grid, amount: float, sign: str = "") -> str:
    return f"{amount:{sign}z,.{grid.decimals}f}"
