"""Read the files of SPSS, Stata and SAS with pyreadstat."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyreadstat

from farmetric._core.errors import ForPrograms, InputError
from farmetric.data.files import limits
from farmetric.data.files.context import ReadContext
from farmetric.data.files.parquet import simplify
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables.cells import canonical_text

_PROGRAM_NAMES = {"spss": "SPSS", "stata": "Stata", "sas": "SAS"}


def read_statistics_file(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read a file whole, and yield it as typed chunks. Declared missing values become null."""
    _, metadata = _read(stream, context, metadataonly=True)
    limits.check_size(len(metadata.column_names), metadata.number_rows or 0)
    frame, metadata = _read(stream, context, dates_as_pandas_datetime=True)

    value_labels = metadata.variable_value_labels | _sas_value_labels(metadata, context)
    columns = {}
    for name, cells in frame.items():
        labels = value_labels.get(name, {})
        measure = metadata.variable_measure.get(name)
        if labels and _is_categorical(cells, labels, measure, context):
            columns[name] = _labelled(cells, labels, measure == "ordinal", context)
        else:
            columns[name] = simplify(pa.array(cells, from_pandas=True))
            if columns[name].type == pa.string():
                context.declared_kinds[name] = "string"
    table = pa.table(columns)
    n_chunk_rows = limits.chunk_rows(table.num_columns)
    for start in range(0, len(table), n_chunk_rows):
        yield table.slice(start, n_chunk_rows)


def _read(stream: IO[bytes], context: ReadContext, **options: Any) -> tuple[pd.DataFrame, Any]:
    """Call pyreadstat's reader for the file's format."""
    stream.seek(0)
    is_transport_file = stream.read(13) == b"HEADER RECORD"
    stream.seek(0)
    reader: Any
    if context.format == "spss":
        reader = pyreadstat.read_sav
    elif context.format == "stata":
        reader = pyreadstat.read_dta
    elif is_transport_file:
        reader = pyreadstat.read_xport
    else:
        reader = pyreadstat.read_sas7bdat
    with _reading_errors(f"The file is not a readable {_PROGRAM_NAMES[str(context.format)]} file"):
        frame, metadata = reader(stream, encoding=context.encoding, **options)
    return frame, metadata


@contextmanager
def _reading_errors(problem: str) -> Iterator[None]:
    """Turn what pyreadstat raises for a damaged file into an InputError that states the problem."""
    try:
        yield
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        cause = ForPrograms(f" ({error})")
        raise InputError(problem, cause, ". Copy it again, or save the table as CSV.") from None


def _sas_value_labels(metadata: Any, context: ReadContext) -> dict[str, Mapping[Any, str]]:
    """Return by column the value labels of a SAS data set, which a catalog beside it holds."""
    path = context.path
    if context.format != "sas" or path is None:
        return {}
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    catalog = next((catalog for catalog in candidates if catalog.is_file()), None)
    if catalog is None:
        return {}
    with _reading_errors(f"{catalog.name} is not a readable SAS catalog"):
        _, formats = pyreadstat.read_sas7bcat(str(catalog), encoding=context.encoding)
    format_names = metadata.variable_to_label.items()
    return {name: formats.value_labels.get(format, {}) for name, format in format_names}


def _is_categorical(
    codes: pd.Series, labels: Mapping[Any, str], measure: str | None, context: ReadContext
) -> bool:
    """Tell whether a column with value labels holds categories.

    A quantity may have labels too, for a few values such as 99 for "99 or older". New rows follow
    the kind of training, even if they have a new code.
    """
    is_labelled = codes.dropna().isin(list(labels))
    if context.kinds is None:
        return measure == "nominal" or bool(is_labelled.all())
    if context.kinds.get(str(codes.name)) in NUMERIC_KINDS:
        return False
    return measure == "nominal" or bool(2 * is_labelled.sum() >= len(is_labelled))


def _labelled(
    codes: pd.Series, labels: Mapping[Any, str], is_ordered: bool, context: ReadContext
) -> pa.Array:
    """Replace codes by their value labels, and declare the column to be categorical."""
    name = str(codes.name)
    levels = {code: labels.get(code, canonical_text(code)) for code in sorted(set(codes.dropna()))}
    context.declared_kinds[name] = "category"
    if is_ordered:
        context.ordered_levels[name] = list(dict.fromkeys(levels.values()))
    context.notes.add_column("Value labels replace the codes of {columns}.", name)
    return pa.array(codes.map(levels).astype(object), pa.string(), from_pandas=True)
