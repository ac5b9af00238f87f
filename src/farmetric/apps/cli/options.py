"""Declare the arguments that several commands share, so that each is spelled once.

A function named ``add_...`` adds arguments to a parser. The others are argparse types, which
convert an argument's text or raise an `ArgumentTypeError`.
"""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from contextlib import suppress
from os.path import expanduser
from typing import Any

from farmetric.data.kinds import ASSIGNABLE_KINDS

# NumPy accepts no larger seed, and no other option needs more.
_MAX_WHOLE_NUMBER = 2**32 - 1
_MAX_PORT = 2**16 - 1
# A terminal shows the answers to this many rows of a table.
ROWS_ON_SCREEN = 10


def whole_number(minimum: int) -> Callable[[str], int]:
    """Return an argparse type for whole numbers from ``minimum`` up."""

    def convert(text: str) -> int:
        if not (text.isdecimal() and minimum <= int(text) <= _MAX_WHOLE_NUMBER):
            raise ArgumentTypeError(
                f"{text!r} is not a whole number from {minimum} to {_MAX_WHOLE_NUMBER:,}"
            )
        return int(text)

    return convert


def _count_or_auto(text: str) -> int | str:
    return text if text == "auto" else whole_number(1)(text)


def proportion(text: str) -> float:
    """Parse a number strictly between 0 and 1, which may be written as a percentage."""
    divisor = 100 if text.endswith("%") else 1
    with suppress(ValueError):
        value = float(text.removesuffix("%")) / divisor
        if 0 < value < 1:
            return value
    raise ArgumentTypeError(f"{text!r} is not between 0 and 1, such as 0.9 or 90%")


def _column_kind(text: str) -> tuple[str, str]:
    """Parse ``COLUMN=KIND``. The column's name may contain an equals sign."""
    column, _, kind = (part.strip() for part in text.rpartition("="))
    if not column or kind.lower() not in ASSIGNABLE_KINDS:
        raise ArgumentTypeError(
            f"{text!r} is not COLUMN=KIND, with one of {', '.join(ASSIGNABLE_KINDS)}"
        )
    return column, kind.lower()


def _special_values(text: str) -> tuple[str, list[float]]:
    """Parse ``COLUMN=CODE,CODE``. A code may have a typographic minus sign."""
    column, _, codes = text.replace("\N{MINUS SIGN}", "-").rpartition("=")
    with suppress(ValueError):
        if column:
            return text[: len(column)].strip(), [float(code) for code in codes.split(",")]
    raise ArgumentTypeError(f"{text!r} is not a column and its special values, such as age=-7,-8")


def output_path(text: str) -> str:
    """Expand ``~`` in a path. This type marks its argument as an output, for `cli.paths`."""
    return expanduser(text)


def column_or_path(text: str) -> str:
    """Return the text as it is. This type marks an argument that may name a file to read."""
    return text


def add_model(parser: ArgumentParser) -> None:
    """Add MODEL, the model file to read."""
    help_text = "a model file, as `farmetric fit` or `metric` writes"
    parser.add_argument("model", metavar="MODEL", type=expanduser, help=help_text)


def add_table(parser: ArgumentParser, help_text: str, **settings: Any) -> None:
    """Add TABLE and the options of `read_table`. The ``settings`` go to argparse for TABLE."""
    help_text += "; - is standard input"
    parser.add_argument("table", metavar="TABLE", type=expanduser, help=help_text, **settings)
    add = parser.add_argument_group("reading the table (detected unless set)").add_argument
    add("--format", help="csv, tsv, excel, parquet, spss, stata, sas, arff, libsvm or npy")
    add("--sheet", help="a workbook's sheet, by name or by position from 1")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=whole_number(0), metavar="N", help="the rows above the table")
    add("--delimiter", metavar="MARK", help="one character, tab or space")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", metavar="ORDER", help="how to read 01/02/2024: dmy or mdy")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1251")
    add(
        "--transpose",
        action="store_true",
        default=None,
        help="the file has a column for each sample, as in a gene expression matrix",
    )


