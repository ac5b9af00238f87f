"""Whether the parts of a loaded model fit together.

The compiled search checks no bounds, and NumPy would broadcast or wrap round many a wrong shape
or index into a wrong answer.
"""

from typing import Any

import numpy as np

from farmetric.arrays import Array
from farmetric.model.adapter import Adapter
from farmetric.model.blend import Estimates, Probabilities
from farmetric.model.catalogue import Catalogue
from farmetric.model.effects import CURVE, LEVELS, LINE, Effects
from farmetric.model.fitted import Blend, Columns, Model, Selection
from farmetric.model.neighbours import MOST_ADJUSTED
from farmetric.model.targets import Classes, Numbers
from farmetric.tables import Encoding, StoredRows, encoders
from farmetric.tables.embedded import Texts, Vectors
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


def check_record(record: Model | Selection | Adapter) -> None:
    """The same for what any other estimator has learned."""
    if isinstance(record, Adapter):
        _check_adapter(record)
        return
    _check_columns(record.columns)
    if isinstance(record, Selection):
        require(_finite(record.frequencies, record.columns.encoding.n_columns), "the frequencies")
        return
    n_rows, encoding = len(record.target.values), record.columns.encoding
    require(
        record.metric.n_inputs == len(encoding.groups)
        and _finite(record.points, n_rows, record.metric.factor.shape[1]),
        "the metric and the training rows",
    )
    _check_target(record.target, n_rows)
    require(record.predictor.n_neighbors <= n_rows, "the settings of the vote")
    if isinstance(record.predictor, Blend):
        _check_blend(record.predictor, record.target, encoding)
    else:
        require(isinstance(record.target, Classes), "the labels")
    require(record.rows.names == encoding.names, "the stored columns")
    _check_catalogue(record.catalogue, n_rows)
    if (usual := record.usual_remoteness) is not None:
        require(
            len(usual) and _finite(usual, len(usual)) and (np.diff(usual) >= 0).all(),
            "the distances",
        )
    if (profile := record.profile) is not None:
        width = len(encoding.names)
        require(
            profile.names == encoding.names
            and len(profile.kinds) == width
            and _indices(profile.missing, profile.n_rows + 1, width)
            and profile.n_rows == n_rows
            and profile.commonest.shape == profile.sizes.shape == (width,)
            and profile.extremes.shape == profile.fences.shape == (2, width),
            "the ranges of the columns",
        )
    # Text is left out of this trial, which must not load a sentence model.
    plain = [each.columns for each in encoding.encoders if not isinstance(each, Texts)]
    if plain:
        encoding.keep(np.concatenate(plain)).transform(record.rows.table([0]), quiet=True)


def _check_adapter(adapter: Adapter) -> None:
    matrix, offset = adapter.adaptation.matrix, adapter.adaptation.offset
    count = len(offset)
    require(count and _finite(matrix, len(matrix), count) and _finite(offset, count), "the maps")
    require(len(adapter.names) in (0, 1, len(matrix)), "the names")
    if (catalogue := adapter.catalogue) is not None:
        require(_finite(catalogue.points, len(catalogue.points), count), "the stored rows")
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
        and _finite(columns.importances, width)
        and (columns.errors is None or _finite(columns.errors, width))
        and _indices(columns.stand_ins + 1, width + 1, width)
        and encoding.names == tuple(schema.names[i] for i in encoding.sources),
        "the columns",
    )
    for each in columns.directions:
        count = len(each.groups)
        fits = _finite(each.means, count) and _finite(each.sizes, count)
        require(fits and count and 0 <= each.column < width, "the directions")
    _check_path(columns.path, width)


def _check_encoding(encoding: Encoding) -> None:
    count = len(encoding.names)
    require(
        count > 0
        and _indices(encoding.sources, encoding.n_columns, count)
        and (np.diff(encoding.sources) > 0).all(),
        "the encoded columns",
    )
    for encoder in encoding.encoders:
        for part in encoder.parts if isinstance(encoder, encoders.Numbers) else ():
            size = len(part.columns)
            require(
                part.form in _FORMS
                and _indices(part.columns, len(encoder.columns), size)
                and all(_finite(x, size) for x in (part.start, part.width, part.mean, part.gain))
                and part.width.all(),
                "the encoded numbers",
            )
        if isinstance(encoder, encoders.Numbers) and encoder.extremes is not None:
            require(encoder.extremes.shape == (2, len(encoder.columns)), "the encoded numbers")
        if isinstance(encoder, encoders.Categories):
            one_hot, size = encoder.one_hot, len(encoder.one_hot.shares)
            require(
                _indices(one_hot.slots, size, len(one_hot.levels))
                and _finite(one_hot.shares, size)
                and np.isfinite(one_hot.gain),
                "the encoded categories",
            )
        if isinstance(encoder, Vectors):
            _check_vectors(encoder)
    columns = np.sort(np.concatenate([encoder.columns for encoder in encoding.encoders]))
    covered = (np.array_equal(x, encoding.sources) for x in (columns, np.unique(encoding.groups)))
    require(all(covered), "the encoded inputs")


