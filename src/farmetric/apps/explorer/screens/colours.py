"""Split the stored rows into the groups that the map shows in different colours."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric._core.wording import format_number, quote
from farmetric.apps.explorer.bodies import Grouping
from farmetric.apps.explorer.paging import Json, truncate
from farmetric.apps.explorer.workspace import Workspace
from farmetric.data.tables.cells import evident_kind
from farmetric.predictor.columns.directions import MISSING, quantile_ranges, value_groups

# This names a palette of the page. "alert" has one colour for right and one for wrong.
Scale = Literal["categories", "ordered", "diverging", "alert"]


@dataclass(frozen=True, eq=False)
class ColourGroups:
    """Every stored row belongs to one of these groups.

    Attributes
    ----------
    title : str
    codes : ndarray of shape (n_rows,)
        The position of each row's group among the ``names``.
    names : list of str
    scale : Scale
    overflow_code : int or None
        The position of the group that merges the values for which the legend has no room.
    """

    title: str
    codes: Array
    names: list[str]
    scale: Scale
    overflow_code: int | None = None


def legend(workspace: Workspace, body: Grouping) -> Json:
    """Return the entries of the map's legend, and each stored row's position among them."""
    groups = colour_groups(workspace, body)
    sizes = np.bincount(groups.codes, minlength=len(groups.names))
    items = []
    for code, (name, size) in enumerate(zip(groups.names, sizes, strict=True)):
        is_muted = name == MISSING or code == groups.overflow_code
        items.append({"name": truncate(name), "size": size, "muted": is_muted})
    return {"title": groups.title, "scale": groups.scale, "items": items, "codes": groups.codes}


def colour_groups(workspace: Workspace, body: Grouping) -> ColourGroups:
    """Group the stored rows as the colouring asks."""
    name = body.by.removeprefix("column:")
    labels = workspace.row_store.labels
    if body.by.startswith("column:") and name in workspace.cells:
        return _group_by_column(name, workspace.cells[name])
    if body.by == "segment":
        segments = workspace.segments(body.segments)
        names = [f"Segment {position + 1}" for position in segments.summary.index]
        return ColourGroups("Segment", segments.labels, names, "categories")
    if body.by == "target" and labels is not None:
        return _group_by_target(workspace, workspace.target_name or "Target", labels)
    if body.by == "prediction":
        return _group_by_prediction(workspace)
    if body.by == "error":
        return _group_by_error(workspace, body.cutoff)
    if body.by == "none":
        return ColourGroups("Rows", np.zeros(len(workspace.ids), int), ["all"], "categories")
    raise InputError(f"The map cannot be coloured by {quote(name)}. Choose from the list.")


def _group_by_column(title: str, column: pd.Series) -> ColourGroups:
    """Group a column's cells into ranges in their order, or categories with the largest first."""
    codes, names, is_ordered = value_groups(column, evident_kind(column), ())
    sizes = np.bincount(codes, minlength=len(names))
    order = np.arange(len(names)) if is_ordered else np.argsort(-sizes, kind="stable")
    order = order[sizes[order] > 0]
    return _in_legend_order(title, codes, names, order, "ordered" if is_ordered else "categories")


def _group_by_target(workspace: Workspace, title: str, values: Array) -> ColourGroups:
    """Group one true or predicted target for each stored row, by quantile or by class."""
    if workspace.record.has_numeric_labels:
        numbers = pd.Series(values).astype(float).to_numpy()
        codes, names = quantile_ranges(numbers, lambda end: format_number(end, np.nanstd(numbers)))
        if np.isnan(numbers).any():
            names = [*names, MISSING]
        return ColourGroups(title, codes, names, "ordered")

    # The true labels set the order, so that a class has the same colour as a prediction too.
    labels_and_values = pd.Series(np.append(np.asarray(workspace.row_store.labels), values))
    codes, names, _ = value_groups(labels_and_values, "category", ())
    label_codes = codes[: len(values)]
    value_codes = codes[len(values) :]
    sizes = np.bincount(label_codes, minlength=len(names))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return _in_legend_order(title, value_codes, names, order, "categories")


def _group_by_prediction(workspace: Workspace) -> ColourGroups:
    """Group the rows by their held-out estimate, class, or probability of the positive class."""
    target = workspace.model.target
    values = workspace.held_out.predictions.values
    positive = workspace.positive_class
    if positive is None:
        predicted = target.point_columns(values)["prediction"]
        return _group_by_target(workspace, "Held-out prediction", predicted)
    names = ["under 10%", "10 to 25%", "25 to 50%", "50 to 75%", "75% or more"]
    codes = np.digitize(values[:, positive], [0.1, 0.25, 0.5, 0.75])
    return ColourGroups(f"Probability of {workspace.class_name(positive)}", codes, names, "ordered")


def _group_by_error(workspace: Workspace, cutoff: int) -> ColourGroups:
    """Group the rows by whether their held-out class is right, or their range holds the truth."""
    target = workspace.model.target
    predictions = workspace.held_out.predictions
    if target.has_classes:
        predicted = workspace.output_frame(predictions, cutoff)["prediction"].to_numpy()
        is_wrong = predicted != workspace.row_store.labels
        return ColourGroups(
            "Held-out prediction", is_wrong.astype(int), ["correct", "misclassified"], "alert"
        )
    lower, upper = predictions.ranges.T
    is_too_high = target.values < lower
    is_too_low = target.values > upper
    codes = 1 + is_too_high.astype(int) - is_too_low
    names = ["too low", "within its 90% interval", "too high"]
    return ColourGroups("Held-out prediction", codes, names, "diverging")


def _in_legend_order(
    title: str, codes: Array, names: list[str], order: Array, scale: Scale, max_groups: int = 200
) -> ColourGroups:
    """Renumber the groups in this ``order``, and merge those after the first ``max_groups``."""
    listed = order[:max_groups]
    new_codes = np.full(len(names), max_groups)
    new_codes[listed] = np.arange(len(listed))
    listed_names = [names[code] for code in listed]
    overflow_code = None
    if len(order) > max_groups:
        listed_names.append(f"{len(order) - max_groups:,} other values")
        overflow_code = max_groups
    return ColourGroups(title, new_codes[codes], listed_names, scale, overflow_code)