def add_training(parser: ArgumentParser, needs_target: bool = True) -> None:
    """Add the table and the options that `fit`, `metric` and `select` all learn from."""
    add_table(parser, "labelled rows: CSV, Excel, Parquet or another format")
    add = parser.add_argument
    add(
        "--target",
        required=needs_target,
        type=column_or_path,
        metavar="COLUMN",
        help="the column to predict, by name or position (1 is the first, -1 the last), or a "
        "file of labels: one a row, or ids and labels to join (FILE:COLUMN if it has more)",
    )
    add(
        "--task",
        choices=["classification", "regression"],
        help="classification or regression (detected unless set)",
    )
    add("--id", metavar="COLUMN", help="the id column; never used as a feature")
    add(
        "--drop",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to leave out; repeat it, or put commas between several",
    )
    add(
        "--kind",
        action="append",
        type=_column_kind,
        metavar="COLUMN=KIND",
        help=f"override a column's detected kind: {', '.join(ASSIGNABLE_KINDS)}; may be repeated",
    )
    add(
        "--special",
        action="append",
        type=_special_values,
        metavar="COLUMN=CODES",
        help="sentinel values in a numeric column, such as age=-7,-8; may be repeated",
    )
    add(
        "--text-encoder",
        metavar="MODEL",
        help="read free text with this sentence model: a name on Hugging Face, or a folder",
    )
    add(
        "--text-prefix",
        metavar="TEXT",
        help="the prefix that the sentence model expects, such as 'query: '",
    )
    add(
        "--max-features",
        type=_count_or_auto,
        metavar="N",
        help="keep at most N columns; in fit and select, 'auto' keeps the fewest that do as well",
    )
    add("--seed", type=whole_number(0), default=0, metavar="N", help="the random seed (0)")


def add_id(parser: ArgumentParser) -> None:
    """Add --id, for new rows whose id column is not that of training."""
    parser.add_argument("--id", metavar="COLUMN", help="the id column (as in training)")


def add_target(parser: ArgumentParser) -> None:
    """Add --target, for the true labels of new rows."""
    parser.add_argument(
        "--target",
        metavar="COLUMN",
        type=column_or_path,
        help="the true labels (as in training), or a file of them",
    )


def add_positive(parser: ArgumentParser) -> None:
    """Add --positive, which overrules a fitted model's positive class."""
    parser.add_argument(
        "--positive",
        metavar="LABEL",
        help="the positive class (as in training, or the minority class)",
    )


def add_carry(
    parser: ArgumentParser, help_text: str = "copy this column of TABLE into the output"
) -> None:
    """Add --carry, for columns that are copied to an output or stored in a model."""
    parser.add_argument(
        "--carry",
        action="append",
        default=[],
        metavar="COLUMN",
        help=f"{help_text}; repeat it, or put commas between several",
    )


def add_columns(parser: ArgumentParser) -> None:
    """Add --columns, the file for the ranked columns."""
    parser.add_argument(
        "--columns", metavar="FILE", type=output_path, help="write the ranked columns as a table"
    )


def add_row(parser: ArgumentParser) -> None:
    """Add --row, which picks rows by their ids."""
    parser.add_argument(
        "--row",
        action="append",
        default=[],
        metavar="ID",
        help="only the row with this id, or without ids this number from 1; may be repeated",
    )


def _query_cell(text: str) -> tuple[str, str]:
    """Parse ``COLUMN=VALUE``. The value may contain an equals sign."""
    column, equals_sign, value = text.partition("=")
    if not (equals_sign and column.strip()):
        raise ArgumentTypeError(f"{text!r} is not COLUMN=VALUE")
    return column.strip(), value


def add_query(parser: ArgumentParser) -> None:
    """Add --query, by which one row is typed in place of TABLE."""
    parser.add_argument(
        "--query",
        action="append",
        type=_query_cell,
        metavar="COLUMN=VALUE",
        help="one value of a single query row, in place of TABLE; may be repeated",
    )


def _port(text: str) -> int:
    number = whole_number(0)(text)
    if number > _MAX_PORT:
        raise ArgumentTypeError(f"there is no port {number}; the last is {_MAX_PORT}")
    return number


def add_port(parser: ArgumentParser, default: int) -> None:
    """Add --port, for a command that listens."""
    help_text = f"0 is any free one ({default})"
    parser.add_argument("--port", type=_port, default=default, metavar="N", help=help_text)


def add_output(parser: ArgumentParser, help_text: str, **settings: Any) -> None:
    """Add -o. The ``settings`` go to argparse."""
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=output_path, help=help_text, **settings
    )


def add_edited_output(parser: ArgumentParser) -> None:
    """Add -o to a command that changes MODEL. Without it, ``options.output`` is MODEL."""
    add_output(parser, "save the model here, and leave MODEL as it is")
    parser.set_defaults(edits_model=True)


def add_table_output(parser: ArgumentParser) -> None:
    """Add -o and --bom, for a table that by default goes to standard output."""
    add_output(parser, "write a .csv, .tsv, .parquet or .xlsx file", default="-")
    add_bom(parser)


def add_scheduler(parser: ArgumentParser) -> None:
    """Add --scheduler to a command that answers rows. With it, -o names a folder."""
    parser.set_defaults(cluster_writes_folder=True)
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="run on a Dask cluster; TABLE and -o are folders of Parquet files",
    )


def add_bom(parser: ArgumentParser) -> None:
    """Add --bom, for a CSV that Excel will open."""
    parser.add_argument(
        "--bom",
        action="store_true",
        help="start a CSV with a byte-order mark, which Excel needs to show accents",
    )


def add_json(parser: ArgumentParser) -> None:
    """Add --json."""
    parser.add_argument("--json", action="store_true", help="give the result as JSON")
