"""Show the columns and the neighbours behind a prediction

The contributions are Shapley values: they add up from the baseline to the row's
probability or predicted value. Without --row the first 10 rows are shown; -o
and --json cover every row. --reasons gives each row's reason codes on one line.
For more than a few hundred rows, add --fast.

examples:
  farmetric explain model.farm new.csv --row C-1042
  farmetric explain model.farm new.csv --reasons 4 --fast -o reasons.xlsx
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser
from typing import TYPE_CHECKING

from farmetric._core.wording import format_class, format_number, percent
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    import pandas as pd

    from farmetric.questions.explain.explanation import Explanation

USAGE = "MODEL TABLE [--row ID]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to explain")
    shared.add_row(parser)
    shared.add_id(parser)
    shared.add_carry(parser)
    shared.add_positive(parser)
    add = parser.add_argument
    add(
        "--reasons",
        type=shared.whole_number(1),
        metavar="N",
        help="a table of each row's N strongest reasons, for the positive class",
    )
    add(
        "--wording",
        metavar="FILE",
        type=expanduser,
        help=(
            "for --reasons, a table of two columns: a column's name, and the wording to show for it"
        ),
    )
    add(
        "--fast",
        action="store_true",
        help="approximate the contributions with surrogate trees",
    )
    shared.add_output(parser, "write a .csv, .tsv, .parquet or .xlsx table")
    shared.add_bom(parser)
    shared.add_json(parser)
    shared.add_scheduler(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Explain the rows: in words by default, and otherwise as a table or as JSON."""
    from farmetric.apps.cli import output
    from farmetric.workflows.answers.explain import ExplainJob
    from farmetric.workflows.reading.files import NewRowsFile

    path = options.output or "-"
    is_in_words = not (options.reasons or options.output is not None or options.json)
    max_shown = shared.ROWS_ON_SCREEN if is_in_words else None
    job = build(ExplainJob, options, file=build(NewRowsFile, options, max_shown=max_shown))
    if options.scheduler is not None:
        output.confirm_written(job.run_on_cluster(options.scheduler, path, listener), path)
        return

    explanations = job.run(listener)
    if is_in_words:
        for explanation in explanations.whole():
            _show(explanation, explanations.rows.facts.target)
    elif not options.reasons and output.wants_json(path, options.json):
        output.write_json(explanations.items(), path)
    else:
        frames = explanations.frames()
        if options.reasons and output.is_on_screen(options.output, options.json):
            first_figure = "prediction" if explanations.rows.is_regression else "probability"
            frames = (output.round_for_screen(frame, first_figure) for frame in frames)
        output.write_rows(frames, path, options.json, options.bom)


def _show(explanation: "Explanation", target: str | None) -> None:
    """Show each row's reasons, and its neighbours if the model stores rows."""
    n_rows = len(explanation.summary)
    for row in range(n_rows):
        _show_reasons(explanation, row, target)
        n_neighbours = len(explanation.neighbors) // n_rows
        if n_neighbours:
            start = row * n_neighbours
            _show_neighbours(explanation.neighbors.iloc[start : start + n_neighbours], target)


def _show_reasons(
    explanation: "Explanation", row: int, target: str | None, max_columns: int = 10
) -> None:
    """Show a row's prediction, and the contributions that lead to it from a typical row's."""
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell
    from farmetric.questions.explain.reasons import break_down

    [summary] = explanation.summary.iloc[[row]].itertuples()
    breakdown = break_down(explanation, row, max_columns, minus="-")
    if breakdown.label is None:
        quantity = target or "prediction"
        range_width = summary.upper - summary.lower
        lower = format_number(summary.lower, range_width)
        upper = format_number(summary.upper, range_width)
        answer = (
            f"{quantity} {breakdown.total}, with a 90% prediction interval of {lower} to {upper}"
        )
    else:
        quantity = f"probability of {format_class(target, breakdown.label)}"
        predicted_label = format_cell(summary.prediction)
        prediction = format_class(target, predicted_label)
        if predicted_label == breakdown.label:
            answer = f"{prediction} ({percent(summary.probability)})"
        else:
            answer = f"{prediction}, since the {quantity} is {breakdown.total}"
    terminal.heading(f"Row {format_cell(summary.id)}: {answer}")

    largest = max(abs(reason.size) for reason in breakdown.reasons)
    rows: list[list[object]] = [[f"baseline {quantity}", breakdown.baseline, ""]]
    for reason in breakdown.reasons:
        cause = reason.name if reason.value is None else f"{reason.name} = {reason.value}"
        bar = terminal.bar(reason.size, largest, "cyan" if reason.size > 0 else "yellow")
        rows.append([cause, breakdown.figure_with_unit(reason), bar])
    rows.append([f"{quantity} for this row", breakdown.total, ""])
    terminal.table(["", "", ""], rows, right=[1])


def _show_neighbours(neighbours: "pd.DataFrame", target: str | None, max_listed: int = 5) -> None:
    """Show one row's nearest neighbours with their weights, and the sum of the others' weights."""
    from farmetric.apps.cli import terminal

    rows = [
        [neighbour.id, neighbour.label, f"{neighbour.distance:.3f}", f"{neighbour.vote:z.1%}"]
        for neighbour in neighbours.iloc[:max_listed].itertuples()
    ]
    unlisted = neighbours.iloc[max_listed:]
    if len(unlisted):
        rows.append([f"{len(unlisted):,} more", "", "", f"{unlisted['vote'].sum():z.1%}"])
    terminal.line()
    terminal.table(["nearest rows", target or "label", "distance", "weight"], rows, right=[2, 3])
    share = neighbours["vote"].sum()
    if round(share, 2) < 1:
        terminal.line(
            f"The neighbours have {share:z.0%} of the weight in this prediction; the column "
            "effects and any trees have the rest."
        )
