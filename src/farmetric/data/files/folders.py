"""The folders of Parquet files that Spark, Athena, Dask and pandas write."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from farmetric._core.errors import InputError
from farmetric.data.files.cells import as_text
from farmetric.data.files.job import Job
from farmetric.data.files.limits import chunk_rows
from farmetric.data.files.parquet import read_parquet, simple_type, simplify
from farmetric.data.files.parts import DataFile, find_parts

# A file packs a cell that repeats into a few bits, and memory does not.
_CELL_BYTES = 4


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file of a Parquet table, which any machine can read by itself."""

    # The file is ``table`` itself, or lies in that folder.
    table: Path
    part: DataFile
    # For the columns whose type differs among the files, one that holds them all.
    types: dict[str, pa.DataType]
    groups: range
    # Its rows among those of the whole table, and about how much memory they take.
    rows: range
    n_bytes: int

    def __fspath__(self) -> str:
        return str(self.table / self.part.path)

    def read(self, job: Job) -> Iterator[pa.Table]:
        return _read_part(self.table, self.part, self.types, job, self.groups)


def find_pieces(table: Path) -> list[Piece]:
    """Of a folder or a file, by the files' footers alone. None is empty."""
    import pyarrow.parquet as pq

    pieces: list[Piece] = []
    parts = find_parts(table) if table.is_dir() else [DataFile(Path())]
    types = _widest_types(table, parts)
    for part in parts:
        footer, first, n_rows, n_bytes = pq.read_metadata(table / part.path), 0, 0, 0
        for stop in range(1, footer.num_row_groups + 1):
            group = footer.row_group(stop - 1)
            n_rows += group.num_rows
            n_bytes += max(group.total_byte_size, _CELL_BYTES * group.num_rows * group.num_columns)
            if n_rows and (
                stop == footer.num_row_groups or n_rows >= chunk_rows(group.num_columns)
            ):
                start = pieces[-1].rows.stop if pieces else 0
                rows = range(start, start + n_rows)
                pieces.append(Piece(table, part, types, range(first, stop), rows, n_bytes))
                first, n_rows, n_bytes = stop, 0, 0
    return pieces


def read_parquet_folder(folder: Path, job: Job) -> Iterator[pa.Table]:
    """Read a folder's parts in order."""
    parts, first = find_parts(folder), None
    types = _widest_types(folder, parts)
    for part in parts:
        for table in _read_part(folder, part, types, job):
            first = first or table.schema
            if sorted(table.column_names) != sorted(first.names):
                raise InputError(
                    f"{part.path} has other columns than the first part. Read it on its own."
                )
            yield table if table.schema == first else table.select(first.names).cast(first)


def _read_part(
    folder: Path,
    part: DataFile,
    types: dict[str, pa.DataType],
    job: Job,
    groups: range | None = None,
) -> Iterator[pa.Table]:
    with (folder / part.path).open("rb") as stream:
        for table in read_parquet(stream, job, bool(part.path.name), groups):
            for name, cell in part.constants.items():
                if name not in table.column_names and simple_type(cell.type) is not None:
                    table = table.append_column(name, simplify(pa.repeat(cell, len(table))))
            for name in types.keys() & set(table.column_names):
                cells = table[name].combine_chunks()
                cells = as_text(cells) if types[name] == pa.string() else cells.cast(types[name])
                table = table.set_column(table.column_names.index(name), name, cells)
            ranks = {name: rank for rank, name in enumerate(part.names)}
            order = np.argsort([ranks.get(name, -1) for name in table.column_names], stable=True)
            yield table.select(order.tolist())


def _widest_types(folder: Path, parts: list[DataFile]) -> dict[str, pa.DataType]:
    """Text, where no type of number holds every part's values."""
    import pyarrow.parquet as pq

    found, widest = defaultdict(set), {}
    for schema in {pq.read_schema(folder / part.path).remove_metadata() for part in parts}:
        for each in schema:
            found[each.name].add(each.type)
    for name, types in ((name, types) for name, types in found.items() if len(types) > 1):
        simple = {simple_type(each) for each in types - {pa.null()}} - {None} or {pa.string()}
        try:
            schemas = [pa.schema({name: each}) for each in simple]
            widest[name] = pa.unify_schemas(schemas, promote_options="permissive")[0].type
        except pa.ArrowTypeError:
            widest[name] = pa.string()
    return widest
