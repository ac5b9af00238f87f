"""Show the neighbours and the columns behind a prediction

A row is nearer to its predicted class than to the runner-up by a gap, which
splits exactly by column. A positive share speaks for the prediction, and a
negative one for the runner-up. Without --row the first 10 rows are shown;
-o and --json cover every row.

examples:
  farmetric explain model.farm new.csv --row C-1042
  farmetric explain model.farm new.csv -o shares.csv
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from farmetric.cli import options as shared
from farmetric.wording import percent, signed

USAGE = "MODEL TABLE [--row ID]"
_MOST_COLUMNS, _MOST_VOTERS = 10, 5


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to explain")
    shared.add_row(parser)
    shared.add_id(parser)
    shared.add_output(parser, "write the shares as a .csv, .tsv, .parquet or .xlsx table")
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric import explain
    from farmetric.cli import terminal
    from farmetric.cli.output import check_outputs, wants_json, write_json, write_rows
    from farmetric.cli.saved import NewRows, open_classifier

    output = options.output or "-"
    check_outputs([output], [options.model, options.table])
    model = open_classifier(options.model)
    rows = NewRows(model, options)
    chunks = rows.chosen(2 * len(rows.needed) + 6 * model.n_neighbors_)
    if wants_json(output, options.json):
        write_json((item for chunk in chunks for item in _items(explain(model, chunk))), output)
    elif options.output is not None:
        whys = (explain(model, chunk) for chunk in chunks)
        write_rows((why.summary.join(why.shares.add_prefix("share_")) for why in whys), output)
    else:
        chunks = chunks if options.row else terminal.first_rows(chunks)
        results = [explain(model, chunk) for chunk in chunks]
        terminal.line("A share is how much nearer a column puts the row to its predicted class.")
        for why in results:
            for row in range(len(why.summary)):
                _show_shares(why, row)
                _show_voters(why.neighbors.loc[[row]])


def _items(why: Any) -> Iterator[dict[str, Any]]:
    """One row's explanation at a time, as plain data."""
    from farmetric.cli.output import records

    voters = records(why.neighbors.drop(columns="query"))
    count = len(why.neighbors) // len(why.summary)
    parts = records(why.summary), records(why.shares), records(why.values)
    for summary, shares, values in zip(*parts, strict=True):
        neighbors = [next(voters) for _ in range(count)]
        yield summary | {"shares": shares, "values": values, "neighbors": neighbors}


def _show_shares(why: Any, row: int) -> None:
    from farmetric.analysis.reasons import UPSETS, reasons
    from farmetric.cli import terminal
    from farmetric.tables.cells import shown

    [summary] = why.summary.iloc[[row]].itertuples()
    winner, runner_up, sure = summary.prediction, summary.runner_up, percent(summary.probability)
    terminal.heading(f"Row {shown(summary.id)}: {winner} ({sure}) rather than {runner_up}")
    found = reasons(why, row, _MOST_COLUMNS)
    shares = [reason.share for reason in found]
    *figures, total = signed([*shares, summary.gap], minus="-")
    longest = max(map(abs, shares))
    cells = [
        [
            reason.name,
            reason.value,
            figure,
            terminal.bar(reason.share, longest, "cyan" if reason.share > 0 else "yellow"),
            (winner if reason.share > 0 else runner_up) if figure.strip("+0.") else "",
        ]
        for reason, figure in zip(found, figures, strict=True)
    ]
    cells.append(["total", "", total, "", ""])
    terminal.table(["column", "value", "share", "", "speaks for"], cells, [1, 2])
    if upset := UPSETS.get(summary.decided_by):
        terminal.line(f"  The row is no nearer to {winner}: {upset}.")


def _show_voters(voters: Any) -> None:
    from farmetric.cli import terminal

    cells = [
        [voter.id, voter.label, f"{voter.distance:.3f}", percent(voter.vote)]
        for voter in voters.iloc[:_MOST_VOTERS].itertuples()
    ]
    rest = voters.iloc[_MOST_VOTERS:].groupby("label", sort=False)["vote"].agg(["size", "sum"])
    for label, count, vote in rest.sort_values("sum", ascending=False).itertuples():
        cells.append([f"{count:,} more", label, "", percent(vote)])
    terminal.line()
    terminal.table(["neighbour", "label", "distance", "vote"], cells, [2, 3])
