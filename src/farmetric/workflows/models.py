"""Open a model file for a job, and ask its record what several jobs need to know."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from farmetric._core.errors import InputError
from farmetric.predictor.capabilities import (
    Capability,
    HasColumns,
    Predicts,
    ReadsRows,
    StoresRows,
    StoresTable,
)
from farmetric.predictor.targets import Target
from farmetric.storage.saved import SavedModel, read

Record = TypeVar("Record", bound=StoresRows)


def open_model(path: str) -> SavedModel:
    """Read the file of any model of one table's columns or rows."""
    saved = open_model_file(path)
    if saved.record is not None and not isinstance(saved.record, HasColumns):
        saved.require(ReadsRows)
    return saved


def open_model_file(path: str) -> SavedModel:
    """Read a model file of any kind."""
    try:
        return read(path)
    except FileNotFoundError:
        raise InputError(
            f"{path}: There is no such model file. Check the name, or make one with "
            "`farmetric fit TABLE --target COLUMN -o MODEL`."
        ) from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Give a model file.") from None


def open_with(path: str, capability: Callable[..., Capability]) -> tuple[SavedModel, Capability]:
    """Read a model file, and return it with its record, which must have this capability.

    Stored rows that have no ids are numbered from 1.
    """
    saved = with_numbered_rows(open_model(path))
    return saved, saved.require(capability)


def with_numbered_rows(saved: SavedModel) -> SavedModel:
    """Apply `numbered_from_1` to the record of a model file, if it stores rows."""
    if not isinstance(saved.record, StoresRows):
        return saved
    return with_record(saved, numbered_from_1(saved.record))


def with_record(saved: SavedModel, record: StoresRows) -> SavedModel:
    """Return the contents of a model file with another record."""
    return replace(saved, fitted={"record": record})


def numbered_from_1(record: Record) -> Record:
    """Number the stored rows from 1, as in a file, if they have no ids. Python counts from 0."""
    if record.id_column is not None or record.row_store is None:
        return record
    return record.with_row_numbers(np.arange(1, len(record.row_store.points) + 1))


def is_metric_alone(record: object) -> bool:
    """Tell whether the record has a metric over a table, but makes no predictions."""
    return isinstance(record, StoresTable) and not isinstance(record, Predicts)


def target_of(record: object) -> Target | None:
    """Return the target of any kind of record, or None if it holds none."""
    return record.target if isinstance(record, Predicts | StoresTable) else None


def load_estimator(saved: SavedModel) -> Any:
    """Return the estimator, of whichever class. This loads scikit-learn, which takes a second."""
    from farmetric.storage.model_file import estimator_from_saved

    return estimator_from_saved(replace(saved, output="default"))
