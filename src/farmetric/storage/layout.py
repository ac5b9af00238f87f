"""What a model file holds, under names that never change.

A file names no module, so classes can move. A change to a record's fields, a fitted attribute or
a parameter of a released version needs a migration. That raises the format number, which tells
older versions why they cannot read the file.
"""

from collections.abc import Callable
from typing import Any

from farmetric.arrays import Array
from farmetric.estimators.classifier import FARMClassifier
from farmetric.estimators.farm import FARM
from farmetric.estimators.farm_cv import FARMCV
from farmetric.estimators.selector import FARMSelector
from farmetric.model.metric import Metric
from farmetric.model.vote import Vote
from farmetric.objective.losses import SmoothHinge
from farmetric.tables import Encoding, Schema, StoredRows
from farmetric.tables.categories import OneHot
from farmetric.tables.cells import Floats
from farmetric.tables.matrix import Indices
from farmetric.tables.numbers import Inputs
from farmetric.tables.rows import StoredColumn

# The i-th function turns a manifest of format i + 1, as parsed JSON, into the next format.
MIGRATIONS: list[Callable[[dict[str, Any]], dict[str, Any]]] = []
FORMAT = len(MIGRATIONS) + 1

# Frozen dataclasses, stored field by field and checked against their annotations.
RECORDS: dict[str, type] = {
    "encoding": Encoding,
    "inputs": Inputs,
    "metric": Metric,
    "one_hot": OneHot,
    "schema": Schema,
    "smooth_hinge": SmoothHinge,
    "stored_column": StoredColumn,
    "stored_rows": StoredRows,
    "vote": Vote,
}

# Fitted attributes and their types. A file has the names without the underscores at either end.
_COLUMNS = {"n_features_in_": int, "feature_names_in_": Array | None}
_PATH = {"path_": dict[str, Array]}
_LINEAR = _COLUMNS | {
    "_metric": Metric,
    "weight_alpha_": float,
    "metric_alpha_": float,
    "history_": Floats,
    "n_iter_": int,
}
_TABLE = {
    **_COLUMNS,
    **_PATH,
    "_schema": Schema,
    "_kept": Indices,
    "_encoding": Encoding,
    "feature_importances_": Floats,
}
_CLASSIFIER = _TABLE | {
    "_metric": Metric,
    "_vote": Vote,
    "_points": Floats,
    "_codes": Indices,
    "_rows": StoredRows,
    "_ids": StoredRows | None,
    "classes_": Array,
    "weight_alpha_": float,
    "encoding_": str,
    "n_targets_": int,
    "n_neighbors_": int,
    "history_": Floats,
}
ESTIMATORS: dict[str, tuple[type, dict[str, Any]]] = {
    "FARM": (FARM, _LINEAR),
    "FARMCV": (FARMCV, _LINEAR | _PATH),
    "FARMClassifier": (FARMClassifier, _CLASSIFIER),
    "FARMSelector": (FARMSelector, _TABLE | {"frequencies_": Floats, "_stand_ins": Indices}),
}


def stored_name(attribute: str) -> str:
    """A fitted attribute's name in the file."""
    return "encoding_name" if attribute == "encoding_" else attribute.strip("_")
