"""Format a grid as lines of text, for the terminal and the explorer."""

from collections.abc import Sequence
from typing import Any

from farmetric.data.tables.cells import format_cell
from farmetric.questions.comparables.grid import Grid


def grid_as_text(grid: Grid) -> list[list[str]]:
    """Return the header and the lines: a title, the subject, and two texts a comparable."""
    blanks = [""] * len(grid.labels)
    lines = []

    def add(
        title: str, subject: Any, cells: Sequence[Any], amounts: Sequence[str] = blanks
    ) -> None:
        line = [title, format_cell(subject)]
        for cell, amount in zip(cells, amounts, strict=True):
            line += [format_cell(cell), amount]
        lines.append(line)

    def plain(amounts: list[float]) -> list[str]:
        return [format_amount(grid, amount) for amount in amounts]

    def signed(amounts: list[float]) -> list[str]:
        return [format_amount(grid, amount, "+") if amount else "" for amount in amounts]

    def shares(amounts: list[float], sign: str) -> list[str]:
        return ["" if share is None else f"{share:{sign}z.1%}" for share in grid.shares(amounts)]

    add("", "Subject", [f"No. {rank}" for rank in range(1, len(blanks) + 1)])
    for line in grid.descriptions:
        add(line.title, line.subject, line.cells)
    subject_label = None if grid.subject_label is None else format_amount(grid, grid.subject_label)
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


def format_amount(grid: Grid, amount: float, sign: str = "") -> str:
    """Format an amount of the target. With the ``sign`` "+", a positive one has that too."""
    return f"{amount:{sign}z,.{grid.decimals}f}"
