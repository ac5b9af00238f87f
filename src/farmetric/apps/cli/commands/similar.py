"""List the stored rows most like a given row

The queries are the rows of a table, one row given by --query, or else stored
rows, each excluded from its own neighbours. A query that has only some of the
model's columns is compared on those. The result has one row per neighbour:
`query`, `rank`, `id`, `label` (its target), `distance`, the kept columns and
those that `fit --carry` stored. In a pipe it is CSV.

With --adjust, a regressor's neighbours are comparables. Each one's target is
adjusted for the columns in which it differs, and their weighted mean is the
indicated value. A terminal or a workbook gets an appraiser's grid. Other formats
get `weight`, `adjusted`, `poor` and an `adjustment_COLUMN` for each kept column.

examples:
  farmetric similar model.farm --row C-1042
  farmetric similar houses.farm new.csv --row 3 --where "sold >= 2024-01-01"
  farmetric similar tickets.farm --query "text=My card has not come"
  farmetric similar model.farm new.csv --n-neighbors 10 -o neighbours.xlsx
  farmetric similar houses.farm new.csv --adjust -o comparables.xlsx
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from farmetric._core.errors import UsageError
from farmetric._core.wording import format_count
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    import pandas as pd

    from farmetric.workflows.answers.comparables import Comparables
    from farmetric.workflows.answers.similar import SimilarRows

USAGE = "MODEL [TABLE] [--row ID]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the query rows", nargs="?")
    shared.add_row(parser)
    shared.add_query(parser)
    add = parser.add_argument
    add(
        "--where",
        action="append",
        metavar="CONDITION",
        help="search only the rows that meet it, such as 'price < 300 and team in (a, b)'",
    )
    add(
        "--n-neighbors",
        type=shared.whole_number(1),
        default=5,
        metavar="N",
        help="the number of neighbours per query (5)",
    )
    add("--adjust", action="store_true", help="value each row from its adjusted neighbours")
    shared.add_id(parser)
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Find the neighbours, and show them on a terminal or write them as a table."""
    from farmetric.apps.cli.output import is_on_screen, write_rows
    from farmetric.workflows.answers.similar import SimilarJob
    from farmetric.workflows.reading.files import NewRowsFile

    on_screen = is_on_screen(options.output, options.json)
    file = build(NewRowsFile, options, max_shown=shared.ROWS_ON_SCREEN if on_screen else None)
    if on_screen and file.table is None and not (file.row or file.query):
        raise UsageError("Give a TABLE or --row ID, or -o to list every training row.")
    if options.adjust:
        from farmetric.workflows.answers.comparables import ComparablesJob

        _give_comparables(build(ComparablesJob, options, file=file).run(listener), options)
        return
    similar = build(SimilarJob, options, file=file, with_query_cells=on_screen).run(listener)
    if on_screen:
        _show(similar)
    else:
        frames = (matches.neighbours for matches in similar.chunks)
        write_rows(frames, options.output, options.json, options.bom)


def _give_comparables(comparables: "Comparables", options: Namespace) -> None:
    """Give a person grids, on a terminal or in a workbook, and a program one table."""
    from farmetric.apps.cli.grid_terminal import show_grid
    from farmetric.apps.cli.grid_workbook import write_grids
    from farmetric.apps.cli.messages import say
    from farmetric.apps.cli.output import is_on_screen, wants_json, write_rows

    output = options.output
    if is_on_screen(output, options.json):
        for grid in comparables.grids():
            show_grid(grid)
    elif not wants_json(output, options.json) and output.lower().endswith(".xlsx"):
        count = write_grids(comparables.grids(), output)
        say(f"Wrote {format_count(count, 'grid')} to {output}.")
    else:
        write_rows(comparables.frames(), output, options.json, options.bom)


def _show(similar: "SimilarRows") -> None:
    """Show a table for each query, with as many of the important columns as fit the screen."""
    ranked_columns = similar.ranked_columns()
    for queries, neighbours in similar.chunks:
        assert queries is not None
        _show_chunk(queries, neighbours, ranked_columns, similar.target)


def _show_chunk(
    queries: "pd.DataFrame",
    neighbours: "pd.DataFrame",
    ranked_columns: list[str],
    target: str | None,
    max_columns: int = 20,
) -> None:
    """Show the table of each of these queries, whose first line is the query itself."""
    from farmetric._core.wording import unique_column_name
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell
    from farmetric.workflows.answers.similar import QUERY_LABEL

    # After "query" and "rank" come the id, any label and the distance, which are always shown.
    leading = list(neighbours.columns[2 : neighbours.columns.get_loc("distance") + 1])
    # Among the neighbours, a stored column was renamed if it clashed with one of those names.
    reserved = [*leading, "query", "rank"]
    name_in_queries = {unique_column_name(name, reserved): name for name in ranked_columns}
    stored = [name for name in name_in_queries if name in neighbours]
    name_in_queries["label"] = QUERY_LABEL

    names = [*leading, *stored[:max_columns]]
    cells = neighbours[names].map(terminal.shorten)
    cells["distance"] = neighbours["distance"].map("{:.3f}".format)
    header = [target if name == "label" and target else name for name in names]
    n_shown = _count_fitting_columns(header, cells, minimum=len(leading) + 1)
    names = names[:n_shown]
    header = header[:n_shown]
    id_and_label = leading[:-1]
    numeric = [
        position
        for position, name in enumerate(names)
        if name not in id_and_label and neighbours[name].dtype.kind in "iuf"
    ]

    query_ids = neighbours["query"][neighbours["rank"] == 1]
    for position, query_id in query_ids.items():
        query = queries.iloc[position]
        query_line = [terminal.shorten(query_id)]
        query_line += [terminal.shorten(query.get(name_in_queries.get(name))) for name in names[1:]]
        query_line[leading.index("distance")] = "query"
        terminal.heading(f"Training rows most like {format_cell(query_id)}")
        lines = [query_line, *cells.loc[[position], names].to_numpy()]
        terminal.table(header, lines, right=numeric)
    n_hidden = len(leading) + len(stored) - n_shown
    if n_hidden:
        terminal.line()
        terminal.line(f"No room for {format_count(n_hidden, 'more column')}; -o writes all.")


def _count_fitting_columns(
    header: list[str], cells: "pd.DataFrame", minimum: int, wrap_width: int = 30
) -> int:
    """Count the leading columns that fit across the screen, but drop none of the first ``minimum``.

    Long text wraps, so no column counts as wider than ``wrap_width``.
    """
    from farmetric.apps.cli import terminal

    widths = [
        min(max(map(len, [title, *cells[name]])), wrap_width)
        for title, name in zip(header, cells.columns, strict=True)
    ]
    # The query's own line may be a little wider.
    margin = 4
    n_columns = len(widths)
    while n_columns > minimum and not terminal.fits([*widths[:n_columns], margin]):
        n_columns -= 1
    return n_columns
