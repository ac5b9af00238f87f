"""Which files of a folder hold a table's rows, and which of its columns they leave out."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from farmetric._core.errors import InputError
from farmetric._core.wording import one_line
from farmetric.data.files.parquet import PARQUET_SUFFIXES

# These keep the files of deleted rows in the folder, and a log that says which files count.
_LOGS = {"Delta": "_delta_log", "Iceberg": "metadata/*.metadata.json*", "Hudi": ".hoodie"}


@dataclass(frozen=True)
class DataFile:
    """A file, with the one value of each column that it may lack. A log gives all the ``names``."""

    path: Path
    constants: dict[str, pa.Scalar] = field(default_factory=dict)
    names: tuple[str, ...] = ()


def find_parts(folder: Path) -> list[DataFile]:
    """Part 2 comes before part 10. The paths are relative to the folder."""
    paths = (path.relative_to(folder) for path in folder.rglob("*"))
    files = [x for x in paths if not any(map(_is_hidden, x.parts)) and _is_parquet(folder / x)]
    parts = _in_hive_folders(files)
    # The log is further up if the folder is a table's partition, or Iceberg's "data".
    base = top = folder.resolve()
    roots = {base, *(base / parent for each in files for parent in each.parents)}
    while "=" in top.name or top.name == "data":
        roots.add(top := top.parent)
    for root in sorted(roots):
        name = next((name for name, log in _LOGS.items() if any(root.glob(log))), None)
        if name == "Delta":
            parts = [each for each in parts if not (base / each.path).is_relative_to(root)]
            parts += _in_delta_log(root, base)
            if not parts and base.is_relative_to(root):
                raise InputError("The Delta table has no rows: all were deleted, or none written.")
        elif name:
            raise _unreadable(name, "its log cannot be read here")
    if not parts:
        raise InputError("This is a folder with no Parquet files in it. Give a file.")
    return sorted(parts, key=lambda x: re.sub(r"\d+", lambda n: n[0].zfill(20), str(x.path)))


def _is_hidden(name: str) -> bool:
    """As for Spark, which takes ``_day=1`` for a partition."""
    return name[0] == "." or (name[0] == "_" and "=" not in name)


def _is_parquet(path: Path) -> bool:
    if not path.is_file() or path.suffix.lower() in PARQUET_SUFFIXES:
        return path.is_file()
    if path.suffix.lower() in (".bak", ".tmp", ".old", ".inprogress"):
        return False
    with path.open("rb") as stream:  # Athena and Hive give their parts no suffix
        return stream.read(4) == b"PAR1"


def _in_hive_folders(files: list[Path]) -> list[DataFile]:
    """The values are text, since Arrow's own guess would make 7 of the code 007."""
    from pyarrow import dataset

    keys = (name.partition("=") for each in files for name in each.parent.parts)
    names = dict.fromkeys((unquote(name) for name, sign, _ in keys if sign), pa.string())
    hive, parts = dataset.HivePartitioning(pa.schema(names)), []
    for each in files:
        found = dataset.get_partition_keys(hive.parse(each.as_posix()))
        parts.append(
            DataFile(each, {name: pa.scalar(found.get(name), pa.string()) for name in names})
        )
    return parts


def _in_delta_log(root: Path, base: Path) -> list[DataFile]:
    """The live files of the table at ``root`` that lie under ``base``."""
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        table = DeltaTable(root)
        schema, actions = pa.schema(table.schema()), pa.table(table.get_add_actions(flatten=True))
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise _unreadable("Delta", "it uses column mapping")
        features = table.protocol().reader_features or ()
        if "deletionVectors" in features and len(pa.table(table.deletion_vectors())):
            raise _unreadable("Delta", "it uses deletion vectors")
    except DeltaError as error:
        raise _unreadable("Delta", f"its log cannot be read ({one_line(error)[:200]})") from None
    blank, parts = {each.name: pa.scalar(None, each.type) for each in schema}, []
    keys = table.metadata().partition_columns
    for row in range(len(actions)):
        path = root / unquote(actions["path"][row].as_py())
        if not path.exists():
            raise InputError(f"The Delta table lacks its file {path.name}. Copy it again.")
        if path.is_relative_to(base):
            values = {name: actions[f"partition.{name}"][row] for name in keys}
            parts.append(DataFile(path.relative_to(base), blank | values, tuple(schema.names)))
    return parts


def _unreadable(name: str, why: str) -> InputError:
    return InputError(
        f"This is a table in the {name} format, whose files may hold deleted rows, and {why}. "
        "Export the table as plain Parquet or CSV."
    )
