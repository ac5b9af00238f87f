"""Read Parquet files, and honour what pandas' metadata says about their columns."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from farmetric._core.errors import Message
from farmetric.data.files import limits
from farmetric.data.files.cells import VECTOR, as_text
from farmetric.data.files.context import ReadContext
from farmetric.data.files.names import ROW_NAME
from farmetric.data.tables.notes import SET_KIND_ADVICE
from farmetric.data.tables.written.dates import TIMESTAMP

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass
class _PandasMetadata:
    """Hold what pandas stored beside the columns.

    Attributes
    ----------
    index_columns : list of str
        The columns that hold the levels of the index.
    range_index : range or None
        A RangeIndex other than the default one. pandas stores only its ends, not a column.
    range_index_name : str
        The name of the column to make of it.
    is_ordered : dict
        For each categorical column, whether its categories are ordered.
    period_dtypes : dict
        The dtype of each column of periods, which gives their frequency.
    """

    index_columns: list[str] = field(default_factory=list)
    range_index: range | None = None
    range_index_name: str = ROW_NAME
    is_ordered: dict[str, bool] = field(default_factory=dict)
    period_dtypes: dict[str, pd.PeriodDtype] = field(default_factory=dict)


def read_parquet(
    stream: IO[bytes],
    context: ReadContext,
    is_in_folder: bool = False,
    row_groups: range | None = None,
) -> Iterator[pa.Table]:
    """Read one file, or only some of its row groups, as chunks with simplified types."""
    import pyarrow.parquet as pq

    # Spark's and Hive's timestamps reach the year 9999, which nanoseconds do not.
    file = pq.ParquetFile(
        stream, pre_buffer=False, buffer_size=2**16, coerce_int96_timestamp_unit="us"
    )
    width = len(file.schema_arrow)
    n_rows = file.metadata.num_rows
    limits.check_size(width, 0 if context.streaming else n_rows)
    metadata = _read_pandas_metadata(file.schema_arrow, n_rows)
    if is_in_folder and metadata.range_index_name == ROW_NAME:
        metadata.range_index = None  # it only says where the table was cut

    first_group = row_groups.start if row_groups else 0
    first_row = sum(file.metadata.row_group(index).num_rows for index in range(first_group))
    for batch in file.iter_batches(limits.chunk_rows(width), row_groups, use_threads=False):
        chunk = _simplify_batch(batch, metadata, context)
        yield _with_index_as_id(chunk, metadata, first_row, context)
        first_row += len(batch)


def _read_pandas_metadata(schema: pa.Schema, n_rows: int) -> _PandasMetadata:
    """Parse pandas' metadata, and ignore what does not fit: programs copy it on to other rows."""
    metadata = _PandasMetadata()
    with suppress(AttributeError, LookupError, TypeError, ValueError, OverflowError):
        stored = schema.pandas_metadata
        for column in stored["columns"]:
            name = column.get("field_name", column["name"])
            if column["pandas_type"] == "categorical":
                metadata.is_ordered[name] = column["metadata"]["ordered"]
            elif column["numpy_type"].startswith("period["):
                metadata.period_dtypes[name] = pd.PeriodDtype(column["numpy_type"])
        for level in stored["index_columns"]:
            if level in schema.names:
                metadata.index_columns.append(level)
            elif isinstance(level, dict):
                index = range(level["start"], level["stop"], level["step"])
                name = ROW_NAME if level["name"] is None else str(level["name"])
                is_default = index == range(n_rows) and level["name"] is None
                if len(index) == n_rows and not is_default and name not in schema.names:
                    metadata.range_index = index
                    metadata.range_index_name = name
    if not metadata.index_columns:
        metadata.index_columns = list(filter(_UNNAMED_INDEX.fullmatch, schema.names))
    return metadata


def _simplify_batch(
    batch: pa.RecordBatch, metadata: _PandasMetadata, context: ReadContext
) -> pa.Table:
    """Simplify the type of each column, and leave out those that have no simple type."""
    names = []
    columns = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        _declare_column(name, column, metadata, context)
        if name in metadata.period_dtypes:
            column = _period_starts(column, metadata.period_dtypes[name])
        simplified = simplify(column)
        if simplified is None:
            context.notes.add_column("Left out, since they hold lists or bytes: {columns}.", name)
            context.nested_columns.add(name)
        else:
            names.append(name)
            columns.append(simplified)
    return pa.table(columns, names=names)


