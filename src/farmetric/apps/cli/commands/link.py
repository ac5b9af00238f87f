"""Link the records of two tables, or find the duplicates in one

It needs no labels and no rules. With two tables it writes the matched pairs side
by side, and with one it writes every row with its entity. To do better, write a
--review file, fill in some of its column `match` with 1 or 0, and give it back
as --pairs.

examples:
  farmetric link customers.csv orders.xlsx -o matches.xlsx --review review.xlsx
  farmetric link customers.csv orders.xlsx -o matches.xlsx --pairs review.xlsx
  farmetric link people.csv -o entities.csv --save people.farm
  farmetric link new.csv --model people.farm -o matches.csv
  farmetric link --model people.farm --explain P17 P204
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from os.path import expanduser
from typing import TYPE_CHECKING

from farmetric._core.errors import UsageError
from farmetric._core.wording import format_count, format_probability, format_signed, percent
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import say
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    import pandas as pd

    from farmetric.workflows.summaries.linkage import LinkSummary

USAGE = "TABLE [RIGHT] [-o FILE]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_table(parser, "the left table, the only one, or new records for --model", nargs="?")
    add = parser.add_argument
    add("right", metavar="RIGHT", nargs="?", type=expanduser, help="the table to link TABLE with")
    shared.add_output(parser, "write a .csv, .tsv, .parquet or .xlsx file")
    add(
        "--pairs",
        action="append",
        metavar="FILE",
        type=expanduser,
        help="labels: two columns of ids, and optionally `match` as 0 or 1; may be repeated",
    )
    add("--review", metavar="FILE", type=shared.output_path, help="write the pairs to label next")
    add(
        "--review-size",
        type=shared.whole_number(1),
        default=100,
        metavar="N",
        help="how many pairs to review (100)",
    )
    add(
        "--id",
        type=_column_of_each_table,
        metavar="COLUMN",
        help="the id column, or LEFT=RIGHT; never compared",
    )
    add(
        "--drop",
        action="append",
        metavar="COLUMN",
        help="a column not to compare; repeat it, or put commas between several",
    )
    add(
        "--compare",
        action="append",
        type=_column_of_each_table,
        metavar="LEFT=RIGHT",
        help="two columns to compare although their names differ; may be repeated",
    )
    add(
        "--threshold",
        type=shared.proportion,
        metavar="P",
        help="the minimum match probability (0.5)",
    )
    add("--one-to-one", action="store_true", help="give each record at most one match")
    add("--explain", nargs=2, metavar="ID", help="show by column why two records are near or far")
    add("--save", metavar="FILE", type=shared.output_path, help="save the linker, as NAME.farm")
    add("--model", metavar="FILE", type=expanduser, help="use a saved linker, and do not fit")
    add("--right-sheet", metavar="SHEET", help="RIGHT's sheet; --sheet is TABLE's")
    add("--seed", type=shared.whole_number(0), default=0, metavar="N", help="the random seed (0)")
    shared.add_bom(parser)
    add("--json", action="store_true", help="print the summary as JSON")


def _column_of_each_table(text: str) -> tuple[str, str]:
    """Parse ``LEFT=RIGHT``, or one name that both tables have."""
    names = [name.strip() for name in text.split("=")]
    if len(names) > 2 or not all(names):
        raise ArgumentTypeError(f"{text!r} is not a column, or two as LEFT=RIGHT")
    return names[0], names[-1]


def run(options: Namespace, listener: Listener) -> None:
    """Link the records, write what was asked for, and describe the result."""
    import farmetric
    from farmetric.apps.cli import output
    from farmetric.workflows.linking import LinkJob, refuse_to_overwrite_labels
    from farmetric.workflows.summaries.linkage import LinkSummary

    output.check_table_path(options.output)
    output.check_table_path(options.review)
    output.check_suffix(options.save, "linker.farm")
    refuse_to_overwrite_labels(options.review)
    prints_rows = any(map(output.is_standard_output, (options.output, options.review)))
    if prints_rows and (options.json or options.explain):
        raise UsageError("--json and --explain need standard output. Write the rows to a file.")
    result = build(LinkJob, options).run(listener)
    linker = result.linker
    explanation = options.explain and linker.explain(*options.explain)

    has_other_purpose = options.review or options.save or options.explain or options.json
    if options.output is None and not has_other_purpose and options.table is not None:
        if output.is_on_screen(None, as_json=False):
            listener.note("The result was not saved. Add -o result.xlsx to keep it.")
        else:
            options.output = "-"
            prints_rows = True
    if options.output is not None:
        output.write_rows([result.rows()], options.output, bom=options.bom)
    if options.review is not None:
        output.write_rows([linker.review(options.review_size)], options.review, bom=options.bom)
    if options.save is not None:
        farmetric.save(linker, options.save)
        say(f"Saved {options.save}. It holds the records, so share it only as you would those.")

    summary = LinkSummary.of(linker._results)
    outcome = summary.outcome()
    report = summary.to_dict()
    if result.new_matches is not None:
        n_matched = result.new_matches["left"].nunique()
        outcome = f"Matched {n_matched:,} of {format_count(result.n_new_records, 'new record')}."
        report |= {"n_new_records": result.n_new_records, "n_new_matched": n_matched}
    if explanation is not None:
        report["explanation"] = explanation.attrs | {"columns": explanation.to_dict("records")}

    if prints_rows:
        say(" ".join([outcome, *summary.accuracy()]))
    elif options.json:
        output.print_json(report | {"notes": listener.warnings})
    elif explanation is not None:
        _show_explanation(explanation, *options.explain)
    else:
        _show_summary(summary, outcome)


def _show_summary(summary: "LinkSummary", outcome: str) -> None:
    from farmetric.apps.cli import terminal

    terminal.line(outcome)
    terminal.heading("Columns")
    largest = summary.columns[0]["importance"]
    rows = [
        (
            column["column"],
            column["kind"],
            percent(column["importance"]),
            terminal.bar(column["importance"], largest),
            column["compared_by"] or "the whole record only",
        )
        for column in summary.columns
    ]
    terminal.table(["column", "kind", "importance", "", "compared by"], rows, right=[2])
    terminal.line(f"  The whole record is compared by {summary.whole_record}.", "dim")
    terminal.line()
    for sentence in summary.accuracy():
        terminal.line(sentence)


def _show_explanation(explanation: "pd.DataFrame", left_id: str, right_id: str) -> None:
    from farmetric.apps.cli import terminal

    facts = explanation.attrs
    verdict = "match" if facts["match"] else "do not match"
    terminal.line(f"{left_id} and {right_id} {verdict}. Their distance is {facts['distance']:.2f}.")
    if facts["probability"] is not None:
        terminal.line(f"The pair's probability is {format_probability(facts['probability'])}.")
    terminal.line()
    effects = format_signed(explanation["effect"].tolist())
    cells = explanation[["column", "left", "right"]].itertuples(index=False)
    rows = [(*row, effect) for row, effect in zip(cells, effects, strict=True)]
    terminal.table(["column", left_id, right_id, "effect"], rows, right=[3])
    terminal.line(
        "  A column's effect is how much the distance would grow if one of its values were "
        "missing.",
        "dim",
    )
