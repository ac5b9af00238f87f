"""Cluster the rows into segments, each described by a short rule

It prints one line per segment, numbered from 1. -o writes the segment of every
training row, or with TABLE of each of its rows. A rule only describes its
segment: a row belongs to the one whose centroid is nearest in the learned
space.

examples:
  farmetric segments model.farm
  farmetric segments model.farm --n-segments 5 -o rows.csv --summary rules.xlsx
  farmetric segments model.farm new.csv -o assigned.csv
"""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from farmetric._core.wording import format_count
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    import pandas as pd

USAGE = "MODEL [TABLE]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "new rows to assign", nargs="?")
    add = parser.add_argument
    add(
        "--n-segments",
        type=shared.whole_number(1),
        metavar="N",
        help="by default the best of 2 to 10, by silhouette score",
    )
    add(
        "--summary",
        metavar="FILE",
        type=shared.output_path,
        help="write the summary, one row per segment",
    )
    shared.add_id(parser)
    shared.add_carry(parser)
    shared.add_output(parser, "write each row's segment, as .csv, .tsv, .parquet or .xlsx")
    shared.add_bom(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Find the segments, write the wanted tables, and describe each segment."""
    from farmetric.apps.cli.output import check_table_path, write_rows
    from farmetric.workflows.answers.segments import SegmentsJob

    job = build(SegmentsJob, options)
    # A table's assignments are always written. Those of the stored rows need -o.
    default_output = "-" if options.table else None
    output = options.output or default_output
    for path in filter(None, [output, options.summary]):
        check_table_path(path)
    result = job.run(listener)
    if output is not None:
        write_rows(result.assignments, output, options.json, options.bom)
    if options.summary is not None:
        write_rows([result.summary], options.summary, bom=options.bom)
    if options.json and output is None and options.summary != "-":
        write_rows([result.summary], "-", as_json=True)
    elif "-" not in (output, options.summary):
        _show(result.summary, result.target)


def _show(summary: "pd.DataFrame", target: str | None) -> None:
    """Show each segment's size, mean target, rule and typical row."""
    from farmetric.apps.cli import terminal
    from farmetric.data.tables.cells import format_cell
    from farmetric.questions.output_formats import iter_row_dicts
    from farmetric.questions.segments.groups import mean_in_words
    from farmetric.questions.segments.rules import rule_quality_in_words

    terminal.line(f"{format_count(len(summary), 'segment')} of {summary['size'].sum():,} rows.")
    for segment in iter_row_dicts(summary):
        size = f"{format_count(segment['size'], 'row')} ({segment['share']:.0%})"
        mean = mean_in_words(segment, target)
        details = f"{size}, {mean}" if mean else size
        terminal.heading(f"Segment {segment['segment']}: {details}")
        if segment["rule"]:
            quality = rule_quality_in_words(segment["precision"], segment["recall"])
            terminal.table([""], [[segment["rule"]]])
            terminal.line(f"  {quality}", "dim")
        else:
            terminal.line("  No short rule fits it.")
        terminal.line(f"  Typical row: {format_cell(segment['typical'])}", "dim")
