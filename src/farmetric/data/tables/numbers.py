"""Fit and apply the inputs of numeric columns, dense or sparse."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farmetric._core.array_checks import are_indices, is_finite
from farmetric._core.arrays import Floats, Indices
from farmetric.data.tables.matrix import Extremes, Matrix, as_slice, cached_blocks, sample_rows
from farmetric.numerics import input_formulas as formulas


@dataclass(frozen=True, eq=False)
class Inputs:
    """Inputs of one form, each ``(form((x - start) / width) - mean) * gain``, or 0 if x is NaN.

    Every array has an entry per input; `columns` says which numeric column is its x.
    """

    form: str
    columns: Indices
    start: Floats
    width: Floats
    mean: Floats
    gain: Floats

    @cached_property
    def cut(self) -> Indices | slice:
        return as_slice(self.columns)

    def subset(self, chosen: NDArray[Any]) -> "Inputs":
        """Return the inputs given by positions or a mask."""
        return Inputs(self.form, *(array[chosen] for array in self._arrays()))

    def encode(self, values: Floats) -> Floats:
        """Encode values whose last axis has an entry per input."""
        encoded = formulas.shape(self.form, values, self.start, self.width)
        encoded -= self.mean
        encoded *= self.gain
        encoded[np.isnan(encoded)] = 0.0
        return encoded

    def is_sound(self, n_columns: int) -> bool:
        size = len(self.columns)
        return (
            self.form in ("score", "ramp", "wave", "gap")
            and are_indices(self.columns, n_columns, size)
            and all(is_finite(each, size) for each in self._arrays())
            and bool(self.width.all())
        )

    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.columns, self.start, self.width, self.mean, self.gain


@dataclass(frozen=True, eq=False)
class Straight:
    """All the parts of `encode_dense` as one clipped line, for one row in a few array operations.

    That holds for values from ``least`` to ``most``. A missing value gives ``blank``.
    """

    inputs: Inputs
    floor: Floats
    ceiling: Floats
    least: Floats
    most: Floats
    blank: Floats

    @classmethod
    def of(cls, parts: tuple[Inputs, ...], extremes: Floats | None) -> "Straight":
        inputs = Inputs("", *map(np.concatenate, zip(*(x._arrays() for x in parts), strict=True)))
        forms = np.repeat([part.form for part in parts], [len(part.columns) for part in parts])
        is_score, is_ramp, is_gap = (forms == form for form in ("score", "ramp", "gap"))
        # A little inside the limit, so that rounding cannot carry a score over it.
        reach = 0.99 * formulas.SOFT_LIMIT * inputs.width * [[-1], [1]]
        everything = np.finfo(float).max * np.array([[-1], [1]])
        ends = np.select([is_score, is_gap], [inputs.start + reach, everything], -everything)
        if extremes is not None:
            ends = np.where(is_ramp, extremes[:, inputs.columns], ends)
        floor, ceiling = np.where(is_score, -np.inf, 0), np.where(is_score, np.inf, is_ramp)
        blank = is_gap * (1 - inputs.mean) * inputs.gain
        return cls(inputs, floor, ceiling, ends[0], ends[1], blank)

    def encode(self, row: Floats) -> Floats | None:
        """None if a value is out of its range."""
        inputs, values = self.inputs, row[self.inputs.columns]
        if np.count_nonzero((values < self.least) | (values > self.most)):
            return None
        line = np.minimum(
            np.maximum((values - inputs.start) / inputs.width, self.floor), self.ceiling
        )
        return np.where(np.isnan(values), self.blank, (line - inputs.mean) * inputs.gain)[None]


def fit_dense(matrix: Matrix, extremes: Extremes, style: str, cycles: bool) -> tuple[Inputs, ...]:
    """Fit at least one input to each column; with `cycles` they are dates, and may get waves."""
    varies = extremes.varies
    rows = sample_rows(matrix.n_rows, formulas.SAMPLE_ROWS)
    parts = _fit_values(matrix, np.flatnonzero(varies), extremes.low, extremes.high, style)

    variance = varies.astype(np.float64)
    for column in range(len(varies) * cycles):
        seconds = matrix.block(rows, np.array([column]))[:, 0]
        for cycle in formulas.supported_cycles(seconds):
            parts.append(_waves(column, seconds, formulas.CYCLES[cycle]))
            variance[column] += formulas.CYCLE_VARIANCE

    missing_share = extremes.missing / matrix.n_rows
    flagged = (missing_share > 0) & (missing_share < 1)
    incomplete = np.flatnonzero(flagged)
    parts.append(
        _inputs("gap", incomplete, mean=missing_share[incomplete], gain=formulas.MISSING_DISTANCE)
    )
    # A column can be constant in a fold. It keeps a silent input, and so its group.
    parts.append(_inputs("gap", np.flatnonzero(~varies & ~flagged), gain=0.0))

    gain = formulas.column_gain(variance, missing_share)
    return tuple(replace(part, gain=part.gain * gain[part.columns]) for part in _merge(parts))


def fit_sparse(matrix: Matrix) -> Inputs:
    """Fit one z-score to each column, in time and memory that follow the stored values."""
    extremes = matrix.extremes()
    stored = matrix.compressed().tocsc()
    is_rare = (np.diff(stored.indptr) < formulas.TAIL * matrix.n_rows) & (extremes.missing == 0)
    rare = np.flatnonzero(extremes.varies & is_rare)
    values = stored[:, rare]
    centre, spread = formulas.summarise_rare(values.data, values.indptr, matrix.n_rows)

    common = np.flatnonzero(extremes.varies & ~is_rare)
    by_column = Matrix(stored, np.arange(stored.shape[1]), matrix.names)
    parts = _fit_values(by_column, common, extremes.low, extremes.high, "plain")
    parts.append(_inputs("score", rare, centre, spread))
    parts.append(_inputs("score", np.flatnonzero(~extremes.varies), gain=0.0))
    (scores,) = _merge(parts)
    return scores.subset(np.argsort(scores.columns))


def encode_dense(
    matrix: Matrix, parts: tuple[Inputs, ...], extremes: Floats | None
) -> NDArray[np.float32]:
    """Encode every row, with the parts' inputs side by side."""
    out = np.empty((matrix.n_rows, sum(len(part.columns) for part in parts)), np.float32)
    for rows in cached_blocks(*out.shape):
        block, at = matrix.block(rows), 0
        if (infinite := np.isinf(block)).any():
            matrix.refuse_infinity(np.flatnonzero(infinite.any(axis=0)))
        for part in parts:
            values = block[:, part.cut]
            encoded = part.encode(values)
            if part.form == "ramp" and extremes is not None:
                _extend(encoded, values, part, extremes[:, part.cut])
            out[rows, at : (at := at + len(part.columns))] = encoded
    return out


