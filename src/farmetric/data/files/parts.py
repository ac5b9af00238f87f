"""List the files of a folder that hold a table's rows, and the columns that they leave out.

A partitioned table stores a partition column's value in a folder name or a log, not in the file.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from farmetric._core.errors import InputError
from farmetric._core.wording import one_line
from farmetric.data.files.parquet import PARQUET_SUFFIXES

# These formats leave deleted or uncommitted rows in the folder, and log which files are live.
_LOG_PATTERNS = {
    "Delta": "_delta_log",
    "Iceberg": "metadata/*.metadata.json*",
    "Hudi": ".hoodie",
    "Spark": "_spark_metadata",
}


@dataclass(frozen=True)
class DataFile:
    """Describe one Parquet file of a table.

    Attributes
    ----------
    path : Path
        The file, relative to the table's folder unless it lies outside.
    constants : dict
        For each column that the file may lack, the value that all its rows have there.
    column_names : tuple of str
        All the table's columns in order, if a log lists them.
    """

    path: Path
    constants: dict[str, pa.Scalar] = field(default_factory=dict)
    column_names: tuple[str, ...] = ()


def find_parts(folder: Path) -> list[DataFile]:
    """List the files that hold a folder's rows, in natural order: part 2 comes before part 10."""
    files = [path.relative_to(folder) for path in _visible_files(folder) if _is_parquet(path)]
    parts = _with_hive_partitions(files)
    base = folder.resolve()
    for root in _possible_table_roots(base, files):
        table_format = _table_format(root)
        if table_format == "Delta":
            parts = [part for part in parts if not (base / part.path).is_relative_to(root)]
            parts += _live_delta_files(root, base)
            if not parts and base.is_relative_to(root):
                raise InputError("The Delta table has no rows: all were deleted, or none written.")
        elif table_format == "Spark":
            committed = _committed_spark_files(root)
            parts = [
                part
                for part in parts
                if part.path.name in committed or not (base / part.path).is_relative_to(root)
            ]
        elif table_format:
            raise _unreadable_table(table_format, "its log cannot be read here")
    if not parts:
        raise InputError("This is a folder with no Parquet files in it. Give a file.")
    return sorted(parts, key=_natural_sort_key)


