"""Show the neighbours and the columns behind a prediction

A row is nearer to its predicted class than to the runner-up by a gap, which
splits exactly by column. A positive share speaks for the prediction, and a
negative one for the runner-up. Without --row the first 10 rows are shown;
-o and --json cover every row.

examples:
  farmetric explain model.farm new.csv --row C-1042
  farmetric explain model.farm new.csv -o shares.csv
"""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from farmetric.cli import options as shared
from farmetric.cli.messages import counted

USAGE = "MODEL TABLE [--row ID]"
_MOST_COLUMNS, _MOST_VOTERS = 10, 5
_DECIDERS = {
    "class_weight": "its class has more weight",
    "class_size": "the runner-up has few training rows to vote for it",
    "tie": "it won a tie",
}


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
        results = (explain(model, chunk) for chunk in chunks)
        write_rows((why.summary.join(why.shares.add_prefix("share_")) for why in results), output)
    else:
        shown = list(chunks if options.row else terminal.first_rows(chunks))
        items = [item for chunk in shown for item in _items(explain(model, chunk))]
        terminal.line("A share is how much nearer a column puts the row to its predicted class.")
        for item in items:
            _show_shares(item)
            _show_voters(item["neighbors"])


def _items(why: Any) -> Iterator[dict[str, Any]]:
    """One row's explanation at a time, as plain data."""
    from farmetric.cli.output import records

    voters = records(why.neighbors.drop(columns="query"))
    count = len(why.neighbors) // len(why.summary)
    parts = records(why.summary), records(why.shares), records(why.values)
    for summary, shares, values in zip(*parts, strict=True):
        neighbors = [next(voters) for _ in range(count)]
        yield summary | {"shares": shares, "values": values, "neighbors": neighbors}


def _show_shares(item: dict[str, Any]) -> None:
    from farmetric.cli import terminal

    winner, runner_up = item["prediction"], item["runner_up"]
    name, sure = terminal.cell(item["id"]), terminal.percent(item["probability"])
    terminal.heading(f"Row {name}: {winner} ({sure}) rather than {runner_up}")
    shares = sorted(item["shares"].items(), key=lambda pair: -abs(pair[1]))
    lines = [
        (column, terminal.cell(item["values"][column]) or "(missing)", share)
        for column, share in sorted(shares[:_MOST_COLUMNS], key=lambda pair: -pair[1])
    ]
    if rest := shares[_MOST_COLUMNS:]:
        lines.append((counted(len(rest), "other column"), "", sum(share for _, share in rest)))
    longest = max(abs(share) for *_, share in lines)
    digits = min(max(2 - math.floor(math.log10(longest or 1)), 0), 8)
    cells = [
        [
            column,
            value,
            f"{share:+z.{digits}f}",
            terminal.bar(share, longest, "cyan" if share > 0 else "yellow"),
            (winner if share > 0 else runner_up) if round(share, digits) else "",
        ]
        for column, value, share in lines
    ]
    cells.append(["total", "", f"{item['gap']:+z.{digits}f}", "", ""])
    terminal.table(["column", "value", "share", "", "speaks for"], cells, [1, 2])
    if reason := _DECIDERS.get(item["decided_by"]):
        terminal.line(f"  The row is no nearer to {winner}, but {reason}.")


def _show_voters(voters: list[dict[str, Any]]) -> None:
    from farmetric.cli import terminal

    cells = [
        [voter["id"], voter["label"], f"{voter['distance']:.3f}", terminal.percent(voter["vote"])]
        for voter in voters[:_MOST_VOTERS]
    ]
    rest: dict[Any, list[float]] = {}
    for voter in voters[_MOST_VOTERS:]:
        rest.setdefault(voter["label"], []).append(voter["vote"])
    for label, votes in sorted(rest.items(), key=lambda pair: -sum(pair[1])):
        cells.append([f"{len(votes):,} more", label, "", terminal.percent(sum(votes))])
    terminal.line()
    terminal.table(["neighbour", "label", "distance", "vote"], cells, [2, 3])
