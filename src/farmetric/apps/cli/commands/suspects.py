"""List the likely label errors among the training rows

Each row is scored by its out-of-fold prediction. The result has `id`, the
`given` and the `expected` target, the `doubt`, the neighbours that disagree,
and the row's values. Hard examples look like label errors, so check the source.
The screen shows the first 20; a file or a pipe gets every row, ranked.

examples:
  farmetric suspects model.farm
  farmetric suspects model.farm --top 200 -o check.xlsx
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from farmetric._core.wording import format_number, percent
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    import pandas as pd

USAGE = "MODEL"
_SUSPECTS_ON_SCREEN = 20


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    parser.add_argument(
        "--top",
        type=shared.whole_number(1),
        metavar="N",
        help="only the N most likely label errors",
    )
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Rank the rows, and show the first on a terminal or write them all as a table."""
    from farmetric.apps.cli.output import is_on_screen, wants_json, write_rows
    from farmetric.questions.suspects import suspects_as_written
    from farmetric.workflows.answers.suspects import SuspectsJob

    as_json = wants_json(options.output, options.json)
    on_screen = is_on_screen(options.output, options.json)
    default_top = _SUSPECTS_ON_SCREEN if on_screen else None
    top = options.top or default_top
    suspects = build(SuspectsJob, options, top=top).run(listener)
    if on_screen:
        _show(suspects_as_written(suspects.rows), suspects.has_classes)
    else:
        rows = suspects.rows if as_json else suspects_as_written(suspects.rows)
        write_rows([rows], options.output, as_json, options.bom)


def _show(rows: "pd.DataFrame", has_classes: bool) -> None:
    """Show the suspects without their cells, and say what the doubt means."""
    from farmetric.apps.cli import terminal

    if has_classes:
        rows = rows.assign(doubt=rows["doubt"].map(percent))
        meaning = "the out-of-fold probability that the class is not the given one"
        numeric = [3]
    else:
        rows = rows.assign(
            given=rows["given"].map("{:,.15g}".format),
            expected=rows["expected"].map(format_number),
            doubt=rows["doubt"].map("{:.1f}".format),
        )
        meaning = (
            "the absolute residual over half the width of the 90% prediction interval; about 10% "
            "of correct rows exceed 1"
        )
        numeric = [1, 2, 3]
    header = ["id", "given", "expected", "doubt", "neighbours that disagree"]
    terminal.table(header, rows.iloc[:, : len(header)].itertuples(index=False), right=numeric)
    terminal.line()
    terminal.line(f"Doubt is {meaning}. Hard examples look like label errors, so check the source.")
