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
from collections.abc import Iterable, Iterator
from typing import Any

from farmetric._core.wording import format_count
from farmetric.apps.cli import options as shared

USAGE = "MODEL [TABLE] [--row ID]"
# On the screen, longer text is cut, and text counts as so wide because it wraps.
_LONGEST, _WRAPPED = 200, 30
# Where a stored query's label is among its cells, under a name that no column has.
_LABEL = "\0label"
# Some queries' own cells, and their neighbours.
Answer = tuple[Any, Any]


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


def run(options: Namespace) -> None:
    if options.table is None and options.id is not None:
        raise shared.UsageError("--id names a column of TABLE. For a training row, use --row ID.")
    if options.query and (options.table is not None or options.row):
        raise shared.UsageError("--query takes the place of TABLE and --row. Leave one out.")

    from farmetric.apps.cli.facts import Facts
    from farmetric.apps.cli.output import is_on_screen, write_rows
    from farmetric.apps.cli.saved import numbered_from_1, open_model, searchable
    from farmetric.questions.similar.lookup import Lookup

    on_screen = is_on_screen(options)
    saved = open_model(options.model)
    record, target = numbered_from_1(searchable(saved)), Facts.of(saved).target
    if on_screen and options.table is None and not (options.row or options.query):
        raise shared.UsageError("Give a TABLE or --row ID, or -o to list every training row.")
    conditions = options.where or [None]
    where = conditions[0] if len(conditions) == 1 else " and ".join(f"({x})" for x in conditions)
    answers = _answers(saved, Lookup.of(record, where, target), options, on_screen)
    if on_screen:
        _show(answers, record, target)
    else:
        write_rows((found for _, found in answers), options.output, options.json, options.bom)


def _answers(saved: Any, lookup: Any, options: Namespace, on_screen: bool) -> Iterator[Answer]:
    import numpy as np
    import pandas as pd

    from farmetric.apps.cli.new_rows import NewRows
    from farmetric.data.files import match_column
    from farmetric.questions.similar.lookup import stored_values
    from farmetric.search.plain import quickest_pool

    count, row_store = options.n_neighbors, lookup.row_store
    chunks: Iterable[Any]
    if options.query:
        given = {match_column(saved.needed, name): [value] for name, value in options.query}
        chunks = [pd.DataFrame(given, pd.Index(["the query"], name="row"))]
    elif options.table is not None:
        rows = NewRows(saved, options, stored=True, in_part=True)
        chunks = rows.chosen(count * (5 + len(row_store.columns)))
        if on_screen and not options.row:
            from farmetric.apps.cli.terminal import first_rows

            chunks = first_rows(chunks)
    else:
        own = lookup.positions(options.row) if options.row else np.arange(len(row_store.points))
        with quickest_pool(len(own), row_store.points.size, saved.n_jobs) as pool:
            found = lookup.of_stored(own, count, pool)
        cells = stored_values(row_store, own) if on_screen else None
        if cells is not None and row_store.labels is not None:
            cells = cells.assign(**{_LABEL: row_store.labels[own]})
        yield cells, found
        return
    for chunk in chunks:
        with quickest_pool(len(chunk), row_store.points.size, saved.n_jobs) as pool:
            found = lookup.of_new(chunk, count, pool).warn_and_unwrap()
        yield chunk, found


def _show(answers: Iterable[Answer], record: Any, target: str | None) -> None:
    """A table a query, with the query first, and as many columns as fit across the screen."""
    from farmetric._core.wording import unique_column_name
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell
    from farmetric.embeddings.model import Adapter

    def cut(cell: Any) -> str:
        text = " ".join(format_cell(cell).split())
        return text if len(text) <= _LONGEST else text[: _LONGEST - 3] + "..."

    # What the user asked to carry comes first, and then the most important columns.
    carried = record.row_store.carried
    order = [] if carried is None else list(carried.names)
    if not isinstance(record, Adapter):
        encoding, importances = record.columns.encoding, record.columns.importances
        order += [
            encoding.names[i] for i in (-importances[encoding.sources]).argsort(kind="stable")
        ]
    for queries, frame in answers:
        fixed = list(frame.columns[2 : frame.columns.get_loc("distance") + 1])
        own = {unique_column_name(name, [*fixed, "query", "rank"]): name for name in order}
        values = [name for name in own if name in frame]
        names, own["label"] = [*fixed, *values[:20]], _LABEL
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
