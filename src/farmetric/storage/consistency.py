"""Whether the parts of a loaded model fit together.

The compiled search checks no bounds, and NumPy would broadcast or wrap round many a wrong shape
or index into a wrong answer.
"""

from typing import Any

import numpy as np

from farmetric.arrays import Array
from farmetric.model.adapter import Adapter
from farmetric.model.catalogue import Catalogue
from farmetric.model.checks import are_indices, is_finite, require
from farmetric.model.columns import Columns, Selection
from farmetric.model.compact import Compact
from farmetric.model.encoded import Encoded
from farmetric.model.fitted import Model
from farmetric.model.query import Query
from farmetric.model.table_metric import MEASURES, TableMetric
from farmetric.model.targets import Classes, Numbers
from farmetric.search.plain import UNCOMPILED
from farmetric.tables import Encoding, StoredRows, encoders
from farmetric.tables.embedded import Texts, Vectors
from farmetric.tables.special import Coded
from farmetric.tables.words import Words

_FORMS = ("score", "ramp", "wave", "gap")


def check_linear(fitted: dict[str, Any]) -> None:
    """Raise a ValueError that names the first part of a `FARM` or `FARMCV` which does not fit."""
    width = fitted["n_features_in"]
    if (names := fitted["feature_names_in"]) is not None:
        require(names.shape == (width,) and all(isinstance(n, str) for n in names), "the names")
    if "path" in fitted:
        _check_path(fitted["path"], width)
    require(fitted["metric"].n_inputs == width, "the metric's inputs")


def check_record(record: Model | Compact | Selection | Adapter | TableMetric) -> None:
    """The same for what any other estimator has learned."""
    if isinstance(record, Adapter):
        _check_adapter(record)
        return
    _check_columns(record.columns)
    encoding = record.columns.encoding
    if isinstance(record, Compact):
        _check_target(record.target, len(record.sizes))
        _check_profile(record)
        record.check()
        return
    require(record.metric is None or record.metric.n_inputs == len(encoding.groups), "the metric")
    if isinstance(record, Selection):
        require(is_finite(record.frequencies, encoding.n_columns), "the frequencies")
        return
    n_rows = len(record.points)
    require(
        is_finite(record.points, n_rows, record.metric.factor.shape[1]),
        "the metric and the training rows",
    )
    if record.target is not None:
        _check_target(record.target, n_rows)
    require(record.rows.names == encoding.names, "the stored columns")
    _check_catalogue(record.catalogue, n_rows)
    if isinstance(record, TableMetric):
        _check_table_metric(record)
    else:
        _check_predictor(record)
    # Text is left out of this trial, which must not load a sentence model.
    plain = [each.columns for each in encoding.encoders if not isinstance(each, Texts)]
    if plain:
        kept = np.concatenate(plain)
        levels = record.levels if isinstance(record, Model) else None
        Encoded.of(record.rows.table([0]), encoding.keep(kept), levels and levels.keep(kept))


def _check_table_metric(record: TableMetric) -> None:
    width = record.columns.encoding.n_columns
    by_column = (each for each in (record.weights, record.frequencies) if each is not None)
    require(all(is_finite(each, width) for each in by_column), "the weights")
    require(record.score is None or record.score.measure in MEASURES, "the score")
    if (held_out := record.held_out) is not None:
        count, flat = len(held_out.rows), min(2, held_out.points.shape[-1])
        fits = are_indices(held_out.rows, len(record.points), count)
        require(fits and count and flat and is_finite(held_out.points, count, flat), "the map")


def _check_predictor(record: Model) -> None:
    _check_ensemble(record)
    _check_profile(record)
    if (usual := record.usual_distances) is not None:
        require(
            len(usual) and is_finite(usual, len(usual)) and (np.diff(usual) >= 0).all(),
            "the distances",
        )


def _check_profile(record: Model | Compact) -> None:
    n_rows, encoding = record.n_rows, record.columns.encoding
    if (profile := record.profile) is not None:
        width = len(encoding.names)
        require(
            profile.names == encoding.names
            and len(profile.kinds) == width
            and are_indices(profile.missing, profile.n_rows + 1, width)
            and profile.n_rows == n_rows
            and profile.commonest.shape == profile.sizes.shape == (width,)
            and profile.extremes.shape == profile.fences.shape == (2, width),
            "the ranges of the columns",
        )


