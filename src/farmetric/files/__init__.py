"""Reading and writing table files."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from farmetric.files.names import match_column
    from farmetric.files.read import read_chunks, read_table
    from farmetric.files.write import write_table

__all__ = ["match_column", "read_chunks", "read_table", "write_table"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `farmetric.files.atomic` costs no import of pandas.
    from importlib import import_module

    homes = {"match_column": "names", "read_chunks": "read", "read_table": "read"}
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{homes.get(name, 'write')}"), name)
