"""Find small changes that would give a row another prediction

For each row it lists a few diverse counterfactuals, the fewest changes first.
New values come from nearby training rows. They describe the model, and are not
causal. Text, vectors, dates, the time column and columns that identify subjects
are fixed unless you name them, since a new value would be another person's. The
result has `query`, `rank`, the new `prediction`, the `changes` in words and the
kept columns. Rows with no counterfactual are named in a warning.

examples:
  farmetric counterfactuals loans.farm new.csv --want good --fixed age,sex
  farmetric counterfactuals loans.farm new.csv --want good --row A-17 \\
      --increase-only tenure -o options.xlsx
  farmetric counterfactuals price.farm new.csv --want 200000..250000
  farmetric counterfactuals profit.farm new.csv --want=-500..
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from farmetric._core.wording import format_class, format_number, percent
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    import pandas as pd

USAGE = "MODEL TABLE --want GOAL"
# By flag, what a column that it names may do.
_CONSTRAINTS = {
    "--fixed": "not change",
    "--increase-only": "only increase",
    "--decrease-only": "only decrease",
    "--free": "change, though it is fixed by default",
}


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to find counterfactuals for", nargs="?")
    add = parser.add_argument
    add(
        "--want",
        required=True,
        metavar="GOAL",
        help="the desired class; for regression LOW..HIGH, LOW.. or ..HIGH",
    )
    for flag, constraint in _CONSTRAINTS.items():
        help_text = f"a column that may {constraint}; repeat it, or put commas between several"
        add(flag, action="append", default=[], metavar="COLUMN", help=help_text)
    add(
        "-n",
        type=shared.whole_number(1),
        default=3,
        metavar="N",
        help="the maximum number of counterfactuals per row (3)",
    )
    shared.add_row(parser)
    shared.add_query(parser)
    shared.add_id(parser)
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Find the counterfactuals, and show them on a terminal or write them as a table."""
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


def _show(frame: "pd.DataFrame", target: str | None, is_regression: bool) -> None:
    """Show a table for each query, with a line for each change of each counterfactual."""
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell

    for _, counterfactuals in frame.groupby(level=0):
        terminal.heading(f"What would change {format_cell(counterfactuals['query'].iloc[0])}")
        ranks = counterfactuals["rank"]
        answers = _describe_predictions(counterfactuals, target, is_regression)
        rows = []
        for rank, changes, answer in zip(ranks, counterfactuals["changes"], answers, strict=True):
            first_change, *other_changes = (changes or "as it is").split("; ")
            rows.append([rank, first_change, answer])
            rows.extend(["", change, ""] for change in other_changes)
        terminal.table(["", "", ""], rows)


def _describe_predictions(
    counterfactuals: "pd.DataFrame", target: str | None, is_regression: bool
) -> list[str]:
    """Put each counterfactual's estimate, or its class and probability, into words."""
    from farmetric.data.tables.cells import format_cell

    predictions = counterfactuals["prediction"]
    if is_regression:
        return [f"{target or 'estimate'} {format_number(estimate)}" for estimate in predictions]
    return [
        f"{format_class(target, format_cell(label))} ({percent(probability)})"
        for label, probability in zip(predictions, counterfactuals["probability"], strict=True)
    ]