def _visible_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Yield the files under a folder that are not hidden, following links as PyArrow does."""
    if folder.resolve() in ancestors:
        raise InputError(f"The link {folder} leads back to a folder that holds it. Remove it.")
    for path in folder.iterdir():
        if _is_hidden(path.name):
            continue
        if not path.exists():
            raise InputError(f"The link {path} is broken. Fix it, or remove it.")
        if path.is_dir():
            yield from _visible_files(path, (*ancestors, folder.resolve()))
        else:
            yield path


def _natural_sort_key(part: DataFile) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(part.path))


def _is_hidden(name: str) -> bool:
    """Tell whether Spark would ignore a file or folder. It takes ``_day=1`` for a partition."""
    return name[0] == "." or (name[0] == "_" and "=" not in name)


def _is_parquet(path: Path) -> bool:
    """Tell by its suffix or its first bytes whether a file is Parquet, and not a leftover copy."""
    if not path.is_file():
        return False
    suffix = path.suffix.lower()
    if suffix in PARQUET_SUFFIXES:
        return True
    if suffix in (".bak", ".tmp", ".old", ".inprogress"):
        return False
    with path.open("rb") as stream:  # Athena and Hive give their parts no suffix
        return stream.read(4) == b"PAR1"


def _with_hive_partitions(files: list[Path]) -> list[DataFile]:
    """Give each file the column values that folders such as ``day=mon`` imply.

    The values are text, since Arrow's own guess would make 7 of the code 007.
    """
    from pyarrow import dataset

    folders = (folder for path in files for folder in path.parent.parts)
    names = (unquote(folder.partition("=")[0]) for folder in folders if "=" in folder)
    types = dict.fromkeys(names, pa.string())
    partitioning = dataset.HivePartitioning(pa.schema(types))
    parts = []
    for path in files:
        values = dataset.get_partition_keys(partitioning.parse(path.as_posix()))
        constants = {name: pa.scalar(values.get(name), pa.string()) for name in types}
        parts.append(DataFile(path, constants))
    return parts


def _possible_table_roots(base: Path, files: list[Path]) -> list[Path]:
    """List the folders that could hold a log which governs these files, outermost first."""
    roots = {base, *(base / parent for path in files for parent in path.parents)}
    # The log is further up if the folder is a table's partition, or Iceberg's "data".
    folder = base
    while "=" in folder.name or folder.name == "data":
        folder = folder.parent
        roots.add(folder)
    return sorted(roots)


def _table_format(folder: Path) -> str | None:
    """Name the table format whose log lies in a folder, if any does."""
    for name, pattern in _LOG_PATTERNS.items():
        if any(folder.glob(pattern)):
            return name
    return None


def _live_delta_files(root: Path, base: Path) -> list[DataFile]:
    """List the live files of the Delta table at ``root`` that lie under ``base``."""
    schema, add_actions, partition_columns = _read_delta_log(root)
    # A file lacks the columns that were added after it was written.
    nulls = {column.name: pa.scalar(None, column.type) for column in schema}
    parts = []
    for row in range(len(add_actions)):
        path = _local_path(root, add_actions["path"][row].as_py())
        if not path.exists():
            raise InputError(f"The Delta table lacks its file {path.name}. Copy it again.")
        if path.is_relative_to(base):
            path = path.relative_to(base)
        elif not root.is_relative_to(base):
            continue  # it belongs to another partition than the one that was asked for
        values = {name: add_actions[f"partition.{name}"][row] for name in partition_columns}
        parts.append(DataFile(path, nulls | values, tuple(schema.names)))
    return parts


def _local_path(root: Path, uri: str) -> Path:
    """Return the file that a Delta log names. A shallow clone names its files by absolute URIs."""
    from urllib.request import url2pathname

    parsed = urlsplit(uri)
    if not parsed.scheme:
        return root / unquote(uri)
    if parsed.scheme != "file":
        raise _unreadable_table("Delta", f"it keeps its files in {parsed.scheme}: storage")
    return Path(url2pathname(parsed.path))


def _committed_spark_files(root: Path) -> set[str]:
    """Return the names of the files that a Spark stream has committed, which are unique.

    Each file of its log has a line with the version, and then a JSON object for each data file.
    """
    names = set()
    for batch in (root / _LOG_PATTERNS["Spark"]).iterdir():
        if not re.fullmatch(r"\d+(\.compact)?", batch.name):
            continue
        try:
            entries = [json.loads(line) for line in batch.read_bytes().splitlines()[1:]]
            names |= {unquote(entry["path"].rpartition("/")[2]) for entry in entries}
        except (ValueError, LookupError, TypeError):
            raise _unreadable_table("Spark", f"its log file {batch.name} is damaged") from None
    return names


def _read_delta_log(root: Path) -> tuple[pa.Schema, pa.Table, list[str]]:
    """Return a Delta table's schema, a row for each live file, and its partition columns."""
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(
            "Reading a Delta table needs deltalake. Run: pip install 'farmetric[delta]'"
        ) from None

    try:
        table = DeltaTable(root)
        schema = pa.schema(table.schema())
        add_actions = pa.table(table.get_add_actions(flatten=True))
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise _unreadable_table("Delta", "it uses column mapping")
        features = table.protocol().reader_features or ()
        if "deletionVectors" in features and len(pa.table(table.deletion_vectors())):
            raise _unreadable_table("Delta", "it uses deletion vectors")
    except DeltaError as error:
        reason = f"its log cannot be read ({one_line(error)[:200]})"
        raise _unreadable_table("Delta", reason) from None
    return schema, add_actions, table.metadata().partition_columns


def _unreadable_table(table_format: str, reason: str) -> InputError:
    return InputError(
        f"This is a table in the {table_format} format, whose files may hold deleted rows, and "
        f"{reason}. Export the table as plain Parquet or CSV."
    )
