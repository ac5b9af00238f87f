"""Write the model and its report, for the user to download."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError
from farmetric.apps.explorer.workspace import Workspace
from farmetric.storage.saved import write

if TYPE_CHECKING:
    from farmetric.scoring.scored import Evaluation

_SELECTION_BIAS_NOTE = (
    "The test fit had only the columns that the model keeps. Those were chosen on all the rows, so "
    "its scores can be a little too good."
)


def save_model(workspace: Workspace, path: Path) -> None:
    """Save the model. One that was fitted here leaves out the columns carried only for the map."""
    saved = workspace.saved
    was_fitted_here = workspace.report is not None
    if was_fitted_here:
        saved = replace(saved, fitted={"record": replace(saved.record, carried=None)})
    write(saved, path)


def save_model_with_all_columns(workspace: Workspace, path: Path) -> None:
    """Save the model together with its carried columns."""
    write(workspace.saved, path)


def save_report(workspace: Workspace, path: Path) -> None:
    """Copy the fit's report. For a model from a file, write one from a test fit to its rows."""
    from farmetric.apps.report import write_report

    if not workspace.has_columns:
        raise InputError("An adapter has no report.")
    if workspace.report is not None:
        shutil.copyfile(workspace.report, path)
        return
    evaluation = None
    notes = []
    if workspace.predicts:
        evaluation = workspace.cached("test fit", lambda: _assess_on_stored_rows(workspace))
        notes.append(_SELECTION_BIAS_NOTE)
    write_report(
        workspace.estimator(),
        evaluation,
        path,
        target=workspace.target_name,
        source=workspace.saved.facts.get("source"),
        notes=notes,
    )


def _assess_on_stored_rows(workspace: Workspace) -> "Evaluation":
    """Fit a clone of the estimator to part of the stored rows, and score it on the others."""
    from sklearn.base import clone

    from farmetric.scoring.assessment import assess

    model = workspace.model
    kinds = workspace.saved.kinds
    schema = model.columns.schema
    table = model.rows.table()
    special_values = {
        schema.names[position]: codes
        for position, codes in schema.special
        if schema.names[position] in table.names
    }
    unfitted = clone(workspace.estimator()).set_params(
        column_kinds={name: kinds[name] for name in table.names},
        special_values=special_values or None,
        cv=None,
    )
    values = table.values.toarray() if table.is_sparse else table.values
    X = pd.DataFrame(values).set_axis(table.names, axis=1).set_axis(workspace.ids)
    y = model.target.values_as_given(np.arange(len(X)))
    return assess(unfitted, X, y, groups=model.dependence.groups, time=model.dependence.times)
