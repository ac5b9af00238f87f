"""Show an appraiser's grid to a person at a terminal."""

from rich.cells import cell_len

from farmetric.apps.cli import terminal
from farmetric.data.tables.cells import format_cell
from farmetric.questions.comparables.grid import Grid
from farmetric.questions.comparables.text import format_amount, grid_as_text


def show_grid(grid: Grid) -> None:
    """Show the subject beside its comparables, in as many tables as it takes to fit the screen."""
    terminal.heading(f"Valuation of {format_cell(grid.subject_id)}")
    lines = [[terminal.shorten(text, 26) for text in line] for line in grid_as_text(grid)]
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
        (f"Indicated {grid.target}", format_amount(grid, grid.indicated)),
        (grid.estimate_title, format_amount(grid, grid.estimate)),
        (
            grid.range_title,
            f"{format_amount(grid, grid.lower)} to {format_amount(grid, grid.upper)}",
        ),
    ]
    terminal.table(["", ""], conclusion)
    terminal.line()
    for note in grid.notes:
        terminal.line(note, "dim")