def _declare_column(
    name: str, column: pa.Array, metadata: _PandasMetadata, context: ReadContext
) -> None:
    """Record the kind, time zone and order of levels that simplifying a column would lose."""
    if pa.types.is_dictionary(column.type) or name in metadata.is_ordered:
        context.declared_kinds[name] = "category"
    elif column.type in (pa.string(), pa.large_string(), pa.string_view()):
        context.declared_kinds[name] = "string"
    elif zone := getattr(column.type, "tz", None):
        context.zones[name] = zone

    earlier_levels = context.ordered_levels.get(name, [])
    if getattr(column.type, "ordered", False):
        levels = as_text(column.dictionary).to_pylist()
        context.ordered_levels[name] = list(dict.fromkeys([*earlier_levels, *levels]))
    elif metadata.is_ordered.get(name) and pa.types.is_integer(column.type):
        # Parquet keeps the order only of levels that are text, so integers are sorted by value.
        levels = as_text(column.unique().drop_null()).to_pylist()
        context.ordered_levels[name] = sorted({*earlier_levels, *levels}, key=int)


def _period_starts(column: pa.Array, dtype: pd.PeriodDtype) -> pa.Array:
    """Convert periods, which are stored as their count since 1970, to the times they start at."""
    ordinals = getattr(column, "storage", column)
    if not pa.types.is_integer(ordinals.type):
        return column
    periods = pd.PeriodIndex.from_ordinals(ordinals.fill_null(0).to_numpy(), freq=dtype.freq)
    return pa.array(periods.to_timestamp().to_numpy(), mask=np.asarray(ordinals.is_null()))


def _with_index_as_id(
    chunk: pa.Table, metadata: _PandasMetadata, first_row: int, context: ReadContext
) -> pa.Table:
    """Declare the index to be the id. Several levels, or one with no name, become `ROW_NAME`."""
    levels = [name for name in metadata.index_columns if name in chunk.column_names]
    named_levels = [name for name in levels if not _UNNAMED_INDEX.fullmatch(name)]
    if metadata.range_index is not None:
        ids = pa.array(metadata.range_index[first_row : first_row + len(chunk)], pa.int64())
        chunk = chunk.add_column(0, metadata.range_index_name, ids)
        id_columns = [metadata.range_index_name]
    elif len(levels) > 1:
        level_texts = [as_text(chunk[name].combine_chunks()).fill_null("") for name in levels]
        chunk = chunk.drop_columns([name for name in levels if name not in named_levels])
        chunk = chunk.add_column(0, ROW_NAME, pc.binary_join_element_wise(*level_texts, ", "))
        id_columns = [ROW_NAME, *named_levels]
    elif levels != named_levels:
        names = [ROW_NAME if name in levels else name for name in chunk.column_names]
        chunk = chunk.rename_columns(names)
        id_columns = [ROW_NAME]
    else:
        id_columns = named_levels

    template = Message(
        "The index that pandas saved is the id: {columns}. To use it as a feature, ",
        SET_KIND_ADVICE,
        ".",
    )
    for name in id_columns:
        context.declared_kinds[name] = "id"
        if not context.is_for_prediction:
            context.notes.add_column(template, name)
    return chunk


def simplified_type(arrow_type: pa.DataType) -> pa.DataType | None:
    """Return the type that `simplify` gives a column of this type, or None if it gives none."""
    simplified = simplify(pa.nulls(1, arrow_type))
    return None if simplified is None else simplified.type


def simplify(column: pa.Array) -> pa.Array | None:
    """Reduce Arrow's many types to numbers, booleans, timestamps, text and vectors.

    A duration becomes seconds. Return None for a column that fits none of these.
    """
    arrow_type = column.type
    if pa.types.is_dictionary(arrow_type):
        return as_text(column)
    if pa.types.is_integer(arrow_type) or pa.types.is_boolean(arrow_type):
        return column
    if pa.types.is_floating(arrow_type):
        return column.cast(pa.float32()) if arrow_type == pa.float16() else column
    if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
        return column.cast(TIMESTAMP, safe=False)
    if pa.types.is_duration(arrow_type):
        ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False)
        return pc.divide(ticks, _TICKS_PER_SECOND[arrow_type.unit])
    if pa.types.is_decimal(arrow_type) and arrow_type.scale:
        return column.cast(pa.string()).cast(pa.float64())
    if isinstance(arrow_type, pa.FixedShapeTensorType):
        return simplify(column.storage)
    if _holds_vectors(column):
        return column.cast(VECTOR, safe=False)
    if str(arrow_type) == "extension<arrow.uuid>":
        return pa.array([value and str(value) for value in column.to_pylist()], pa.string())
    with suppress(pa.ArrowException):
        return column.cast(pa.string())
    return None


def _holds_vectors(column: pa.Array) -> bool:
    """Tell whether a column holds lists of floats, or lists of integers that have one length."""
    if not isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return False
    if pa.types.is_integer(column.type.value_type):
        # Lists of integers that vary in length are more often ids or tags.
        return len(pc.list_value_length(column).drop_null().unique()) <= 1
    return bool(pa.types.is_floating(column.type.value_type))
