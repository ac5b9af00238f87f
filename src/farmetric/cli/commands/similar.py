"""List the training rows most like a given row

Ask about the rows of a table, or with no table about training rows, each of
which is left out of its own answer. The result has a line a neighbour: `query`,
`rank`, `id`, `label` (its target), `distance` and the kept columns. In a pipe it
is CSV.

examples:
  farmetric similar model.farm --row C-1042
  farmetric similar model.farm new.csv --row 3 --n-neighbors 10
  farmetric similar model.farm new.csv -o neighbours.xlsx
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import Any

from farmetric.cli import options as shared
from farmetric.wording import (
    counted,
)

USAGE = "MODEL [TABLE] [--row ID]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "new rows to ask about", nargs="?")
    shared.add_row(parser)
    parser.add_argument(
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

    from farmetric import similar
    from farmetric.cli.facts import Facts
    from farmetric.cli.new_rows import NewRows
    from farmetric.cli.output import check_outputs, write_rows
    from farmetric.cli.saved import open_predictor
    from farmetric.cli.terminal import first_rows
    from farmetric.storage.model_file import estimator_of

    check_outputs([options.output], [options.model, options.table])
    saved, _ = open_predictor(options.model)
    model, count = estimator_of(saved), options.n_neighbors
    on_screen = options.output == "-" and sys.stdout.isatty() and not options.json
    frames: Iterable[Any]
    if options.table is None:
        if on_screen and not options.row:
            raise shared.UsageError("Give a TABLE or --row ID, or -o to list every training row.")
        frames = [similar(model, ids=options.row or None, n_neighbors=count)]
    else:
        rows = NewRows(saved, options)
        chunks = rows.chosen(count * (5 + len(rows.needed)))
        chunks = first_rows(chunks) if on_screen and not options.row else chunks
        frames = (similar(model, chunk, n_neighbors=count) for chunk in chunks)
    if on_screen:
        _show(frames, model.feature_importances_[model.get_support()], Facts.of(saved).target)
    else:
        write_rows(frames, options.output, options.json, options.bom)


def _show(frames: Iterable[Any], importances: Any, target: str | None) -> None:
    """A table a query, with as many of the most important columns as fit across the screen."""
    from farmetric.cli import terminal
    from farmetric.tables.cells import shown

    for frame in frames:
        values = list(frame.columns[-len(importances) :][(-importances).argsort(kind="stable")])
        names = ["id", "label", "distance", *values[:20]]
        cells = frame[names].map(shown)
        cells["distance"] = frame["distance"].map("{:.3f}".format)
        widths = [max(map(len, [name, *cells[name]])) for name in names]
        while len(names) > 4 and not terminal.fits(widths[: len(names)]):
            names.pop()
        numeric = [i for i, name in enumerate(names) if i > 1 and frame[name].dtype.kind in "iuf"]
        for position, query in frame["query"][frame["rank"] == 1].items():
            terminal.heading(f"Training rows most like {shown(query)}")
            terminal.table(
                [names[0], target or "label", *names[2:]],
                cells.loc[[position], names].to_numpy(),
                numeric,
            )
        if hidden := len(values) + 3 - len(names):
            terminal.line()
            terminal.line(f"No room for {counted(hidden, 'more column')}; -o writes all.")
