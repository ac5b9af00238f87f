"""The stored rows in groups that each have a colour."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_number, quote
from farmetric.apps.explorer.bodies import Colouring
from farmetric.apps.explorer.grid import Json, cut
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import native_kind
from farmetric.predictor.columns.directions import MISSING, quantile_ranges, value_groups
from farmetric.predictor.targets import Classes
from farmetric.questions.segments.groups import has_numbers

_MOST_GROUPS = 200


@dataclass(frozen=True, eq=False)
class Colours:
    """The ``scale`` is "categories", "ordered", "diverging", or "alert" for right and wrong."""

    title: str
    codes: Array
    names: list[str]
    scale: str


def legend(space: Workspace, body: Colouring) -> Json:
    found = colours(space, body)
    sizes = np.bincount(found.codes, minlength=len(found.names))
    items = [
        {
            "name": cut(name),
            "size": size,
            "muted": name == MISSING or name.endswith(" other values"),
        }
        for name, size in zip(found.names, sizes, strict=True)
    ]
    return {"title": found.title, "scale": found.scale, "items": items, "codes": found.codes}


def colours(space: Workspace, body: Colouring) -> Colours:
    name = body.by.removeprefix("column:")
    if body.by.startswith("column:") and name in space.cells:
        return _of_column(name, space.cells[name])
    if body.by == "segment":
        found = space.segments(body.segments)
        names = [f"Segment {i + 1}" for i in found.summary.index]
        return Colours("Segment", found.labels, names, "categories")
    if body.by == "target" and space.row_store.labels is not None:
        return _of_targets(space, space.target or "Target", space.row_store.labels)
    if body.by == "prediction":
        return _of_predictions(space)
    if body.by == "error":
        return _of_errors(space)
    if body.by == "none":
        return Colours("Rows", np.zeros(len(space.ids), int), ["all"], "categories")
    raise InputError(f"The map cannot be coloured by {quote(name)}. Choose from the list.")


def _of_column(title: str, column: pd.Series) -> Colours:
    codes, names, is_ordered = value_groups(column, native_kind(column.dtype) or "category", ())
    sizes = np.bincount(codes, minlength=len(names))
    order = np.arange(len(names)) if is_ordered else np.argsort(-sizes, kind="stable")
    order = order[sizes[order] > 0]
    return _listed(title, codes, names, order, "ordered" if is_ordered else "categories")


def _listed(title: str, codes: Array, names: list[str], order: Array, scale: str) -> Colours:
    places = np.full(len(names), _MOST_GROUPS)
    places[order[:_MOST_GROUPS]] = np.arange(len(order[:_MOST_GROUPS]))
    rest = [f"{len(order) - _MOST_GROUPS:,} other values"] * (len(order) > _MOST_GROUPS)
    return Colours(title, places[codes], [names[i] for i in order[:_MOST_GROUPS]] + rest, scale)


def _of_targets(space: Workspace, title: str, values: Array) -> Colours:
    if has_numbers(space.record):
        numbers = pd.Series(values).astype(float).to_numpy()
        codes, names = quantile_ranges(numbers, lambda x: format_number(x, np.nanstd(numbers)))
        return Colours(title, codes, names + [MISSING] * bool(np.isnan(numbers).any()), "ordered")
    # A class has the same colour as a prediction and as a target.
    both = pd.Series(np.append(np.asarray(space.row_store.labels), values))
    codes, names, _ = value_groups(both, "category", ())
    sizes = np.bincount(codes[: len(values)], minlength=len(names))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return _listed(title, codes[len(values) :], names, order, "categories")


def _of_predictions(space: Workspace) -> Colours:
    target, values = space.model.target, space.held_out.predictions.values
    if not isinstance(target, Classes):
        return _of_targets(space, "Held-out estimate", values[:, 0])
    if (positive := space.positive) is None:
        return _of_targets(space, "Held-out prediction", target.labels[values.argmax(axis=1)])
    names = ["under 10%", "10 to 25%", "25 to 50%", "50 to 75%", "75% or more"]
    codes = np.digitize(values[:, positive], [0.1, 0.25, 0.5, 0.75])
    return Colours(f"Chance of {space.class_name(positive)}", codes, names, "ordered")


def _of_errors(space: Workspace) -> Colours:
    target, found = space.model.target, space.held_out.predictions
    if isinstance(target, Classes):
        codes = (found.values.argmax(axis=1) != target.values).astype(int)
        return Colours("Held-out prediction", codes, ["right", "wrong"], "alert")
    codes = (
        1 + (target.values < found.ranges[:, 0]).astype(int) - (target.values > found.ranges[:, 1])
    )
    return Colours(
        "Held-out estimate", codes, ["too low", "within its 90% range", "too high"], "diverging"
    )
