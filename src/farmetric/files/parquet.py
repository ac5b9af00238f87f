"""Parquet files, and the folders of them that Spark, Dask and pandas write."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from farmetric.files import limits
from farmetric.files.cells import VECTOR
from farmetric.files.dates import TIMESTAMP
from farmetric.files.job import Job
from farmetric.files.names import ROW_NAME
from farmetric.wording import quote

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_PANDAS_INDEXES = ("__index_level_0__", "__null_dask_index__")


def read_parquet(stream: IO[bytes], job: Job) -> Iterator[pa.Table]:
    """Read one file as chunks of typed columns."""
    file = pq.ParquetFile(stream, pre_buffer=False, buffer_size=2**16)
    width = len(file.schema_arrow)
    limits.check_size(width, 0 if job.streaming else file.metadata.num_rows)
    for batch in file.iter_batches(limits.chunk_rows(width), use_threads=False):
        names, columns = [], []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            if (simple := _simplify(column)) is None:
                job.notes.add(f"Left out column {quote(name)}, which holds lists or bytes.")
            else:
                names.append(ROW_NAME if name in _PANDAS_INDEXES else name)
                columns.append(simple)
        yield pa.table(columns, names=names)


def read_parquet_folder(folder: Path, job: Job) -> Iterator[pa.Table]:
    """Read a folder's parts in order, with a column for each ``name=value`` folder."""
    parts = [
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.suffix.lower() in PARQUET_SUFFIXES and path.is_file()
    ]
    parts = [part for part in parts if not any(name[0] in "._" for name in part.parts)]
    if not parts:
        raise ValueError("This is a folder with no Parquet files in it. Give a file.")
    schema = None
    # Part 2 comes before part 10.
    for part in sorted(parts, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), str(p))):
        keys = [unquote(name).split("=", 1) for name in part.parent.parts if "=" in name]
        with (folder / part).open("rb") as stream:
            for table in read_parquet(stream, job):
                for name, value in keys:
                    cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
                    if name not in table.column_names:
                        cells = pa.repeat(pa.scalar(cell, pa.string()), len(table))
                        table = table.append_column(name, cells)
                schema = schema or table.schema
                yield _conform(table, schema, part)


def _conform(table: pa.Table, schema: pa.Schema, part: Path) -> pa.Table:
    if sorted(table.column_names) == sorted(schema.names):
        with suppress(pa.ArrowException):
            return table.select(schema.names).cast(schema)
    raise ValueError(f"{part} has other columns or types than the first part. Read it on its own.")


def _simplify(column: pa.Array) -> pa.Array | None:
    """Reduce Arrow's many types to numbers, booleans, timestamps, categories, text and vectors."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return column.dictionary_decode().cast(pa.string()).dictionary_encode()
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return column
    if pa.types.is_floating(kind):
        return column.cast(pa.float32()) if kind == pa.float16() else column
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(TIMESTAMP, safe=False)
    if pa.types.is_duration(kind):
        ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit])
    if pa.types.is_decimal(kind) and kind.scale:
        return column.cast(pa.string()).cast(pa.float64())
    if isinstance(kind, pa.FixedShapeTensorType):
        return _simplify(column.storage)
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        # Lists of whole numbers are more often ids or tags than vectors, unless of one length.
        is_even = len(pc.list_value_length(column).drop_null().unique()) <= 1
        if pa.types.is_floating(kind.value_type) or (
            pa.types.is_integer(kind.value_type) and is_even
        ):
            return column.cast(VECTOR, safe=False)
    if str(kind) == "extension<arrow.uuid>":
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    with suppress(pa.ArrowException):
        return column.cast(pa.string())
    return None
