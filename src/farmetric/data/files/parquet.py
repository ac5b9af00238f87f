"""Parquet files, with what pandas' metadata says of their columns."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric.data.files import limits
from farmetric.data.files.cells import VECTOR, as_text
from farmetric.data.files.job import Job
from farmetric.data.files.names import ROW_NAME
from farmetric.data.tables.notes import OVERRULE
from farmetric.data.tables.written.dates import TIMESTAMP

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")


@dataclass
class _Pandas:
    """What pandas stored beside the columns."""

    # The columns that hold the levels of the index. A range is stored as its ends instead.
    index: list[str] = field(default_factory=list)
    numbers: range | None = None
    numbers_name: str = ROW_NAME
    # By column: whether its categories are ordered, and the frequency of its periods.
    categories: dict[str, bool] = field(default_factory=dict)
    periods: dict[str, pd.PeriodDtype] = field(default_factory=dict)


def read_parquet(
    stream: IO[bytes], job: Job, is_part: bool = False, groups: range | None = None
) -> Iterator[pa.Table]:
    """Read one file, which may be part of a folder, or some of its row groups, as typed chunks."""
    import pyarrow.parquet as pq

    # Spark's and Hive's timestamps reach the year 9999, which nanoseconds do not.
    file = pq.ParquetFile(
        stream, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit="us"
    )
    width, n_rows = len(file.schema_arrow), file.metadata.num_rows
    limits.check_size(width, 0 if job.streaming else n_rows)
    pandas = _pandas_metadata(file.schema_arrow, n_rows)
    start = sum(file.metadata.row_group(i).num_rows for i in range(groups.start if groups else 0))
    if is_part and pandas.numbers_name == ROW_NAME:
        pandas.numbers = None  # it only says where the table was cut
    for batch in file.iter_batches(limits.chunk_rows(width), groups, use_threads=False):
        names, columns = [], []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            _declare(name, column, pandas, job)
            if name in pandas.periods:
                column = _first_days(column, pandas.periods[name])
            if (simple := simplify(column)) is None:
                job.notes.about("Left out, since they hold lists or bytes: {columns}.", name)
                job.nested.add(name)
            else:
                names.append(name)
                columns.append(simple)
        yield _with_index(pa.table(columns, names=names), pandas, start, job)
        start += len(batch)


def _pandas_metadata(schema: pa.Schema, n_rows: int) -> _Pandas:
    """Other programs copy the metadata on to other rows, so what does not fit is ignored."""
    found = _Pandas()
    with suppress(AttributeError, LookupError, TypeError, ValueError, OverflowError):
        metadata = schema.pandas_metadata
        for column in metadata["columns"]:
            name = column.get("field_name", column["name"])
            if column["pandas_type"] == "categorical":
                found.categories[name] = column["metadata"]["ordered"]
            elif column["numpy_type"].startswith("period["):
                found.periods[name] = pd.PeriodDtype(column["numpy_type"])
        for level in metadata["index_columns"]:
            if level in schema.names:
                found.index.append(level)
            elif isinstance(level, dict):
                numbers = range(level["start"], level["stop"], level["step"])
                name = ROW_NAME if level["name"] is None else str(level["name"])
                is_default = numbers == range(n_rows) and level["name"] is None
                if len(numbers) == n_rows and not is_default and name not in schema.names:
                    found.numbers, found.numbers_name = numbers, name
    found.index = found.index or list(filter(_UNNAMED_INDEX.fullmatch, schema.names))
    return found


def _declare(name: str, column: pa.Array, pandas: _Pandas, job: Job) -> None:
    if pa.types.is_dictionary(column.type) or name in pandas.categories:
        job.declared[name] = "category"
    elif column.type in (pa.string(), pa.large_string(), pa.string_view()):
        job.declared[name] = "string"
    elif zone := getattr(column.type, "tz", None):
        job.zones[name] = zone
    if getattr(column.type, "ordered", False):
        levels = as_text(column.dictionary).to_pylist()
        job.orders[name] = list(dict.fromkeys([*job.orders.get(name, ()), *levels]))
    elif pandas.categories.get(name) and pa.types.is_integer(column.type):
        # Parquet keeps the order of text alone, so numbers get their own.
        levels = {*job.orders.get(name, ()), *as_text(column.unique().drop_null()).to_pylist()}
        job.orders[name] = sorted(levels, key=int)


def _first_days(column: pa.Array, period: pd.PeriodDtype) -> pa.Array:
    """Periods are stored as their count since 1970."""
    counts = getattr(column, "storage", column)
    if not pa.types.is_integer(counts.type):
        return column
    periods = pd.PeriodIndex.from_ordinals(counts.fill_null(0).to_numpy(), freq=period.freq)
    return pa.array(periods.to_timestamp().to_numpy(), mask=np.asarray(counts.is_null()))


def _with_index(table: pa.Table, pandas: _Pandas, start: int, job: Job) -> pa.Table:
    """Declare the index to be the id. Several levels, or one with no name, become `ROW_NAME`."""
    levels = [name for name in pandas.index if name in table.column_names]
    named = [name for name in levels if not _UNNAMED_INDEX.fullmatch(name)]
    if pandas.numbers is not None:
        numbers = pa.array(pandas.numbers[start : start + len(table)], pa.int64())
        table, named = table.add_column(0, pandas.numbers_name, numbers), [pandas.numbers_name]
    elif len(levels) > 1:
        parts = [as_text(table[name].combine_chunks()).fill_null("") for name in levels]
        table = table.drop_columns([name for name in levels if name not in named])
        table = table.add_column(0, ROW_NAME, pc.binary_join_element_wise(*parts, ", "))
        named.insert(0, ROW_NAME)
    elif levels != named:
        names = [ROW_NAME if name in levels else name for name in table.column_names]
        table, named = table.rename_columns(names), [ROW_NAME]
    for name in named:
        job.declared[name] = "id"
        template = (
            f"The index that pandas saved is the id: {{columns}}. To learn from it, {OVERRULE}."
        )
        if job.kinds is None:
            job.notes.about(template, name)
    return table


def simple_type(kind: pa.DataType) -> pa.DataType | None:
    """That of a column once it is simplified, or None if it is left out."""
    return getattr(simplify(pa.nulls(1, kind)), "type", None)


def simplify(column: pa.Array) -> pa.Array | None:
    """Reduce Arrow's many types to numbers, booleans, timestamps, text and vectors."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return as_text(column)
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
        return simplify(column.storage)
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