def _check_vectors(encoder: Vectors) -> None:
    width, count = len(encoder.centre), len(encoder.offset)
    fits = _finite(encoder.centre, width) and _finite(encoder.offset, count)
    require(fits and _finite(encoder.axes, width + 1, count), "the encoded vectors")
    if isinstance(encoder, Texts):
        reader = encoder.reader
        require(
            _finite(reader.axes, len(reader.pieces), width)
            if isinstance(reader, Words)
            else _finite(reader.probe, width),
            "the encoded texts",
        )


def _check_target(target: Classes | Numbers, n_rows: int) -> None:
    require(_finite(target.weights, n_rows) and target.weights.min() >= 0, "the rows' weights")
    if isinstance(target, Numbers):
        ends = np.array([target.high - target.low, target.unit])
        require(np.isfinite(target.origin), "the targets")
        require(
            _finite(target.values, n_rows) and _finite(ends, 2) and ends.min() > 0, "the targets"
        )
        return
    count = len(target.labels)
    require(
        target.labels.ndim == 1
        and len(set(target.labels.tolist())) == count > 1
        and _indices(target.values, count, n_rows)
        and len(np.unique(target.values)) == count
        and np.array_equal(np.sort(target.places), np.arange(count)),
        "the labels",
    )
    weights = target.class_weights
    require(_finite(weights, count) and weights.min() >= 0, "the settings of the vote")


def _check_blend(blend: Blend, target: Classes | Numbers, encoding: Encoding) -> None:
    n_rows, outputs, calibration = (
        len(target.values),
        len(blend.effects.intercept),
        blend.calibration,
    )
    # Classes that were added after the fit have no effects.
    links = ("logit",) if isinstance(target, Classes) and outputs == 1 else target.links
    require(blend.effects.link in links and 0 < outputs <= target.n_outputs, "the effects")
    _check_effects(blend.effects, outputs, encoding)
    require(
        _finite(blend.stored_effects, n_rows, outputs * (outputs <= MOST_ADJUSTED))
        and blend.voters.dtype.kind == "i"
        and np.array_equal(np.sort(blend.voters), np.flatnonzero(target.weights)),
        "the neighbours",
    )
    if isinstance(calibration, Probabilities):
        fits = isinstance(target, Classes) and _finite(calibration.biases, max(2, outputs))
        numbers = np.r_[calibration.gains, calibration.adjustment, np.log(calibration.softness)]
    else:
        assert isinstance(calibration, Estimates)
        count = len(calibration.misses)
        fits = isinstance(target, Numbers) and count > 0
        fits = fits and _finite(calibration.misses, count) and _finite(calibration.ranks, count)
        numbers = np.r_[calibration.exponents, calibration.adjustment, calibration.effects_share]
    require(fits and _finite(numbers, 5), "the settings of the blend")


def _check_effects(effects: Effects, outputs: int, encoding: Encoding) -> None:
    terms = effects.terms
    _check_encoding(terms.encoding)
    groups, size = terms.encoding.groups, len(terms.knots)
    levels = np.zeros(encoding.n_columns, int)
    for encoder in terms.encoding.encoders:
        if isinstance(encoder, encoders.Levels):
            levels[encoder.columns] = len(encoder.one_hot.levels)
    require(
        terms.encoding.names == encoding.names
        and np.array_equal(terms.encoding.sources, encoding.sources)
        and _indices(terms.forms, 3, len(groups))
        and _indices(terms.sizes - 1, size, len(groups))
        and terms.starts[-1] == size
        and np.array_equal(terms.sizes * (terms.forms == LEVELS), levels[groups])
        and (terms.sizes[terms.forms == LINE] == 1).all()
        and (terms.sizes[terms.forms == CURVE] > 1).all()
        and _finite(terms.knots, size)
        and _finite(effects.coefficients, size, outputs)
        and _finite(effects.intercept, outputs),
        "the effects",
    )
    for term in np.flatnonzero(terms.forms == CURVE):
        require(
            np.diff(terms.knots[terms.starts[term] : terms.starts[term + 1]]).min() > 0, "the knots"
        )


def _check_rows(rows: StoredRows, n_rows: int) -> None:
    for column in rows.columns:
        fits = column.values.ndim <= 2 and column.values.shape[:1] == (n_rows,)
        if column.labels is not None:
            fits = _indices(column.values + 1, len(column.labels) + 1, n_rows)
        require(fits, "the stored values")
    if len(rows.arrays) == 3:
        data, indices, starts = rows.arrays
        require(
            _indices(indices, len(rows.names), len(data))
            and _indices(starts, len(data) + 1, n_rows + 1)
            and (np.diff(starts) >= 0).all(),
            "the stored values",
        )
    elif not rows.columns:
        require([x.shape for x in rows.arrays] == [(n_rows, len(rows.names))], "the stored values")
    rows.table([0])


def _indices(array: Array, limit: int, length: int) -> bool:
    plausible = array.dtype.kind == "i" and array.shape == (length,)
    return plausible and bool(((array >= 0) & (array < limit)).all())


def _finite(array: Array, *shape: int) -> bool:
    return array.shape == shape and bool(np.isfinite(array).all())


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit the rest of the model")
