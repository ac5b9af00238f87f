"""Open a model file for a job, and refuse a kind of model that cannot do the job."""

from dataclasses import replace
from typing import Any

import numpy as np

from farmetric._core.errors import InputError, Option
from farmetric.distillation.model import Compact
from farmetric.embeddings.model import Adapter
from farmetric.predictor.model import Model
from farmetric.storage.saved import SavedModel, read
from farmetric.table_metric.model import TableMetric


def open_model(path: str) -> SavedModel:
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


def open_predictor(path: str) -> tuple[SavedModel, Model | Compact]:
    """Read a classifier, a regressor or a compact model."""
    return as_predictor(open_model(path))


def open_full(path: str) -> tuple[SavedModel, Model]:
    """Read a classifier or regressor that holds its rows."""
    saved, model = open_predictor(path)
    refuse_compact(saved, "this command")
    assert isinstance(model, Model)
    return saved, model


def as_predictor(saved: SavedModel) -> tuple[SavedModel, Model | Compact]:
    """Return a predictor's file and its record, with any stored rows numbered from 1."""
    if isinstance(saved.record, Compact):
        return saved, saved.record
    if isinstance(saved.record, Adapter):
        raise InputError(
            f"{saved.path} holds a FARMAdapter, which serves `similar`, `transform` and `add`. To "
            "predict, run `farmetric fit` without ",
            Option("adapter"),
            ".",
        )
    refuse_metric(saved)
    model = numbered_from_1(searchable(saved))
    return replace(saved, fitted={"record": model}), model


def refuse_metric(saved: SavedModel) -> None:
    """Raise an `InputError` if the model is a metric alone."""
    if isinstance(saved.record, TableMetric):
        raise InputError(
            f"{saved.path} holds a metric alone, which serves `transform`, `similar`, `inspect` "
            "and `report`. To predict or to add rows, make the model with `farmetric fit`."
        )


def refuse_compact(saved: SavedModel, purpose: str | Option) -> None:
    """Raise an `InputError` if the model is compact, and so lacks the rows for this purpose."""
    if isinstance(saved.record, Compact):
        raise InputError(
            f"{saved.path} holds a compact model, which has no rows and no metric. For ",
            purpose,
            ", give the full model.",
        )


def searchable(saved: SavedModel) -> Model | Adapter | TableMetric:
    """Return the record of a model that can store rows."""
    refuse_compact(saved, "this command")
    record = saved.record
    if not isinstance(record, Model | Adapter | TableMetric):
        raise InputError(
            f"{saved.path} holds a {saved.name}, which has no labelled rows and serves only "
            "`transform` and `inspect`. Use `farmetric fit`, or `farmetric metric` without ",
            Option("scheduler"),
            ".",
        )
    return record


def numbered_from_1(record: Any) -> Any:
    """Number the stored rows from 1 if they have no ids. Python counts them from 0."""
    if record.ids is not None or record.row_store is None:
        return record
    return record.with_row_numbers(np.arange(1, len(record.row_store.points) + 1))


def load_estimator(saved: SavedModel) -> Any:
    """Return the fitted estimator. This loads scikit-learn, which takes a second."""
    from farmetric.storage.model_file import estimator_from_saved

    return estimator_from_saved(replace(saved, output="default"))
