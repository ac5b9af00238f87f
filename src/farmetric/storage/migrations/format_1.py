"""Upgrade the files of format 1, from release 0.1.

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
    """This is an `Encoding` from before each kind of column had an encoder of its own.

    Attributes
    ----------
    n_columns, named, sources, names
        As in `Encoding`.
    sparse : bool
        Whether the table was a sparse matrix.
    kinds, orders : tuple
        The kind of each kept column, and its levels if it is an ordered category.
    numbers : tuple of NumericInputs
        Their ``columns`` are positions among the kept columns that are not one-hot encoded.
    categories : tuple of OneHot
    """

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
    encoding = _upgrade_encoding(fitted["encoding"])
    require(np.array_equal(fitted["kept"], encoding.sources), "the columns")
    stand_ins = fitted.get("stand_ins", np.full(len(fitted["schema"].names), -1))
    importances = fitted["feature_importances"]
    columns = Columns(fitted["schema"], encoding, importances, None, stand_ins, (), fitted["path"])
    if estimator == "FARMSelector":
        return {"record": Selection(columns, fitted["frequencies"])}

    codes = fitted["codes"]
    vote = fitted["vote"]
    labels = fitted["classes"]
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
        ensemble=vote_only_ensemble(vote),
        log=OldLog(fitted["history"], encoding=fitted["encoding_name"]),
    )
    return {"record": model}


def vote_only_ensemble(vote: Vote) -> OldEnsemble:
    """Return an ensemble whose only part is the vote.

    The vote is calibrated and applies the class weights itself, so the stack changes nothing.
    """
    identity = OldClassStack(weights=(np.ones(1),), biases=np.empty(0), class_weights=np.empty(0))
    return OldEnsemble(vote, (), identity)


def with_summaries(model: Model) -> Model:
    """Add the columns' directions and the profile, which follow from the stored rows."""
    columns = model.columns
    sources = columns.encoding.sources
    kinds = [columns.schema.kinds[source] for source in sources]
    directions = find_directions(
        model.rows.table(), sources, kinds, columns.importances[sources], model.target, {}
    )
    return replace(model, columns=replace(columns, directions=directions)).with_profile()


def _upgrade_encoding(old: OldEncoding) -> Encoding:
    """Share the old encoding's numeric inputs out among an encoder for each kind of column."""
    require(len(old.kinds) == len(old.orders) == len(old.sources), "the encoded columns")
    one_hot_sources = [one_hot.source for one_hot in old.categories]
    numeric = np.flatnonzero(~np.isin(old.sources, one_hot_sources))
    sources = old.sources[numeric]
    kinds = np.array(old.kinds)[numeric]
    for inputs in old.numbers:
        is_in_range = (inputs.columns >= 0) & (inputs.columns < len(numeric))
        require(is_in_range.all(), "the encoded numbers")
    encoders: list[Encoder] = [CategoryEncoder(one_hot) for one_hot in old.categories]
    # Each of these starts with all the numeric columns, and then keeps those of its own kind.
    dense_encoders = (
        NumberEncoder(sources, old.numbers),
        BooleanEncoder(sources, old.numbers),
        DateEncoder(sources, old.numbers),
        RankEncoder(sources, old.numbers, tuple(old.orders[position] for position in numeric)),
    )
    if old.sparse:
        encoders.append(SparseEncoder(sources, old.numbers))
    else:
        for encoder in dense_encoders:
            if encoder.kind in kinds:
                encoders.append(encoder.keep(kinds == encoder.kind))
    return Encoding(old.n_columns, old.named, old.sources, old.names, tuple(encoders))
