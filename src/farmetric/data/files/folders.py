"""Read the folders of Parquet files that Spark, Athena, Dask and pandas write.

A *part* is one file of such a folder. A `Piece` is a run of row groups within one file, and is the
unit of work when a long table is sampled or read on a cluster.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from farmetric._core.errors import InputError
from farmetric.data.files.cells import as_text
from farmetric.data.files.context import ReadContext
from farmetric.data.files.limits import chunk_rows
from farmetric.data.files.parquet import read_parquet, simplified_type, simplify
from farmetric.data.files.parts import DataFile, find_parts


@dataclass(frozen=True)
class Piece:
    """Describe some row groups of one Parquet file, which any machine can read by itself.

    Attributes
    ----------
    table : Path
        The table's folder, or its only file.
    part : DataFile
        The file. Its path is empty if ``table`` is the file itself.
    common_types : dict
        For each column whose type differs among the table's files, a type that holds them all.
    row_groups : range
        The file's row groups that belong to the piece.
    rows : range
        The positions of its rows in the whole table.
    n_bytes : int
        About how much memory its rows take.
    """

    table: Path
    part: DataFile
    common_types: dict[str, pa.DataType]
    row_groups: range
    rows: range
    n_bytes: int

    def __fspath__(self) -> str:
        return str(self.table / self.part.path)

    def read(self, context: ReadContext) -> Iterator[pa.Table]:
        """Yield the piece's rows as typed chunks."""
        return _read_part(self.table, self.part, self.common_types, context, self.row_groups)


def find_pieces(table: Path, min_cell_bytes: int = 4) -> list[Piece]:
    """Split a Parquet file or folder into non-empty pieces, reading only the files' footers.

    A piece takes row groups until it has a chunk's worth of rows. Its size in memory is taken to be
    at least ``min_cell_bytes`` a cell, since a file packs a repeated value into a few bits.
    """
    import pyarrow.parquet as pq

    parts = find_parts(table) if table.is_dir() else [DataFile(Path())]
    common_types = _common_types(table, parts)
    pieces = []
    first_row = 0
    for part in parts:
        footer = pq.read_metadata(table / part.path)
        first_group = 0
        n_rows = 0
        n_bytes = 0
        for index in range(footer.num_row_groups):
            group = footer.row_group(index)
            n_rows += group.num_rows
            n_cells = group.num_rows * group.num_columns
            n_bytes += max(group.total_byte_size, min_cell_bytes * n_cells)
            is_last = index == footer.num_row_groups - 1
            if n_rows and (is_last or n_rows >= chunk_rows(group.num_columns)):
                row_groups = range(first_group, index + 1)
                rows = range(first_row, first_row + n_rows)
                pieces.append(Piece(table, part, common_types, row_groups, rows, n_bytes))
                first_group = row_groups.stop
                first_row = rows.stop
                n_rows = 0
                n_bytes = 0
    return pieces


def read_parquet_folder(folder: Path, context: ReadContext) -> Iterator[pa.Table]:
    """Read a folder's parts in order, as chunks that all have the schema of the first."""
    parts = find_parts(folder)
    common_types = _common_types(folder, parts)
    schema = None
    for part in parts:
        for chunk in _read_part(folder, part, common_types, context):
            schema = schema or chunk.schema
            if sorted(chunk.column_names) != sorted(schema.names):
                raise InputError(
                    f"{part.path} has other columns than the first part. Read it on its own."
                )
            yield chunk if chunk.schema == schema else chunk.select(schema.names).cast(schema)


def _read_part(
    folder: Path,
    part: DataFile,
    common_types: dict[str, pa.DataType],
    context: ReadContext,
    row_groups: range | None = None,
) -> Iterator[pa.Table]:
    """Read one file, add the columns that it leaves out, and cast to the ``common_types``."""
    is_in_folder = bool(part.path.name)
    positions = {name: position for position, name in enumerate(part.column_names)}
    with (folder / part.path).open("rb") as stream:
        for chunk in read_parquet(stream, context, is_in_folder, row_groups):
            for name, value in part.constants.items():
                if name not in chunk.column_names and simplified_type(value.type) is not None:
                    chunk = chunk.append_column(name, simplify(pa.repeat(value, len(chunk))))
            for name in common_types.keys() & set(chunk.column_names):
                cells = chunk[name].combine_chunks()
                common_type = common_types[name]
                cells = as_text(cells) if common_type == pa.string() else cells.cast(common_type)
                chunk = chunk.set_column(chunk.column_names.index(name), name, cells)
            # Follow the log's order of columns, after any that it does not list.
            sort_keys = [positions.get(name, -1) for name in chunk.column_names]
            yield chunk.select(np.argsort(sort_keys, stable=True).tolist())


def _common_types(folder: Path, parts: list[DataFile]) -> dict[str, pa.DataType]:
    """Choose one type for each column whose type differs among the parts."""
    import pyarrow.parquet as pq

    types_by_column = defaultdict(set)
    for schema in {pq.read_schema(folder / part.path).remove_metadata() for part in parts}:
        for column in schema:
            types_by_column[column.name].add(column.type)
    return {name: _widest_type(types) for name, types in types_by_column.items() if len(types) > 1}


def _widest_type(types: set[pa.DataType]) -> pa.DataType:
    """Return a simplified type that holds the values of all these types, or else text."""
    simplified = {simplified_type(arrow_type) for arrow_type in types - {pa.null()}} - {None}
    if not simplified:
        return pa.string()
    try:
        schemas = [pa.schema({"column": arrow_type}) for arrow_type in simplified]
        return pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowTypeError:
        return pa.string()
