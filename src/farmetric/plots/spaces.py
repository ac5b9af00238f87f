"""Rows as points on a page, in the space of all the columns and in the learned one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from farmetric._core.arrays import Array, Rows
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables import Schema, Table, fit_encoding
from farmetric.data.tables.matrix import read_matrix
from farmetric.estimators.linear import LinearMetric
from farmetric.estimators.metric import FARMMetric
from farmetric.estimators.predictor import Predictor
from farmetric.estimators.questions.records import fitted_columns
from farmetric.questions.training_rows import MANY_SEEN, training_share


@dataclass(frozen=True, eq=False)
class View:
    """Up to two principal components, and the share of the variance that they hold."""

    points: Array
    variance: float | None
    n_columns: int
    # What the reader should know about the rows.
    caveat: str = ""


def before(model: Any, table: Table) -> View:
    """The usable columns, each with the same spread unless the model was told that they have."""
    if isinstance(model, LinearMetric):
        rows = table.values.astype(np.float64)
        if model.get_params()["standardize"]:
            scaler = StandardScaler(with_mean=not sparse.issparse(rows))
            rows = scaler.set_output(transform="default").fit_transform(rows)
        return _view(rows, rows.shape[1])
    columns = fitted_columns(model)
    known = columns.schema
    used, places = known.used.tolist(), known.used.tolist()
    if table.named and (columns.encoding.named or len(table.names) != len(known.names)):
        # New rows may lack dropped columns, and may hold others, the target among them.
        found = {name: place for place, name in enumerate(table.names)}
        used = [i for i in used if known.names[i] in found]
        places = [found[known.names[i]] for i in used]
    table = table.select(places)
    kinds = np.array([known.kinds[i] for i in used])
    # A column that the model dropped may hold infinity, which has no place on a map.
    numeric, drawn = np.flatnonzero(np.isin(kinds, list(NUMERIC_KINDS))), np.ones(len(kinds), bool)
    drawn[numeric] = read_matrix(table, numeric, kinds[numeric].tolist())[0].finite()
    table, left = table.select(drawn), tuple(kinds[drawn].tolist())
    encoding = fit_encoding(table, Schema(table.names, left, left, ()))
    return _view(encoding.transform(table, quiet=True), len(left))


def after(model: Any, table: Table) -> View:
    """The learned space. For a selector, that of the kept columns, each with the same spread."""
    caveat = "If these are training rows, the map flatters"
    if isinstance(model, LinearMetric):
        given = table.values
        if hasattr(model, "feature_names_in_") and table.named:
            given = pd.DataFrame(given, columns=table.names)
        rows = np.asarray(model.transform(given))
    elif isinstance(model, Predictor | FARMMetric):
        rows = model._record.embed(table)
        # Rows of few values equal training rows by chance, and then it cannot be told.
        if (share := training_share(model._record, rows)) is not None:
            caveat = "These are training rows, so the map flatters" if share > MANY_SEEN else ""
    else:
        rows = fitted_columns(model).encoding.transform(table, type(model).__name__)
    return replace(_view(rows, len(model.get_support(indices=True))), caveat=caveat)


def _view(rows: Rows, n_columns: int) -> View:
    if sparse.issparse(rows):
        rows = rows[:, np.unique(rows.indices)]
        rows = rows.toarray() if min(rows.shape) < 3 else rows
    if not rows.shape[1] or not abs(rows[1:] - rows[:-1]).max() > 0:
        return View(np.zeros((rows.shape[0], 1)), 1.0, n_columns)
    pca = PCA(min(2, *rows.shape), random_state=0).set_output(transform="default")
    points = pca.fit_transform(rows.astype(np.float64))
    shares = pca.explained_variance_ratio_
    return View(points[:, shares > 1e-9], float(shares.sum()), n_columns)
