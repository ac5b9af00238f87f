"""Show the columns and the neighbours behind a prediction

Each column's contribution leads from a typical row's probability, or estimate,
to this row's. Without --row the first 10 rows are shown; -o and --json cover
every row. --reasons gives one line a row, from which a letter can be written.
For more than a few hundred rows, add --fast.

examples:
  farmetric explain model.farm new.csv --row C-1042
  farmetric explain model.farm new.csv --reasons 4 --fast -o reasons.xlsx
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser
from typing import Any

from farmetric._core.wording import format_class, format_number, percent
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL TABLE [--row ID]"
_MOST_COLUMNS = 10
_MOST_NEIGHBOURS = 5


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
        help="for --reasons, a table of two columns: a column's name, and your words for it",
    )
    add(
        "--fast",
        action="store_true",
        help="take the contributions from trees that follow the model",
    )
    shared.add_output(parser, "write a .csv, .tsv, .parquet or .xlsx table")
    shared.add_bom(parser)
    shared.add_json(parser)
    shared.add_scheduler(parser)


def run(options: Namespace, listener: Listener) -> None:
    from farmetric.apps.cli import output
    from farmetric.workflows.answers.explain import ExplainJob
    from farmetric.workflows.reading.files import NewRowsFile

    path = options.output or "-"
    is_narrated = not (options.reasons or options.output is not None or options.json)
    max_shown = shared.ROWS_ON_SCREEN if is_narrated else None
    job = build(ExplainJob, options, file=build(NewRowsFile, options, max_shown=max_shown))
    if options.scheduler is not None:
        output.confirm_written(job.run_on_cluster(options.scheduler, path, listener), path)
        return

    explanations = job.run(listener)
    if is_narrated:
        for explanation in explanations.whole():
            _show(explanation, explanations.rows.facts.target)
    elif not options.reasons and output.wants_json(path, options.json):
        output.write_json(explanations.items(), path)
    else:
        frames = explanations.frames()
        if options.reasons and output.is_on_screen(options.output, options.json):
            first_figure = "prediction" if explanations.rows.is_regression else "probability"
            frames = (output.rounded(frame, first_figure) for frame in frames)
        output.write_rows(frames, path, options.json, options.bom)


def _show(explanation: Any, target: str | None) -> None:
    """Show each row's reasons, and its neighbours if the model stores rows."""
    n_rows = len(explanation.summary)
    for row in range(n_rows):
        _show_reasons(explanation, row, target)
        if n_neighbours := len(explanation.neighbors) // n_rows:
            start = row * n_neighbours
            _show_neighbours(explanation.neighbors.iloc[start : start + n_neighbours], target)


def _show_reasons(why: Any, row: int, target: str | None) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell
    from farmetric.questions.explain.reasons import break_down

    [summary] = why.summary.iloc[[row]].itertuples()
    story = break_down(why, row, _MOST_COLUMNS, minus="-")
    if story.label is None:
        what = target or "estimate"
        lower, upper = (
            format_number(x, summary.upper - summary.lower) for x in (summary.lower, summary.upper)
        )
        answer = f"{what} {story.total}, with a 90% range of {lower} to {upper}"
    else:
        what = f"chance of {format_class(target, story.label)}"
        answer = (
            f"{format_class(target, format_cell(summary.prediction))} "
            f"({percent(summary.probability)})"
        )
        if format_cell(summary.prediction) != story.label:
            answer = (
                f"{format_class(target, format_cell(summary.prediction))}, since the {what} is "
                f"{story.total}"
            )
    terminal.heading(f"Row {format_cell(summary.id)}: {answer}")
    longest = max(abs(reason.size) for reason in story.reasons)
    cells = [
        [
            reason.name if reason.value is None else f"{reason.name} = {reason.value}",
            reason.figure + story.unit,
            terminal.bar(reason.size, longest, "cyan" if reason.size > 0 else "yellow"),
        ]
        for reason in story.reasons
    ]
    cells = [
        [f"{what} for a typical row", story.baseline, ""],
        *cells,
        [f"{what} for this row", story.total, ""],
    ]
    terminal.table(["", "", ""], cells, [1])


def _show_neighbours(neighbours: Any, target: str | None) -> None:
    from farmetric.apps.cli import terminal

    cells = [
        [each.id, each.label, f"{each.distance:.3f}", f"{each.vote:z.1%}"]
        for each in neighbours.iloc[:_MOST_NEIGHBOURS].itertuples()
    ]
    if len(rest := neighbours.iloc[_MOST_NEIGHBOURS:]):
        cells.append([f"{len(rest):,} more", "", "", f"{rest['vote'].sum():z.1%}"])
    terminal.line()
    terminal.table(["nearest rows", target or "label", "distance", "weight"], cells, [2, 3])
    share = neighbours["vote"].sum()
    if round(share, 2) < 1:
        terminal.line(
            f"The neighbours count for {share:z.0%} of this prediction, and the column effects and "
            "any trees for the rest."
        )
