"""Files of format 1, from release 0.1.

Such a file has a table estimator's fitted attributes one by one, and an encoding with all its
numbers in one list. They become the records of today, which give the same answers: a classifier
keeps its vote, and its importances.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from farmetric._core.array_checks import require
from farmetric._core.arrays import Indices
from farmetric.data.tables import Encoding
from farmetric.data.tables.categories import OneHot
from farmetric.data.tables.encoders import (
    BooleanEncoder,
    CategoryEncoder,
    DateEncoder,
    Encoder,
    NumberEncoder,
    RankEncoder,
    SparseEncoder,
)
from farmetric.data.tables.numeric_inputs import NumericInputs
from farmetric.predictor.columns.directions import find_directions
from farmetric.predictor.columns.record import Columns, Selection
from farmetric.predictor.model import Model
from farmetric.predictor.parts.neighbours.vote import Vote
from farmetric.predictor.targets import Classes
from farmetric.storage.migrations.format_3 import (
    OldClassStack,
    OldEnsemble,
    OldLog,
    OldStackedModel,
)


@dataclass(frozen=True, eq=False)
class OldEncoding:
    """The ``columns`` of its ``numbers`` count among the columns that are not one-hot."""

    n_columns: int
    named: bool
    sparse: bool
    sources: Indices
    names: tuple[str, ...]
    kinds: tuple[str, ...]
    orders: tuple[tuple[str, ...], ...]
    numbers: tuple[NumericInputs, ...]
    categories: tuple[OneHot, ...]


def upgrade(estimator: str, fitted: dict[str, Any]) -> dict[str, Any]:
    """Return the fitted section of format 3, given that of format 1."""
    if estimator not in ("FARMClassifier", "FARMSelector"):
        return fitted
    encoding = _encoding(fitted["encoding"])
    require(np.array_equal(fitted["kept"], encoding.sources), "the columns")
    stand_ins = fitted.get("stand_ins", np.full(len(fitted["schema"].names), -1))
    importances = fitted["feature_importances"]
    columns = Columns(fitted["schema"], encoding, importances, None, stand_ins, (), fitted["path"])
    if estimator == "FARMSelector":
        return {"record": Selection(columns, fitted["frequencies"])}

    codes, vote, labels = fitted["codes"], fitted["vote"], fitted["classes"]
    require(fitted["n_neighbors"] == vote.n_neighbors, "the settings of the vote")
    target = Classes(codes, np.ones(len(codes)), labels, np.arange(len(labels)), vote.class_weights)
    model = OldStackedModel(
        columns=columns,
        levels=None,
        metric=fitted["metric"],
        points=fitted["points"],
        rows=fitted["rows"],
        ids=fitted["ids"],
        target=target,
        eligible=np.arange(len(codes)),
        ensemble=voting_alone(vote),
        log=OldLog(fitted["history"], encoding=fitted["encoding_name"]),
    )
    return {"record": model}


def voting_alone(vote: Vote) -> OldEnsemble:
    """The vote is calibrated and has weighed the classes, so its stack changes nothing."""
    return OldEnsemble(vote, (), OldClassStack((np.ones(1),), np.empty(0), np.empty(0)))


def with_summaries(model: Model) -> Model:
    """Add the columns' directions and the profile, which follow from the stored rows."""
    columns, sources = model.columns, model.columns.encoding.sources
    kinds = [columns.schema.kinds[i] for i in sources]
    found = find_directions(
        model.rows.table(), sources, kinds, columns.importances[sources], model.target, {}
    )
    return replace(model, columns=replace(columns, directions=found)).profiled()


def _encoding(old: OldEncoding) -> Encoding:
    require(len(old.kinds) == len(old.orders) == len(old.sources), "the encoded columns")
    numeric = np.flatnonzero(~np.isin(old.sources, [each.source for each in old.categories]))
    sources, kinds = old.sources[numeric], np.array(old.kinds)[numeric]
    for part in old.numbers:
        require(((part.columns >= 0) & (part.columns < len(numeric))).all(), "the encoded numbers")
    encoders: list[Encoder] = [CategoryEncoder(each) for each in old.categories]
    every = (
        NumberEncoder(sources, old.numbers),
        BooleanEncoder(sources, old.numbers),
        DateEncoder(sources, old.numbers),
        RankEncoder(sources, old.numbers, tuple(old.orders[i] for i in numeric)),
    )
    if old.sparse:
        encoders.append(SparseEncoder(sources, old.numbers))
    else:
        encoders += [each.keep(kinds == each.kind) for each in every if each.kind in kinds]
    return Encoding(old.n_columns, old.named, old.sources, old.names, tuple(encoders))
