"""Show the columns and the neighbours behind a prediction

Each column's contribution leads from a typical row's probability, or estimate,
to this row's. Without --row the first 10 rows are shown; -o and --json cover
every row, at about ten a second. For classes they also hold each column's
share of how much nearer the row is to its class than to the runner-up.

examples:
  farmetric explain model.farm new.csv --row C-1042
  farmetric explain model.farm new.csv -o reasons.csv
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from farmetric.cli import options as shared
from farmetric.cli.messages import status
from farmetric.wording import amount, percent, stated

USAGE = "MODEL TABLE [--row ID]"
_MOST_COLUMNS, _MOST_NEIGHBOURS = 10, 5
# Rows between two reports of progress.
_BATCH = 200


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to explain")
    shared.add_row(parser)
    shared.add_id(parser)
    shared.add_carry(parser)
    shared.add_positive(parser)
    parser.add_argument(
        "--no-contributions", action="store_true", help="leave them out of -o and --json, for speed"
    )
    shared.add_output(parser, "write a .csv, .tsv, .parquet or .xlsx table")
    shared.add_bom(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric.answers.explanation import explain_rows
    from farmetric.answers.layouts import explanation_frame, explanation_items
    from farmetric.cli import terminal
    from farmetric.cli.new_rows import NewRows
    from farmetric.cli.output import check_outputs, wants_json, write_json, write_rows
    from farmetric.cli.saved import open_predictor
    from farmetric.model.targets import Classes

    output = options.output or "-"
    check_outputs([output], [options.model, options.table])
    saved, model = open_predictor(options.model)
    rows, full = NewRows(saved, options), not options.no_contributions
    label = options.positive or rows.facts.positive
    if label is None and isinstance(target := model.target, Classes) and len(target.labels) == 2:
        label = target.labels[target.positive]
    chunks = rows.chosen(3 * len(rows.needed) + 6 * model.n_neighbors)

    def explained(size: int | None = None) -> Iterator[tuple[Any, Any]]:
        count = 0
        for chunk in chunks:
            for start in range(0, len(chunk), size or len(chunk)):
                if count and size:
                    status(f"Explained {count:,} rows; --no-contributions is far quicker")
                part = chunk.iloc[start : start + (size or len(chunk))]
                count += len(part)
                yield part, explain_rows(model, part[rows.needed], label, saved.n_jobs).warned()

    batches = explained(_BATCH if full else None)
    if wants_json(output, options.json):
        write_json(
            (x for part, why in batches for x in explanation_items(why, part[rows.carried], full)),
            output,
        )
    elif options.output is not None:
        write_rows(
            (explanation_frame(why, part[rows.carried], full) for part, why in batches),
            output,
            bom=options.bom,
        )
    else:
        chunks = chunks if options.row else terminal.first_rows(chunks)
        for _, why in list(explained()):
            for row in range(len(why.summary)):
                _show_reasons(why, row, rows.facts.target)
                _show_neighbours(why.neighbors.loc[[row]], rows.facts.target)


def _show_reasons(why: Any, row: int, target: str | None) -> None:
    from farmetric.answers.reasons import tell
    from farmetric.cli import terminal
    from farmetric.tables.cells import shown

    [summary] = why.summary.iloc[[row]].itertuples()
    story = tell(why, row, _MOST_COLUMNS, minus="-")
    if story.label is None:
        what = target or "estimate"
        lower, upper = (
            amount(x, summary.upper - summary.lower) for x in (summary.lower, summary.upper)
        )
        answer = f"{what} {story.total}, with a 90% range of {lower} to {upper}"
    else:
        what = f"chance of {stated(target, story.label)}"
        answer = f"{stated(target, shown(summary.prediction))} ({percent(summary.probability)})"
    terminal.heading(f"Row {shown(summary.id)}: {answer}")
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
    from farmetric.cli import terminal

    cells = [
        [each.id, each.label, f"{each.distance:.3f}", f"{each.vote:z.1%}"]
        for each in neighbours.iloc[:_MOST_NEIGHBOURS].itertuples()
    ]
    if len(rest := neighbours.iloc[_MOST_NEIGHBOURS:]):
        cells.append([f"{len(rest):,} more", "", "", f"{rest['vote'].sum():z.1%}"])
    terminal.line()
    terminal.table(["nearest rows", target or "label", "distance", "weight"], cells, [2, 3])