def _extend(encoded: Floats, values: Floats, ramps: Inputs, extremes: Floats) -> None:
    """Past the training range a column's ramps rise again, so that its distance keeps growing.

    They rise ever more slowly, as a z-score does, since one outlier must not hide the others.
    """
    low, high = extremes
    if (beyond := (values < low) | (values > high)).any():
        rows, at = beyond.nonzero()
        with np.errstate(over="ignore"):
            excess = (values[rows, at] - values[rows, at].clip(low[at], high[at])) / (high - low)[
                at
            ]
        size = np.log1p(np.log1p(np.minimum(np.abs(excess), np.finfo(float).max)))
        encoded[rows, at] += np.copysign(size, excess) * ramps.gain[at]


def encode_sparse(matrix: Matrix, scores: Inputs) -> Any:
    """Encode as CSR. Each score is moved so that zero stays zero, which changes no distance."""
    encoded = matrix.compressed()
    at_zero = scores.encode(np.zeros(len(scores.columns)))
    for part in cached_blocks(encoded.nnz, 1):
        columns = encoded.indices[part]
        encoded.data[part] = scores.subset(columns).encode(encoded.data[part]) - at_zero[columns]
    return encoded.astype(np.float32)


def _fit_values(
    matrix: Matrix, columns: Indices, low: Floats, high: Floats, style: str
) -> list[Inputs]:
    rows = sample_rows(matrix.n_rows, formulas.SAMPLE_ROWS)
    parts = []
    for block in cached_blocks(len(columns), min(matrix.n_rows, formulas.SAMPLE_ROWS)):
        chosen = columns[block]
        sample = np.ascontiguousarray(matrix.block(rows, chosen).T)
        summary = formulas.summarise(sample, low[chosen], high[chosen])
        scores = _inputs("score", chosen, summary.centre, summary.spread)
        if style == "plain":
            parts.append(scores)
            continue
        ramps = _ramps(chosen, sample, summary.knots)
        if style == "both":
            # A single ramp would only repeat the score. Otherwise the two share the variance.
            bent = np.bincount(chosen.searchsorted(ramps.columns), minlength=len(chosen)) > 1
            parts.append(replace(scores, gain=np.where(bent, 0.5**0.5, 1)))
            ramps = ramps.subset(np.isin(ramps.columns, chosen[bent]))
            ramps = replace(ramps, gain=ramps.gain * 0.5**0.5)
        parts.append(ramps)
    return parts


def _ramps(columns: Indices, sample: Floats, knots: Floats) -> Inputs:
    widths = np.diff(knots, axis=1)
    column, knot = np.nonzero(widths > 0)
    start, width = knots[column, knot], widths[column, knot]
    ramps = formulas.shape("ramp", sample[column], start[:, None], width[:, None])
    mean, variance = formulas.moments(ramps)
    gain = formulas.unit_gain(np.bincount(column, variance).astype(np.float64))[column]
    return _inputs("ramp", columns[column], start, width, mean, gain)


def _waves(column: int, seconds: Floats, period: float) -> Inputs:
    start, width = np.array([0.0, -period / 4]), np.full(2, period)  # a sine and a cosine
    waves = formulas.shape("wave", seconds, start[:, None], width[:, None])
    mean, variance = formulas.moments(waves)
    gain = np.sqrt(formulas.CYCLE_VARIANCE) * formulas.unit_gain(variance.sum(keepdims=True))
    return _inputs("wave", np.full(2, column), start, width, mean, gain)


def _inputs(
    form: str,
    columns: Indices,
    start: Floats | float = 0.0,
    width: Floats | float = 1.0,
    mean: Floats | float = 0.0,
    gain: Floats | float = 1.0,
) -> Inputs:
    return Inputs(form, columns, *(np.full(len(columns), x) for x in (start, width, mean, gain)))


def _merge(parts: list[Inputs]) -> list[Inputs]:
    """Join the parts of each form, so that a block of rows takes a few array operations."""
    by_form: dict[str, list[tuple[NDArray[Any], ...]]] = {}
    for part in parts:
        if len(part.columns):
            by_form.setdefault(part.form, []).append(part._arrays())
    return [
        Inputs(form, *(np.concatenate(field) for field in zip(*arrays, strict=True)))
        for form, arrays in by_form.items()
    ]
