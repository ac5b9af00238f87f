"""Map rows to the learned space, for a vector index or clustering

The result has the row's id and `farm0`, `farm1`, ..., between which the
Euclidean distance is the learned one; a .npy file has those numbers alone.
With --vector they are one column, as vector stores expect: a list in Parquet and
JSON, and text such as [0.5, -1.5] in CSV. A selector saved from Python gives its
kept columns instead. Rows are streamed, so the table can be larger than memory.

examples:
  farmetric transform model.farm new.csv
  farmetric transform model.farm parts/ --vector -o vectors.parquet
  farmetric transform search.farm embeddings.npy -o adapted.npy
"""

from argparse import ArgumentParser, Namespace

from farmetric._core.errors import UsageError
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "the rows to map")
    shared.add_id(parser)
    shared.add_carry(parser)
    parser.add_argument("--vector", action="store_true", help="write one column, `vector`")
    shared.add_table_output(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Write the rows in the learned space."""
    from farmetric.apps.cli.output import write_rows
    from farmetric.workflows.answers.transform import TransformJob

    is_matrix = options.output.lower().endswith(".npy")
    if is_matrix and options.carry:
        raise UsageError("A .npy file holds only numbers. For --carry, write Parquet or CSV.")
    frames = build(TransformJob, options, numbers_only=is_matrix).run(listener)
    write_rows(frames, options.output, options.json, options.bom)
