"""Opening a model file for a command."""

from dataclasses import replace
from typing import Any

import numpy as np

from farmetric._core.errors import InputError
from farmetric.distillation.model import Compact
from farmetric.embeddings.model import Adapter
from farmetric.predictor.model import Model
from farmetric.storage.saved import Saved, read
from farmetric.table_metric.model import TableMetric


def open_model(path: str) -> Saved:
    try:
        return read(path)
    except FileNotFoundError:
        raise InputError(
            f"{path}: There is no such model file. Check the name, or make one with "
            "`farmetric fit TABLE --target COLUMN -o MODEL`."
        ) from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Give a model file.") from None


def open_predictor(path: str) -> tuple[Saved, Model | Compact]:
    return as_predictor(open_model(path))


def open_full(path: str) -> tuple[Saved, Model]:
    """A classifier or regressor that holds its rows."""
    saved, model = open_predictor(path)
    stored_rows(saved, "this command")
    assert isinstance(model, Model)
    return saved, model


def as_predictor(saved: Saved) -> tuple[Saved, Model | Compact]:
    """A classifier's or a regressor's file, and what it has learned."""
    if isinstance(saved.record, Compact):
        return saved, saved.record
    if isinstance(saved.record, Adapter):
        raise InputError(
            f"{saved.path} holds a FARMAdapter, which serves `similar`, `transform` and `add`. To "
            "predict, run `farmetric fit` without --adapter."
        )
    refuse_metric(saved)
    model = numbered_from_1(searchable(saved))
    return replace(saved, fitted={"record": model}), model


def refuse_metric(saved: Saved) -> None:
    if isinstance(saved.record, TableMetric):
        raise InputError(
            f"{saved.path} holds a metric alone, which serves `transform`, `similar`, `inspect` "
            "and `report`. To predict or to add rows, make the model with `farmetric fit`."
        )


def stored_rows(saved: Saved, what: str) -> None:
    if isinstance(saved.record, Compact):
        raise InputError(
            f"{saved.path} holds a compact model, which has no rows and no metric. For {what}, "
            "give the full model."
        )


def searchable(saved: Saved) -> Model | Adapter | TableMetric:
    """What a model that can hold rows has learned."""
    stored_rows(saved, "this command")
    if not isinstance(record := saved.record, Model | Adapter | TableMetric):
        raise InputError(
            f"{saved.path} holds a {saved.name}, which has no labelled rows and serves only "
            "`transform` and `inspect`. Fit without --scheduler, or with --predictor."
        )
    return record


def numbered_from_1(record: Any) -> Any:
    """Python counts rows that have no ids from 0, and the command line from 1."""
    if record.ids is not None or record.row_store is None:
        return record
    return record.numbered(np.arange(1, len(record.row_store.points) + 1))


def estimator(saved: Saved) -> Any:
    """This loads scikit-learn, which takes a second."""
    from farmetric.storage.model_file import estimator_of

    return estimator_of(replace(saved, output="default"))
