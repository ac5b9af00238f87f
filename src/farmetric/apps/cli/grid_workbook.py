"""Write appraisers' grids as a workbook, in which each prints on a page of its own."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, time
from itertools import islice
from typing import Any

from farmetric._core.atomic import output_stream
from farmetric._core.errors import InputError
from farmetric.data.files.workbook import new_workbook, write_cell
from farmetric.data.tables.cells import format_cell
from farmetric.questions.comparables.grid import Grid

# A sheet can have about so many page breaks.
MAX_GRIDS = 1000
_HEADER = {"bold": True, "font_color": "white", "bg_color": "#1F3A5F"}
_TOTAL = {"bold": True, "bg_color": "#E8EEF5"}
_CAUTION = {"font_color": "#B3261E", "italic": True}
_RULE = {"bottom": 1, "bottom_color": "#D0D5DD"}
_DIVIDER = {"left": 1, "left_color": "#98A2B3"}


def write_grids(grids: Iterable[Grid], path: str) -> int:
    """Write the grids, after a sheet that sums them up if there are several. Return their count."""
    listed = list(islice(grids, MAX_GRIDS + 1))
    if len(listed) > MAX_GRIDS:
        raise InputError(
            f"A workbook holds at most {MAX_GRIDS:,} grids. Choose fewer subjects, or write CSV or "
            "Parquet, with a line for each comparable."
        )
    with output_stream(path) as stream, new_workbook(stream) as book:
        if len(listed) > 1:
            _write_summary(_Sheet(book, "Summary"), listed)
        sheet = _Sheet(book, "Comparables")
        n_comparables = max(len(grid.labels) for grid in listed)
        sheet.set_widths([25, 14, *[14, 12] * n_comparables])
        page_breaks = []
        for grid in listed:
            _write_grid(sheet, grid)
            page_breaks.append(sheet.row)
        sheet.worksheet.set_h_pagebreaks(page_breaks[:-1])
    return len(listed)


class _Sheet:
    """This writes a worksheet from top to bottom, and fits it to the width of a page."""

    def __init__(self, book: Any, name: str) -> None:
        self._book = book
        self._formats: dict[tuple[Any, ...], Any] = {}
        self.worksheet = book.add_worksheet(name)
        self.worksheet.hide_gridlines(2)
        self.worksheet.set_landscape()
        self.worksheet.set_margins(0.4, 0.4, 0.6, 0.6)
        self.worksheet.fit_to_pages(1, 0)
        self.row = 0

    def set_widths(self, widths: Sequence[int]) -> None:
        """Set the widths of the leading columns, in characters."""
        for column, width in enumerate(widths):
            self.worksheet.set_column(column, column, width)

    def add_row(self, cells: Iterable[tuple[Any, dict[str, Any]]] = ()) -> None:
        """Write the next row, given each cell with its XlsxWriter properties."""
        for column, (cell, properties) in enumerate(cells):
            if isinstance(cell, date):
                has_time = isinstance(cell, datetime) and cell.time() != time()
                date_format = "yyyy-mm-dd hh:mm" if has_time else "yyyy-mm-dd"
                properties = properties | {"num_format": date_format}
            key = tuple(sorted(properties.items()))
            if key not in self._formats:
                self._formats[key] = self._book.add_format(properties | {"valign": "top"})
            write_cell(self.worksheet, self.row, column, cell, self._formats[key])
        self.row += 1


def _write_summary(sheet: _Sheet, grids: list[Grid]) -> None:
    """Write a row for each subject."""
    first = grids[0]
    titles = [f"Indicated {first.target}", first.estimate_title, f"{first.range_title}, from", "to"]
    sheet.set_widths([20, 24, 24, 22, 14, 18])
    sheet.worksheet.freeze_panes(1, 0)
    right = _HEADER | {"align": "right", "text_wrap": True}
    header = [(title, right) for title in (*titles, "Poor comparables")]
    sheet.add_row([(first.descriptions[0].title, _HEADER), *header])
    for grid in grids:
        style = _RULE | {"num_format": _amount_format(grid)}
        figures = [
            (figure, style) for figure in (grid.indicated, grid.estimate, grid.lower, grid.upper)
        ]
        n_poor = sum(map(bool, grid.cautions))
        subject = (grid.descriptions[0].subject, _RULE | {"align": "left"})
        sheet.add_row([subject, *figures, (n_poor, _RULE)])


def _write_grid(sheet: _Sheet, grid: Grid) -> None:
    """Write one subject's conclusion, its comparables and the notes."""
    amount = _amount_format(grid)
    sheet.add_row(
        [(f"Valuation of {format_cell(grid.subject_id)}", {"bold": True, "font_size": 15})]
    )
    sheet.add_row()
    figure = {"num_format": amount}
    sheet.add_row([(f"Indicated {grid.target}", _TOTAL), (grid.indicated, _TOTAL | figure)])
    sheet.add_row([(grid.estimate_title, {}), (grid.estimate, figure)])
    upper = {"num_format": f'" to "{amount};" to -"{amount}', "align": "left"}
    sheet.add_row([(grid.range_title, {}), (grid.lower, figure), (grid.upper, upper)])
    sheet.add_row()
    _write_comparison(sheet, grid)
    sheet.add_row()
    for note in grid.notes:
        sheet.add_row([(note, {"font_color": "#667085", "font_size": 9})])
    sheet.add_row()


def _write_comparison(sheet: _Sheet, grid: Grid) -> None:
    """Write the subject beside its comparables, each of which has a cell and an amount a line."""
    amount = _amount_format(grid)
    signed = f"+{amount};-{amount};"
    blanks = [None] * len(grid.labels)

    def add_line(
        title: str | None,
        subject: Any,
        cells: Sequence[Any],
        amounts: Sequence[Any],
        formats: tuple[str, str] = ("General", signed),
        style: dict[str, Any] = _RULE,
    ) -> None:
        left = style | _DIVIDER | {"num_format": formats[0], "align": "right", "text_wrap": True}
        right = style | {"num_format": formats[1], "align": "right"}
        row = [(title, style | {"text_wrap": True}), (subject, left)]
        for cell, figure in zip(cells, amounts, strict=True):
            row += [(cell, left), (figure, right)]
        sheet.add_row(row)

    titles = [f"Comparable {rank}" for rank in range(1, len(blanks) + 1)]
    add_line(None, "Subject", titles, ["Adjustment"] * len(blanks), ("@", "@"), _HEADER)
    for line in grid.descriptions:
        add_line(line.title, line.subject, line.cells, blanks)
    add_line(grid.target, grid.subject_label, grid.labels, blanks, (amount, amount), _TOTAL)
    for line in grid.adjustments:
        add_line(line.title, line.subject, line.cells, line.amounts or blanks)
    add_line("Net adjustment", None, grid.shares(grid.net), grid.net, ("+0.0%;-0.0%;0.0%", signed))
    add_line("Gross adjustment", None, grid.shares(grid.gross), grid.gross, ("0.0%", amount))
    add_line(f"Adjusted {grid.target}", None, grid.adjusted, blanks, (amount, amount), _TOTAL)
    add_line("Weight", None, grid.weights, blanks, ("0%", amount))
    if any(grid.cautions):
        cautions = [", ".join(reasons) or None for reasons in grid.cautions]
        add_line("Poor comparable", None, cautions, blanks, style=_RULE | _CAUTION)


def _amount_format(grid: Grid) -> str:
    """Return Excel's number format for an amount of the target."""
    return f"#,##0.{'0' * grid.decimals}".removesuffix(".")
