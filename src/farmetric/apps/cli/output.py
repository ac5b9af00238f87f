"""Write results for a program to read, as a table or as JSON, and check where they may go."""

import codecs
import json
import sys
from collections.abc import Iterable
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import pandas as pd

from farmetric._core.atomic import descriptor_of, output_stream
from farmetric._core.errors import UsageError
from farmetric._core.wording import format_count
from farmetric.apps.cli.messages import say, writing_to_pipe
from farmetric.data.files import write_table
from farmetric.data.files.parquet import PARQUET_SUFFIXES
from farmetric.data.files.write import output_format
from farmetric.questions.output_formats import iter_row_dicts, to_json_value

if TYPE_CHECKING:
    from farmetric.workflows.summaries.model import ModelSummary

# Each of these shows what kind of file the user expects.
_KNOWN_SUFFIXES = (
    ".csv",
    ".tsv",
    ".xlsx",
    ".arff",
    ".json",
    ".npy",
    ".pdf",
    ".html",
    ".farm",
    *PARQUET_SUFFIXES,
)


def check_columns_path(output: str | None) -> None:
    """Refuse a name for --columns that no table can be written to."""
    if output == "-":
        raise UsageError("--columns needs a file's name. For standard output, use --json.")
    check_table_path(output)


def check_table_path(output: str | None) -> None:
    """Refuse a path, if one is given, whose suffix is of a format that cannot be written."""
    if output is not None:
        wants_json(output, as_json=False)


def check_suffix(output: str | None, example: str) -> None:
    """Refuse standard output, or the suffix of another kind of file than ``example``.

    Such a path shows that the user expects something else, or meant it as an input.
    """
    if output is None:
        return
    kind = Path(example).stem
    suffix = Path(output).suffix.lower()
    if output == "-" or (suffix in _KNOWN_SUFFIXES and suffix != Path(example).suffix):
        where = "standard output" if output == "-" else f"a {suffix} file"
        raise UsageError(f"A {kind} cannot go to {where}. Give a name such as {example}.")


def print_json(result: dict[str, Any]) -> None:
    """Print one object as indented JSON."""
    with writing_to_pipe():
        print(json.dumps(to_json_value(result), indent=2))


def wants_json(output: str, as_json: bool) -> bool:
    """Tell whether rows go out as JSON, and refuse a name whose format cannot be written."""
    if output.lower().endswith(".json"):
        return True
    if output_format(output) != "csv" and as_json:
        raise UsageError(f"--json does not fit the name {output}. Leave it out, or end in .json.")
    return as_json


def is_standard_output(output: str | None) -> bool:
    """Tell whether rows go to standard output, where no summary may follow them."""
    return output is not None and (output == "-" or descriptor_of(output) == 1)


def is_on_screen(output: str | None, as_json: bool) -> bool:
    """Tell whether a person will read the result, and no program."""
    return output in ("-", None) and sys.stdout.isatty() and not as_json


def round_for_screen(frame: pd.DataFrame, first_column: str) -> pd.DataFrame:
    """Round the floats from ``first_column`` on, in place, and return the frame.

    Probabilities keep four decimals, and other numbers five significant digits.
    """
    for name in frame.columns[frame.columns.get_loc(first_column) :]:
        if frame[name].dtype.kind != "f":
            continue
        if name.startswith("probability"):
            frame[name] = frame[name].map(lambda value: round(value, 4))
        else:
            frame[name] = frame[name].map(lambda value: float(f"{value:.5g}"))
    return frame


def write_rows(
    frames: Iterable[pd.DataFrame], output: str, as_json: bool = False, bom: bool = False
) -> None:
    """Write a stream of frames as one table."""
    if wants_json(output, as_json):
        write_json((item for frame in frames for item in iter_row_dicts(frame)), output)
    else:
        with writing_to_pipe() if output == "-" else nullcontext():
            count = write_table(frames, output, bom)
        confirm_written(count, output)


def write_json(items: Iterable[dict[str, Any]], output: str) -> None:
    """Stream a JSON array with one item on each line."""
    count = 0
    with ExitStack() as stack:
        stream: TextIO | codecs.StreamWriter = sys.stdout
        if output == "-":
            stack.enter_context(writing_to_pipe())
        else:
            stream = codecs.getwriter("utf-8")(stack.enter_context(output_stream(output)))
        for count, item in enumerate(items, 1):
            separator = "[\n" if count == 1 else ",\n"
            stream.write(separator + json.dumps(to_json_value(item)))
        stream.write("\n]\n" if count else "[]\n")
    confirm_written(count, output)


def write_columns(summary: "ModelSummary", output: str | None) -> None:
    """Write a model's ranked columns as a table, if a file is given."""
    if output is not None:
        write_rows([pd.DataFrame(summary.column_dicts())], output)


def confirm_written(count: int, output: str) -> None:
    """Say how many rows went to a file. Rows on standard output need no confirmation."""
    if output != "-":
        say(f"Wrote {format_count(count, 'row')} to {output}.")
