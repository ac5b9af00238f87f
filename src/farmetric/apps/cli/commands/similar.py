"""List the stored rows most like a given row

Ask about the rows of a table, about one row given by --query, or with neither
about stored rows, each of which is left out of its own answer. A query that has
only some of the model's columns is compared on those. The result has a line a
neighbour: `query`, `rank`, `id`, `label` (its target), `distance`, the kept
columns and those that `fit --carry` stored. In a pipe it is CSV.

examples:
  farmetric similar model.farm --row C-1042
  farmetric similar houses.farm new.csv --row 3 --where "sold >= 2024-01-01"
  farmetric similar tickets.farm --query "text=My card has not come"
  farmetric similar model.farm new.csv --n-neighbors 10 -o neighbours.xlsx
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from farmetric._core.errors import UsageError
from farmetric._core.wording import format_count
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    from farmetric.workflows.answers.similar import SimilarRows

USAGE = "MODEL [TABLE] [--row ID]"
# On the screen, longer text is cut, and text counts as so wide because it wraps.
_LONGEST = 200
_WRAPPED = 30


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "new rows to ask about", nargs="?")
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
        help="the rows to list for each (5)",
    )
    shared.add_id(parser)
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    from farmetric.apps.cli.output import is_on_screen, write_rows
    from farmetric.workflows.answers.similar import SimilarJob
    from farmetric.workflows.reading.files import NewRowsFile

    on_screen = is_on_screen(options.output, options.json)
    file = build(NewRowsFile, options, max_shown=shared.ROWS_ON_SCREEN if on_screen else None)
    similar = build(SimilarJob, options, file=file, with_query_cells=on_screen).run(listener)
    if not on_screen:
        frames = (matches.neighbours for matches in similar.chunks)
        write_rows(frames, options.output, options.json, options.bom)
    elif file.table is None and not (file.row or file.query):
        raise UsageError("Give a TABLE or --row ID, or -o to list every training row.")
    else:
        _show(similar)


def _show(similar: "SimilarRows") -> None:
    """Show a table a query, with the query first, and as many columns as fit across the screen."""
    from farmetric._core.wording import unique_column_name
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell
    from farmetric.workflows.answers.similar import QUERY_LABEL

    def cut(cell: Any) -> str:
        text = " ".join(format_cell(cell).split())
        return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."

    order = similar.ranked_columns()
    target = similar.target
    for queries, frame in similar.chunks:
        fixed = list(frame.columns[2 : frame.columns.get_loc("distance") + 1])
        own = {unique_column_name(name, [*fixed, "query", "rank"]): name for name in order}
        values = [name for name in own if name in frame]
        names = [*fixed, *values[:20]]
        own["label"] = QUERY_LABEL
        cells = frame[names].map(cut).assign(distance=frame["distance"].map("{:.3f}".format))
        header = [target or name if name == "label" else name for name in names]
        widths = [
            min(max(map(len, [a, *cells[b]])), _WRAPPED) for a, b in zip(header, names, strict=True)
        ]
        # The query's own line may be a little wider.
        while len(names) > len(fixed) + 1 and not terminal.fits([*widths[: len(names)], 4]):
            del names[-1], header[-1]
        is_number = (name not in fixed[:-1] and frame[name].dtype.kind in "iuf" for name in names)
        numeric = [i for i, holds in enumerate(is_number) if holds]
        for position, query in frame["query"][frame["rank"] == 1].items():
            row = queries.iloc[position]
            first = [cut(query), *(cut(row.get(own.get(name))) for name in names[1:])]
            first[len(fixed) - 1] = "query"
            terminal.heading(f"Training rows most like {format_cell(query)}")
            terminal.table(header, [first, *cells.loc[[position], names].to_numpy()], numeric)
        if hidden := len(fixed) + len(values) - len(names):
            terminal.line()
            terminal.line(f"No room for {format_count(hidden, 'more column')}; -o writes all.")
