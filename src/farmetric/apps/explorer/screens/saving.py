"""The model and its report, as files to keep."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from farmetric._core.errors import InputError
from farmetric.apps.explorer.workspace import Workspace
from farmetric.embeddings.model import Adapter
from farmetric.predictor.model import Model
from farmetric.storage.saved import write

if TYPE_CHECKING:
    from farmetric.scoring.scored import Evaluation

_ON_KEPT_COLUMNS = (
    "The test fit had only the columns that the model keeps. Those were chosen on all the rows, so "
    "its scores can be a little too good."
)


def write_model(space: Workspace, path: Path) -> None:
    """Save the model. One that was fitted here leaves out the columns carried only for the map."""
    saved = space.saved
    if space.report is not None:
        saved = replace(saved, fitted={"record": replace(saved.record, carried=None)})
    write(saved, path)


def write_model_with_all_columns(space: Workspace, path: Path) -> None:
    write(space.saved, path)


def write_page(space: Workspace, path: Path) -> None:
    """The fit's own report, or for a saved model one from a test fit to its stored rows."""
    from farmetric.apps.report import write_report

    if isinstance(space.record, Adapter):
        raise InputError("An adapter has no report.")
    if space.report is not None:
        shutil.copyfile(space.report, path)
        return
    evaluation = (
        space.once("test fit", lambda: _assessed(space))
        if isinstance(space.record, Model)
        else None
    )
    source, notes = space.saved.facts.get("source"), [_ON_KEPT_COLUMNS] * bool(evaluation)
    write_report(
        space.estimator(), evaluation, path, target=space.target, source=source, notes=notes
    )


def _assessed(space: Workspace) -> "Evaluation":
    from sklearn.base import clone

    from farmetric.scoring.assessment import assess

    model, kinds = space.model, space.saved.kinds
    schema, table, dependence = model.columns.schema, model.rows.table(), model.dependence
    special = {
        schema.names[i]: codes for i, codes in schema.special if schema.names[i] in table.names
    }
    copy = clone(space.estimator()).set_params(
        column_kinds={name: kinds[name] for name in table.names},
        special_values=special or None,
        cv=None,
    )
    values = table.values.toarray() if table.is_sparse else table.values
    X = pd.DataFrame(values).set_axis(table.names, axis=1).set_axis(space.ids)
    groups, times = dependence.groups, dependence.times
    return assess(
        copy, X, model.target.values_as_given(np.arange(len(X))), groups=groups, time=times
    )
