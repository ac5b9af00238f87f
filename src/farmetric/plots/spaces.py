"""Project rows onto a plane, from the space of all the columns and from the learned one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from farmetric._core.arrays import Array, Rows
from farmetric.data.kinds import NUMERIC_KINDS
from farmetric.data.tables import Schema, Table, fit_encoding
from farmetric.data.tables.column_note import kind_note
from farmetric.data.tables.matrix import read_matrix
from farmetric.estimators.questions.records import fitted_columns
from farmetric.predictor.columns.record import Columns
from farmetric.questions.training_rows import NOTABLE_TRAINING_SHARE, training_share


@dataclass(frozen=True, eq=False)
class Projection:
    """A projection holds rows on up to two principal components.

    Attributes
    ----------
    points : ndarray of shape (n_rows, 1) or (n_rows, 2)
    explained_variance : float or None
        The share of the variance that the components hold, if it is known.
    n_columns : int
        The number of the table's columns that the space is made of.
    caveat : str
        What the reader should know about the rows.
    """

    points: Array
    explained_variance: float | None
    n_columns: int
    caveat: str = ""


def project_before_learning(model: Any, table: Table) -> Projection:
    """Project all the usable columns, standardised unless the model was told not to."""
    if model._reads_raw_tables:
        return _project_raw_table(fitted_columns(model), table)
    rows = table.values.astype(np.float64)
    if model.standardize:
        scaler = StandardScaler(with_mean=not sparse.issparse(rows))
        rows = scaler.set_output(transform="default").fit_transform(rows)
    return _project(rows, rows.shape[1])


def project_after_learning(model: Any, table: Table) -> Projection:
    """Project the learned space, which for a selector is that of the standardised kept columns."""
    rows = model._to_learned_space(table)
    # A model that stores its rows may still not know: rows of few values equal them by chance.
    share = training_share(model._record, rows) if model._stores_rows else None
    if share is None:
        caveat = "If these are training rows, separation is optimistic"
    elif share > NOTABLE_TRAINING_SHARE:
        caveat = "These are training rows, so separation is optimistic"
    else:
        caveat = ""
    return replace(_project(rows, len(model.get_support(indices=True))), caveat=caveat)


def _project_raw_table(columns: Columns, table: Table) -> Projection:
    """Encode every column that the fit could use, kept or not, and project the result."""
    schema = columns.schema
    used = schema.used.tolist()
    positions = used
    if table.named and (columns.encoding.named or len(table.names) != len(schema.names)):
        # New rows may lack dropped columns, and may hold others, the target among them.
        position_of = {name: position for position, name in enumerate(table.names)}
        used = [column for column in used if schema.names[column] in position_of]
        positions = [position_of[schema.names[column]] for column in used]
    table = table.select(positions)
    kinds = np.array([schema.kinds[column] for column in used])
    # A column that the model dropped may hold infinity, which has no place on a map.
    numeric = np.flatnonzero(np.isin(kinds, list(NUMERIC_KINDS)))
    is_drawn = np.ones(len(kinds), bool)
    is_drawn[numeric] = read_matrix(table, numeric, kinds[numeric].tolist())[0].finite()
    table = table.select(is_drawn)
    drawn_kinds = tuple(kinds[is_drawn].tolist())
    schema = Schema(table.names, drawn_kinds, tuple(map(kind_note, drawn_kinds)), leaks=())
    encoding = fit_encoding(table, schema)
    return _project(encoding.transform(table, quiet=True), len(drawn_kinds))


def _project(rows: Rows, n_columns: int) -> Projection:
    """Run a PCA, and keep those of its first two components that have any variance."""
    if sparse.issparse(rows):
        rows = rows[:, np.unique(rows.indices)]
        # The sparse solver needs more rows and columns than components.
        if min(rows.shape) < 3:
            rows = rows.toarray()
    has_variance = rows.shape[1] > 0 and abs(rows[1:] - rows[:-1]).max() > 0
    if not has_variance:
        return Projection(np.zeros((rows.shape[0], 1)), 1.0, n_columns)
    pca = PCA(min(2, *rows.shape), random_state=0).set_output(transform="default")
    points = pca.fit_transform(rows.astype(np.float64))
    shares = pca.explained_variance_ratio_
    return Projection(points[:, shares > 1e-9], float(shares.sum()), n_columns)
