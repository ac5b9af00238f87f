"""Read the files of SPSS, Stata and SAS with pyreadstat."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyreadstat

from farmetric._core.errors import ForPrograms, InputError
from farmetric.data.files import limits
from farmetric.data.files.context import ReadContext
from farmetric.data.files.parquet import simplify
from farmetric.data.tables.cells import canonical_text

_PROGRAM_NAMES = {"spss": "SPSS", "stata": "Stata", "sas": "SAS"}


def read_statistics_file(stream: IO[bytes], context: ReadContext) -> Iterator[pa.Table]:
    """Read a file whole, and yield it as typed chunks. Declared missing values become null."""
    _, metadata = _read(stream, context, metadataonly=True)
    limits.check_size(len(metadata.column_names), metadata.number_rows or 0)
    frame, metadata = _read(stream, context, dates_as_pandas_datetime=True)

    columns = {}
    for name, cells in frame.items():
        labels = metadata.variable_value_labels.get(name, {})
        measure = metadata.variable_measure.get(name)
        # A quantity may have labels too, for a few values such as 99 for "99 or older".
        is_categorical = measure == "nominal" or cells.dropna().isin(list(labels)).all()
        if labels and is_categorical:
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
        options["catalog_file"] = _sas_catalog(context.path)
    try:
        frame, metadata = reader(stream, encoding=context.encoding, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(
            f"The file is not a readable {_PROGRAM_NAMES[str(context.format)]} file",
            ForPrograms(f" ({error})"),
            ". Copy it again, or save it as CSV.",
        ) from None
    return frame, metadata


def _sas_catalog(path: Path | None) -> str | None:
    """Find the file beside a SAS data set that holds its value labels, if there is one."""
    if path is None:
        return None
    candidates = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    return next((str(catalog) for catalog in candidates if catalog.is_file()), None)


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
