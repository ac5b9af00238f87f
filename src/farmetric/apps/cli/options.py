"""Declare the arguments that several commands share, so that each is spelled once."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from contextlib import suppress
from os.path import expanduser
from typing import Any

from farmetric.data.kinds import ASSIGNABLE_KINDS

_MAX_SEED = 2**32 - 1
# A terminal shows the answers to so many rows of a table.
ROWS_ON_SCREEN = 10


def whole_number(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= _MAX_SEED):
            raise ArgumentTypeError(f"{text!r} is not a whole number from {least} to {_MAX_SEED:,}")
        return int(text)

    return convert


def share(text: str) -> float:
    """A number between 0 and 1, which may be written as a percentage."""
    with suppress(ValueError):
        if 0 < (value := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
            return value
    raise ArgumentTypeError(f"{text!r} is not between 0 and 1, such as 0.9 or 90%")


def _kind(text: str) -> tuple[str, str]:
    column, _, kind = (part.strip() for part in text.rpartition("="))
    if not column or kind.lower() not in ASSIGNABLE_KINDS:
        raise ArgumentTypeError(
            f"{text!r} is not COLUMN=KIND, with one of {', '.join(ASSIGNABLE_KINDS)}"
        )
    return column, kind.lower()


def _special(text: str) -> tuple[str, list[float]]:
    column, _, codes = text.replace("\N{MINUS SIGN}", "-").rpartition("=")
    with suppress(ValueError):
        if column:
            return text[: len(column)].strip(), [float(code) for code in codes.split(",")]
    raise ArgumentTypeError(f"{text!r} is not a column and its codes, such as age=-7,-8")


def output_path(text: str) -> str:
    """Be the type of an argument that names something to write. See `cli.paths`."""
    return expanduser(text)


def column_or_path(text: str) -> str:
    """Be the type of an argument that names a column, or else a file to read."""
    return text


def add_model(parser: ArgumentParser) -> None:
    what = "a model file, as `farmetric fit` or `metric` writes"
    parser.add_argument("model", metavar="MODEL", type=expanduser, help=what)


def add_table(parser: ArgumentParser, what: str, **more: Any) -> None:
    """The table to read, and the options of `read_table`."""
    what += "; - is standard input"
    parser.add_argument("table", metavar="TABLE", type=expanduser, help=what, **more)
    add = parser.add_argument_group("reading the table (worked out unless set)").add_argument
    add("--format", help="csv, tsv, excel, parquet, arff, libsvm or npy")
    add("--sheet", help="a workbook's sheet, by name or by position from 1")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--skip-rows", type=whole_number(0), metavar="N", help="the rows above the table")
    add("--delimiter", metavar="MARK", help="one character, tab or space")
    add("--decimal", metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", metavar="ORDER", help="how to read 01/02/2024: dmy or mdy")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1251")


def add_training(parser: ArgumentParser, needs_target: bool = True) -> None:
    """What `fit`, `metric` and `select` learn from."""
    add_table(parser, "labelled rows: CSV, Excel, Parquet, ARFF, LIBSVM or .npy")
    add = parser.add_argument
    add(
        "--target",
        required=needs_target,
        type=column_or_path,
        metavar="COLUMN",
        help="the column to predict, by name or position (1 is the first, -1 the last), or a "
        "file that holds only that column",
    )
    add(
        "--task",
        choices=["classification", "regression"],
        help="whether the target is classes or a number (worked out unless set)",
    )
    add("--id", metavar="COLUMN", help="the column that names the rows; never learned from")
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
        type=_kind,
        metavar="COLUMN=KIND",
        help=f"overrule the guess for a column: {', '.join(ASSIGNABLE_KINDS)}; may be repeated",
    )
    add(
        "--special",
        action="append",
        type=_special,
        metavar="COLUMN=CODES",
        help="codes among a column's numbers, such as age=-7,-8; may be repeated",
    )
    add(
        "--text-encoder",
        metavar="MODEL",
        help="read free text with this sentence model: a name on Hugging Face, or a folder",
    )
    add("--text-prefix", metavar="TEXT", help="what that model wants first, such as 'query: '")
    add("--max-features", type=whole_number(1), metavar="N", help="keep at most N columns")
    add("--seed", type=whole_number(0), default=0, metavar="N", help="the random seed (0)")


def add_id(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--id", metavar="COLUMN", help="the column that names the rows (as in training)"
    )


def add_target(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        metavar="COLUMN",
        type=column_or_path,
        help="the true labels (as in training), or a file of them",
    )


def add_positive(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--positive",
        metavar="LABEL",
        help="the class to look for (as in training, or the rare one)",
    )


def add_carry(
    parser: ArgumentParser, what: str = "copy this column of TABLE into the output"
) -> None:
    parser.add_argument(
        "--carry",
        action="append",
        default=[],
        metavar="COLUMN",
        help=f"{what}; repeat it, or put commas between several",
    )


def add_columns(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--columns", metavar="FILE", type=output_path, help="write the ranked columns as a table"
    )


def add_row(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--row",
        action="append",
        default=[],
        metavar="ID",
        help="only the row with this id, or without ids this number from 1; may be repeated",
    )


def _cell(text: str) -> tuple[str, str]:
    column, is_pair, value = text.partition("=")
    if not (is_pair and column.strip()):
        raise ArgumentTypeError(f"{text!r} is not COLUMN=VALUE")
    return column.strip(), value


def add_query(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--query",
        action="append",
        type=_cell,
        metavar="COLUMN=VALUE",
        help="a cell of one row to ask about, in place of TABLE; may be repeated",
    )


def add_port(parser: ArgumentParser, default: int) -> None:
    def port(text: str) -> int:
        if (number := whole_number(0)(text)) >= 2**16:
            raise ArgumentTypeError(f"there is no port {number}; the last is {2**16 - 1}")
        return number

    what = f"0 is any free one ({default})"
    parser.add_argument("--port", type=port, default=default, metavar="N", help=what)


def add_output(parser: ArgumentParser, what: str, **more: Any) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", type=output_path, help=what, **more)


def add_edited_output(parser: ArgumentParser) -> None:
    """Add -o to a command that changes MODEL. Without it, ``options.output`` is MODEL."""
    add_output(parser, "save the model here, and leave MODEL as it is")
    parser.set_defaults(edits_model=True)


def add_table_output(parser: ArgumentParser) -> None:
    add_output(parser, "write a .csv, .tsv, .parquet or .xlsx file", default="-")
    add_bom(parser)


def add_scheduler(parser: ArgumentParser) -> None:
    parser.set_defaults(cluster_writes_folder=True)
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="answer on a Dask cluster; TABLE and -o are folders of Parquet files",
    )


def add_bom(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--bom",
        action="store_true",
        help="start a CSV with a byte-order mark, which Excel needs to show accents",
    )


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="give the result as JSON")