def _check_adapter(adapter: Adapter) -> None:
    matrix, offset = adapter.adaptation.matrix, adapter.adaptation.offset
    count = len(offset)
    require(
        count and is_finite(matrix, len(matrix), count) and is_finite(offset, count), "the maps"
    )
    require(len(adapter.names) in (0, 1, len(matrix)), "the names")
    if (catalogue := adapter.catalogue) is not None:
        require(is_finite(catalogue.points, len(catalogue.points), count), "the stored rows")
        _check_catalogue(catalogue, len(catalogue.points))


def _check_catalogue(catalogue: Catalogue, n_rows: int) -> None:
    require(catalogue.ids is None or len(catalogue.ids.names) == 1, "the ids")
    require(catalogue.labels is None or catalogue.labels.shape == (n_rows,), "the labels")
    for rows in catalogue.kept, catalogue.ids, catalogue.carried:
        if rows is not None:
            _check_rows(rows, n_rows)


def _check_path(path: dict[str, Array], width: int) -> None:
    steps = len(path["weight_alpha"])
    shapes = {path[key].shape for key in ("score", "n_features", "chosen")}
    require(
        shapes == {(steps,)} and path["importances"].shape == (steps, width), "the path's arrays"
    )


def _check_columns(columns: Columns) -> None:
    schema, encoding, width = columns.schema, columns.encoding, columns.encoding.n_columns
    _check_encoding(encoding)
    require(
        len(schema.names) == len(schema.kinds) == len(schema.notes) == width
        and all(0 <= leak < width for leak in schema.leaks)
        and is_finite(columns.importances, width)
        and (columns.errors is None or is_finite(columns.errors, width))
        and are_indices(columns.stand_ins + 1, width + 1, width)
        and encoding.names == tuple(schema.names[i] for i in encoding.sources),
        "the columns",
    )
    for each in columns.directions:
        count = len(each.groups)
        fits = is_finite(each.means, count) and is_finite(each.sizes, count)
        require(fits and count and 0 <= each.column < width, "the directions")
    _check_path(columns.path, width)


def _check_encoding(encoding: Encoding) -> None:
    count = len(encoding.names)
    require(
        count > 0
        and are_indices(encoding.sources, encoding.n_columns, count)
        and (np.diff(encoding.sources) > 0).all(),
        "the encoded columns",
    )
    for encoder in encoding.encoders:
        if isinstance(encoder, Coded):
            require(len(encoder.numbers.sources) == 1 + len(encoder.codes), "the special values")
            encoder = encoder.numbers
        for part in encoder.parts if isinstance(encoder, encoders.Numbers) else ():
            size = len(part.columns)
            require(
                part.form in _FORMS
                and are_indices(part.columns, len(encoder.columns), size)
                and all(is_finite(x, size) for x in (part.start, part.width, part.mean, part.gain))
                and part.width.all(),
                "the encoded numbers",
            )
        if isinstance(encoder, encoders.Numbers) and encoder.extremes is not None:
            require(encoder.extremes.shape == (2, len(encoder.columns)), "the encoded numbers")
        if isinstance(encoder, encoders.Categories):
            one_hot, size = encoder.one_hot, len(encoder.one_hot.shares)
            require(
                are_indices(one_hot.slots + 1, size + 1, len(one_hot.levels))
                and is_finite(one_hot.shares, size)
                and np.isfinite(one_hot.gain)
                and (one_hot.codes is None or one_hot.codes.shape == one_hot.slots.shape),
                "the encoded categories",
            )
        if isinstance(encoder, Vectors):
            _check_vectors(encoder)
    columns = np.sort(np.concatenate([encoder.columns for encoder in encoding.encoders]))
    covered = (np.array_equal(x, encoding.sources) for x in (columns, np.unique(encoding.groups)))
    require(all(covered), "the encoded inputs")


