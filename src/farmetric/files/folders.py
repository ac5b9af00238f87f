"""The folders of Parquet files that Spark, Athena, Dask and pandas write."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from farmetric.errors import InputError
from farmetric.files.job import Job
from farmetric.files.limits import chunk_rows
from farmetric.files.parquet import PARQUET_SUFFIXES, read_parquet

# These keep the files of deleted rows in the folder, and a log that says which files count.
_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}
# A file packs a cell that repeats into a few bits, and memory does not.
_CELL_BYTES = 4


@dataclass(frozen=True)
class Piece:
    """Some row groups of one file of a Parquet table, which any machine can read by itself."""

    # The file is ``table`` itself, or lies in that folder.
    table: Path
    part: Path
    groups: range
    # Its rows among those of the whole table, and about how much memory they take.
    rows: range
    n_bytes: int

    def __fspath__(self) -> str:
        return str(self.table / self.part)

    def read(self, job: Job) -> Iterator[pa.Table]:
        return _read_part(self.table, self.part, job, self.groups)


def find_pieces(table: Path) -> list[Piece]:
    """Of a folder or a file, by the files' footers alone. None is empty."""
    import pyarrow.parquet as pq

    pieces: list[Piece] = []
    for part in _ordered_parts(table) if table.is_dir() else [Path()]:
        footer, first, n_rows, n_bytes = pq.read_metadata(table / part), 0, 0, 0
        for stop in range(1, footer.num_row_groups + 1):
            group = footer.row_group(stop - 1)
            n_rows += group.num_rows
            n_bytes += max(group.total_byte_size, _CELL_BYTES * group.num_rows * group.num_columns)
            if n_rows and (
                stop == footer.num_row_groups or n_rows >= chunk_rows(group.num_columns)
            ):
                start = pieces[-1].rows.stop if pieces else 0
                rows = range(start, start + n_rows)
                pieces.append(Piece(table, part, range(first, stop), rows, n_bytes))
                first, n_rows, n_bytes = stop, 0, 0
    return pieces


def read_parquet_folder(folder: Path, job: Job) -> Iterator[pa.Table]:
    """Read a folder's parts in order."""
    schema = None
    for part in _ordered_parts(folder):
        for table in _read_part(folder, part, job):
            schema = schema or table.schema
            yield _conform(table, schema, part)


def _read_part(
    folder: Path, part: Path, job: Job, groups: range | None = None
) -> Iterator[pa.Table]:
    """With a column for each ``name=value`` folder."""
    keys = [unquote(name).split("=", 1) for name in part.parent.parts if "=" in name]
    with (folder / part).open("rb") as stream:
        for table in read_parquet(stream, job, bool(part.name), groups):
            for name, value in keys:
                cell = None if value == "__HIVE_DEFAULT_PARTITION__" else value
                if name not in table.column_names:
                    cells = pa.repeat(pa.scalar(cell, pa.string()), len(table))
                    table = table.append_column(name, cells)
            yield table


def _ordered_parts(folder: Path) -> list[Path]:
    """Part 2 comes before part 10."""
    if not (parts := _live_parts(folder)):
        raise InputError("This is a folder with no Parquet files in it. Give a file.")
    return sorted(parts, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), str(p)))


def _live_parts(folder: Path) -> list[Path]:
    """The Parquet files that hold the table's rows, relative to the folder."""
    paths = (path.relative_to(folder) for path in folder.rglob("*"))
    visible = (path for path in paths if not any(name[0] in "._" for name in path.parts))
    parts = [path for path in visible if _is_parquet(folder / path)]
    # The log is further up if the folder is a table's partition, or Iceberg's "data".
    base = top = folder.resolve()
    roots = {base, *(base / parent for part in parts for parent in part.parents)}
    while "=" in top.name or top.name == "data":
        roots.add(top := top.parent)
    for root in sorted(roots):
        name = next((name for name, log in _LOGS.items() if any(root.glob(log))), None)
        if name == "Delta" and (live := _delta_files(root)) is not None:
            parts = [p for p in parts if base / p in live or not (base / p).is_relative_to(root)]
            if lost := [path for path in live if path.is_relative_to(base) and not path.exists()]:
                raise InputError(f"The Delta table lacks its file {lost[0].name}. Copy it again.")
        elif name:
            raise InputError(
                f"This is a table in the {name} format, whose files may hold deleted rows, and its "
                "log cannot be read here. Export the table as plain Parquet or CSV."
            )
    return parts


def _is_parquet(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() in PARQUET_SUFFIXES:
        return path.is_file()
    if path.suffix.lower() in (".bak", ".tmp", ".old", ".inprogress"):
        return False
    with path.open("rb") as stream:  # Athena and Hive give their parts no suffix
        return stream.read(4) == b"PAR1"


def _delta_files(root: Path) -> set[Path] | None:
    """Replay a Delta log. None if it is cut short, or if the files do not hold the rows as such."""
    commits = sorted((root / "_delta_log").glob("[0-9]" * 20 + ".json"))
    if not commits or [int(commit.stem) for commit in commits] != list(range(len(commits))):
        return None
    live: set[Path] = set()
    with suppress(AttributeError, LookupError, TypeError, ValueError):
        for commit in commits:
            for action in map(json.loads, commit.read_bytes().splitlines()):
                settings = action.get("metaData", {}).get("configuration") or {}
                if settings.get("delta.columnMapping.mode", "none") != "none":
                    return None
                if added := action.get("add"):
                    if added.get("deletionVector") or ":/" in added["path"]:
                        return None
                    live.add(root / unquote(added["path"]))
                elif removed := action.get("remove"):
                    live.discard(root / unquote(removed["path"]))
        return live
    return None


def _conform(table: pa.Table, schema: pa.Schema, part: Path) -> pa.Table:
    if table.schema == schema:
        return table
    if sorted(table.column_names) == sorted(schema.names):
        with suppress(pa.ArrowException, KeyError):  # the latter for a name that is repeated
            return table.select(schema.names).cast(schema)
    raise InputError(f"{part} has other columns or types than the first part. Read it on its own.")
