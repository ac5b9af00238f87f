"""Find small changes that would give a row another prediction

For each row it lists a few different sets of changes, the fewest first. New
values come from near training rows. They describe the model, and are no causes.
Text, vectors, dates, the time column and columns that identify subjects are
fixed unless you name them, since a new value would be another person's.
The result has `query`, `rank`, the new `prediction`, the `changes` in words and
the kept columns. A row for which none is found is named, and has no line.

examples:
  farmetric counterfactuals loans.farm new.csv --want good --fixed age,sex
  farmetric counterfactuals loans.farm new.csv --want good --row A-17 \\
      --increase-only tenure -o options.xlsx
  farmetric counterfactuals price.farm new.csv --want 200000..250000
  farmetric counterfactuals profit.farm new.csv --want=-500..
"""

from argparse import ArgumentParser, Namespace
from typing import Any

from farmetric._core.wording import format_class, format_number, percent
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL TABLE --want GOAL"
_LIMITS = {
    "--fixed": "not change",
    "--increase-only": "only rise",
    "--decrease-only": "only fall",
    "--free": "change, though it is fixed by default",
}


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to ask about", nargs="?")
    add = parser.add_argument
    add(
        "--want",
        required=True,
        metavar="GOAL",
        help="a class; or for a number LOW..HIGH, LOW.. or ..HIGH",
    )
    for name, limit in _LIMITS.items():
        what = f"a column that may {limit}; repeat it, or put commas between several"
        add(name, action="append", default=[], metavar="COLUMN", help=what)
    add(
        "-n",
        type=shared.whole_number(1),
        default=3,
        metavar="N",
        help="the most sets for a row (3)",
    )
    shared.add_row(parser)
    shared.add_query(parser)
    shared.add_id(parser)
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    from farmetric.apps.cli.output import is_on_screen, write_rows
    from farmetric.questions.counterfactuals.find import NOT_CAUSAL_CAVEAT
    from farmetric.workflows.answers.counterfactuals import CounterfactualsJob
    from farmetric.workflows.reading.files import NewRowsFile

    on_screen = is_on_screen(options.output, options.json)
    file = build(NewRowsFile, options, max_shown=shared.ROWS_ON_SCREEN if on_screen else None)
    result = build(CounterfactualsJob, options, file=file).run(listener)
    if on_screen:
        for frame in result.frames:
            _show(frame, result.target, result.is_regression)
    else:
        write_rows(result.frames, options.output, options.json, options.bom)
    listener.note(NOT_CAUSAL_CAVEAT)


def _show(frame: Any, target: str | None, is_number: bool) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell

    for _, lines in frame.groupby(level=0):
        terminal.heading(f"What would change {format_cell(lines['query'].iloc[0])}")
        if is_number:
            answers = [f"{target or 'estimate'} {format_number(x)}" for x in lines["prediction"]]
        else:
            pairs = zip(lines["prediction"], lines["probability"], strict=True)
            answers = [
                f"{format_class(target, format_cell(label))} ({percent(share)})"
                for label, share in pairs
            ]
        rows = []
        for rank, changes, answer in zip(lines["rank"], lines["changes"], answers, strict=True):
            first, *rest = (changes or "as it is").split("; ")
            rows += [[rank, first, answer], *(["", each, ""] for each in rest)]
        terminal.table(["", "", ""], rows)