def _check_vectors(encoder: Vectors) -> None:
    width, count = len(encoder.centre), len(encoder.offset)
    fits = is_finite(encoder.centre, width) and is_finite(encoder.offset, count)
    require(fits and is_finite(encoder.axes, width + 1, count), "the encoded vectors")
    if isinstance(encoder, Texts):
        reader = encoder.reader
        require(
            is_finite(reader.axes, len(reader.pieces), width)
            if isinstance(reader, Words)
            else is_finite(reader.probe, width),
            "the encoded texts",
        )


def _check_target(target: Classes | Numbers, n_rows: int) -> None:
    require(is_finite(target.weights, n_rows) and target.weights.min() >= 0, "the rows' weights")
    if isinstance(target, Numbers):
        ends = np.array([target.high - target.low, target.unit])
        require(np.isfinite(target.origin), "the targets")
        require(
            is_finite(target.values, n_rows) and is_finite(ends, 2) and ends.min() > 0,
            "the targets",
        )
        return
    count = len(target.labels)
    require(
        target.labels.ndim == 1
        and len(set(target.labels.tolist())) == count > 1
        and are_indices(target.values, count, n_rows)
        and len(np.unique(target.values)) == count
        and np.array_equal(np.sort(target.places), np.arange(count))
        and target.looked_for in (None, *range(count)),
        "the labels",
    )
    weights = target.class_weights
    require(is_finite(weights, count) and weights.min() >= 0, "the settings of the vote")


def _check_ensemble(model: Model) -> None:
    encoding, levels, target = model.columns.encoding, model.levels, model.target
    if levels is not None:
        _check_encoding(levels)
        same = levels.names == encoding.names and np.array_equal(levels.sources, encoding.sources)
        require(same and levels.n_columns == encoding.n_columns, "the encoded columns")
    require(model.n_neighbors <= len(target.values), "the settings of the vote")
    require(
        model.eligible.ndim == 1
        and np.array_equal(np.sort(model.eligible), np.flatnonzero(target.weights)),
        "the neighbours",
    )
    for part in model.ensemble.parts:
        part.check(target, levels)
    if model.ensemble.twins is not None:
        model.ensemble.twins.check(target)
    if (dependence := model.dependence) is not None:
        given = [x for x in (dependence.families, dependence.times) if x is not None]
        require(
            all(each.shape == target.values.shape for each in given)
            and (dependence.clock is None or dependence.times is not None),
            "the groups and times",
        )
    # A blank row with one neighbour shows what the parts give the stack, and needs no search.
    groups = encoding.groups, encoding.groups[:0] if levels is None else levels.groups
    inputs, values = (np.zeros((1, len(each)), np.float32) for each in groups)
    row = Encoded(inputs, values, *(encoding.sources.searchsorted(each) for each in groups))
    nearest = np.zeros((1, 1)), model.eligible[None, :1]
    query = Query(model.neighbourhood, row, model.points[:1], *nearest, UNCOMPILED)
    model.ensemble.stack.check(model.ensemble.evidence(query), target)
    if (held_out := model.out_of_fold) is not None:
        count, width = len(held_out.rows), query.ask(model.ensemble.voter).terms.shape[1]
        fits = are_indices(held_out.rows, len(target.values), count)
        require(fits and is_finite(held_out.predictions, count, width), "the held-out predictions")


def _check_rows(rows: StoredRows, n_rows: int) -> None:
    for column in rows.columns:
        fits = column.values.ndim <= 2 and column.values.shape[:1] == (n_rows,)
        if column.labels is not None:
            fits = are_indices(column.values + 1, len(column.labels) + 1, n_rows)
        require(fits, "the stored values")
    if len(rows.arrays) == 3:
        data, indices, starts = rows.arrays
        require(
            are_indices(indices, len(rows.names), len(data))
            and are_indices(starts, len(data) + 1, n_rows + 1)
            and (np.diff(starts) >= 0).all(),
            "the stored values",
        )
    elif not rows.columns:
        require([x.shape for x in rows.arrays] == [(n_rows, len(rows.names))], "the stored values")
    rows.table([0])
