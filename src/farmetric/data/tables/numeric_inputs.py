"""Fit and apply the inputs of numeric columns, dense or sparse.

An input has one of four *forms*, whose formulas are in `farmetric.numerics.input_formulas`:

- "score" is a robust z-score, whose tails are compressed;
- "ramp" rises from 0 to 1 between two quantiles, as a piece of a piecewise linear encoding;
- "wave" is the sine or cosine of a calendar cycle;
- "gap" is the indicator of a missing value.

All the inputs of one form make one `NumericInputs`, which is called a *part*. A block of rows then
takes a few array operations, however many columns it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farmetric._core.array_checks import are_indices, is_finite
from farmetric._core.arrays import Floats, Indices
from farmetric.data.tables.matrix import Extremes, Matrix, as_slice, cache_sized_blocks, sample_rows
from farmetric.numerics import input_formulas as formulas


@dataclass(frozen=True, eq=False)
class NumericInputs:
    """Each of these inputs is ``(form((x - start) / width) - mean) * gain``, or 0 if that is NaN.

    Every array has one entry per input.

    Attributes
    ----------
    form : {"score", "ramp", "wave", "gap"}
        The function that all these inputs share.
    columns : ndarray of int
        The column that is x, counted among those of the encoder.
    start, width : ndarray of float
        The centre and spread of a score, the start and length of a ramp, or the phase and period
        of a wave.
    mean : ndarray of float
        The mean of the form over the training rows, which centres the input.
    gain : ndarray of float
        The factor that scales the input.
    """

    form: str
    columns: Indices
    start: Floats
    width: Floats
    mean: Floats
    gain: Floats

    @cached_property
    def column_index(self) -> Indices | slice:
        """Return `columns` as a slice if they are consecutive, so that indexing copies nothing."""
        return as_slice(self.columns)

    def subset(self, selection: NDArray[Any]) -> "NumericInputs":
        """Return the inputs given by positions or a mask."""
        return NumericInputs(self.form, *(array[selection] for array in self._arrays()))

    def encode(self, values: Floats) -> Floats:
        """Encode values whose last axis has an entry per input."""
        encoded = formulas.apply_basis(self.form, values, self.start, self.width)
        encoded -= self.mean
        encoded *= self.gain
        encoded[np.isnan(encoded)] = 0.0
        return encoded

    def is_valid(self, n_columns: int) -> bool:
        """Tell whether the arrays are finite, of one length, and index `n_columns` columns."""
        n_inputs = len(self.columns)
        return (
            self.form in ("score", "ramp", "wave", "gap")
            and are_indices(self.columns, n_columns, n_inputs)
            and all(is_finite(array, n_inputs) for array in self._arrays())
            and bool(self.width.all())
        )

    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return self.columns, self.start, self.width, self.mean, self.gain


@dataclass(frozen=True, eq=False)
class OneRowEncoder:
    """Encode a single row as `encode_dense` does, but with all the forms in one formula.

    Within some range of x, every form but a wave is a clipped linear function. Outside that range,
    the caller must fall back on `encode_dense`. Every array has one entry per input.

    Attributes
    ----------
    inputs : Inputs
        All the parts, concatenated. Its `form` is unused.
    floor, ceiling : ndarray of float
        The bounds to which ``(x - start) / width`` is clipped.
    min_value, max_value : ndarray of float
        The range of x in which the formula holds. It is empty for a wave.
    if_missing : ndarray of float
        The input for a missing x.
    """

    inputs: NumericInputs
    floor: Floats
    ceiling: Floats
    min_value: Floats
    max_value: Floats
    if_missing: Floats

    @classmethod
    def from_parts(
        cls, parts: tuple[NumericInputs, ...], extremes: Floats | None
    ) -> "OneRowEncoder":
        """Build the encoder from the arguments of `encode_dense`."""
        inputs = _concatenate("", parts)
        forms = np.repeat([part.form for part in parts], [len(part.columns) for part in parts])
        is_score = forms == "score"
        is_ramp = forms == "ramp"
        is_gap = forms == "gap"

        # Each range has two rows: the lower and the upper bounds.
        directions = np.array([[-1], [1]])
        full_range = np.finfo(float).max * directions
        empty_range = -full_range
        # Stay a little inside the limit, so that rounding cannot carry a score over it.
        linear_range = inputs.start + 0.99 * formulas.SOFT_LIMIT * inputs.width * directions
        valid_range = np.select([is_score, is_gap], [linear_range, full_range], empty_range)
        if extremes is not None:
            valid_range = np.where(is_ramp, extremes[:, inputs.columns], valid_range)

        # A score is not clipped, a ramp is clipped to [0, 1], and a missing indicator to 0.
        return cls(
            inputs,
            floor=np.where(is_score, -np.inf, 0),
            ceiling=np.where(is_score, np.inf, is_ramp),
            min_value=valid_range[0],
            max_value=valid_range[1],
            if_missing=is_gap * (1 - inputs.mean) * inputs.gain,
        )

    def encode(self, row: Floats) -> Floats | None:
        """Return the inputs with the shape (1, n_inputs), or None if a value is out of range."""
        inputs = self.inputs
        values = row[inputs.columns]
        if np.count_nonzero((values < self.min_value) | (values > self.max_value)):
            return None
        scaled = (values - inputs.start) / inputs.width
        clipped = np.minimum(np.maximum(scaled, self.floor), self.ceiling)
        encoded = (clipped - inputs.mean) * inputs.gain
        return np.where(np.isnan(values), self.if_missing, encoded)[None]


def fit_dense(
    matrix: Matrix, extremes: Extremes, style: str, are_dates: bool
) -> tuple[NumericInputs, ...]:
    """Fit at least one input to each column, in a style of `fit_encoding`.

    Dates also get waves for the calendar cycles that they can show.
    """
    varies = extremes.varies
    parts = _fit_scores_and_ramps(matrix, np.flatnonzero(varies), extremes, style)

    variance = varies.astype(np.float64)
    if are_dates:
        rows = sample_rows(matrix.n_rows, formulas.SAMPLE_ROWS)
        for column in range(len(varies)):
            seconds = matrix.column(column, rows)
            for cycle in formulas.supported_cycles(seconds):
                parts.append(_fit_waves(column, seconds, formulas.CYCLES[cycle]))
                variance[column] += formulas.CYCLE_VARIANCE

    missing_share = extremes.missing / matrix.n_rows
    is_incomplete = (missing_share > 0) & (missing_share < 1)
    incomplete = np.flatnonzero(is_incomplete)
    parts.append(
        make_inputs(
            "gap", incomplete, mean=missing_share[incomplete], gain=formulas.MISSING_DISTANCE
        )
    )
    # A column can be constant in a fold. It gets an input that is always 0, to keep its group.
    constant = np.flatnonzero(~varies & ~is_incomplete)
    parts.append(make_inputs("gap", constant, gain=0.0))

    column_gain = formulas.column_gain(variance, missing_share)
    return tuple(
        replace(part, gain=part.gain * column_gain[part.columns]) for part in _merge_by_form(parts)
    )


def fit_sparse(matrix: Matrix) -> NumericInputs:
    """Fit one z-score to each column, in time and memory proportional to the non-zero values."""
    extremes = matrix.extremes()
    csc = matrix.to_csr().tocsc()
    n_nonzero = np.diff(csc.indptr)
    is_mostly_zero = (n_nonzero < formulas.TAIL_QUANTILE * matrix.n_rows) & (extremes.missing == 0)

    mostly_zero = np.flatnonzero(extremes.varies & is_mostly_zero)
    nonzero = csc[:, mostly_zero]
    centre, spread = formulas.summarise_rare(nonzero.data, nonzero.indptr, matrix.n_rows)

    denser = np.flatnonzero(extremes.varies & ~is_mostly_zero)
    by_column = Matrix(csc, np.arange(csc.shape[1]), matrix.names)
    parts = _fit_scores_and_ramps(by_column, denser, extremes, "plain")
    parts.append(make_inputs("score", mostly_zero, centre, spread))
    parts.append(make_inputs("score", np.flatnonzero(~extremes.varies), gain=0.0))
    [scores] = _merge_by_form(parts)
    return scores.subset(np.argsort(scores.columns))


def encode_dense(
    matrix: Matrix, parts: tuple[NumericInputs, ...], extremes: Floats | None
) -> NDArray[np.float32]:
    """Encode every row, with the parts' inputs side by side.

    `extremes` has the shape (2, n_columns), and holds the training range beyond which ramps are
    extrapolated. With None they stay flat.
    """
    n_inputs = sum(len(part.columns) for part in parts)
    inputs = np.empty((matrix.n_rows, n_inputs), np.float32)
    for rows in cache_sized_blocks(matrix.n_rows, n_inputs):
        block = matrix.block(rows)
        is_infinite = np.isinf(block)
        if is_infinite.any():
            matrix.refuse_infinity(np.flatnonzero(is_infinite.any(axis=0)))
        start = 0
        for part in parts:
            values = block[:, part.column_index]
            encoded = part.encode(values)
            if part.form == "ramp" and extremes is not None:
                _extrapolate_ramps(encoded, values, part, extremes[:, part.column_index])
            stop = start + len(part.columns)
            inputs[rows, start:stop] = encoded
            start = stop
    return inputs


def encode_sparse(matrix: Matrix, scores: NumericInputs) -> Any:
    """Encode as CSR. Each score is shifted so that zero stays zero, which changes no distance."""
    encoded = matrix.to_csr()
    score_of_zero = scores.encode(np.zeros(len(scores.columns)))
    for block in cache_sized_blocks(encoded.nnz, 1):
        columns = encoded.indices[block]
        unshifted = scores.subset(columns).encode(encoded.data[block])
        encoded.data[block] = unshifted - score_of_zero[columns]
    return encoded.astype(np.float32)


def make_inputs(
    form: str,
    columns: Indices,
    start: Floats | float = 0.0,
    width: Floats | float = 1.0,
    mean: Floats | float = 0.0,
    gain: Floats | float = 1.0,
) -> NumericInputs:
    """Build `NumericInputs`, with each scalar repeated for every input."""
    arrays = (np.full(len(columns), value) for value in (start, width, mean, gain))
    return NumericInputs(form, columns, *arrays)


def _extrapolate_ramps(
    encoded: Floats, values: Floats, ramps: NumericInputs, extremes: Floats
) -> None:
    """Continue the ramps beyond the training range, in place, so that distances keep growing.

    They grow ever more slowly, as a z-score does, since one outlier must not hide other columns.
    """
    low, high = extremes
    is_outside = (values < low) | (values > high)
    if not is_outside.any():
        return
    rows, inputs = is_outside.nonzero()
    outliers = values[rows, inputs]
    with np.errstate(over="ignore"):
        excess = (outliers - outliers.clip(low[inputs], high[inputs])) / (high - low)[inputs]
    compressed = np.log1p(np.log1p(np.minimum(np.abs(excess), np.finfo(float).max)))
    encoded[rows, inputs] += np.copysign(compressed, excess) * ramps.gain[inputs]


def _fit_scores_and_ramps(
    matrix: Matrix, columns: Indices, extremes: Extremes, style: str
) -> list[NumericInputs]:
    """Fit the inputs that the style asks for to these columns, all of which vary."""
    rows = sample_rows(matrix.n_rows, formulas.SAMPLE_ROWS)
    parts = []
    for block in cache_sized_blocks(len(columns), min(matrix.n_rows, formulas.SAMPLE_ROWS)):
        block_columns = columns[block]
        sample = np.ascontiguousarray(matrix.block(rows, block_columns).T)
        summary = formulas.summarise(
            sample, extremes.low[block_columns], extremes.high[block_columns]
        )
        scores = make_inputs("score", block_columns, summary.centre, summary.spread)
        if style == "plain":
            parts.append(scores)
            continue
        ramps = _fit_ramps(block_columns, sample, summary.knots)
        if style == "both":
            parts += _share_variance(scores, ramps)
        else:
            parts.append(ramps)
    return parts


def _share_variance(scores: NumericInputs, ramps: NumericInputs) -> list[NumericInputs]:
    """Rescale each column's score and ramps to half of its variance each.

    A column with a single ramp keeps only its score, which the ramp would repeat.
    """
    half_variance_gain = 0.5**0.5
    columns = scores.columns
    n_ramps = np.bincount(columns.searchsorted(ramps.columns), minlength=len(columns))
    has_both = n_ramps > 1
    ramps = ramps.subset(np.isin(ramps.columns, columns[has_both]))
    return [
        replace(scores, gain=np.where(has_both, half_variance_gain, 1)),
        replace(ramps, gain=ramps.gain * half_variance_gain),
    ]


def _fit_ramps(columns: Indices, sample: Floats, knots: Floats) -> NumericInputs:
    """Fit a ramp between each two distinct knots. `sample` and `knots` have a row per column."""
    widths = np.diff(knots, axis=1)
    column_of_ramp, knot_of_ramp = np.nonzero(widths > 0)
    start = knots[column_of_ramp, knot_of_ramp]
    width = widths[column_of_ramp, knot_of_ramp]
    ramps = formulas.apply_basis("ramp", sample[column_of_ramp], start[:, None], width[:, None])
    mean, variance = formulas.moments(ramps)
    column_variance = np.bincount(column_of_ramp, variance).astype(np.float64)
    gain = formulas.unit_gain(column_variance)[column_of_ramp]
    return make_inputs("ramp", columns[column_of_ramp], start, width, mean, gain)


def _fit_waves(column: int, seconds: Floats, period: float) -> NumericInputs:
    """Fit the sine and the cosine of one calendar cycle, whose period is in seconds."""
    start = np.array([0.0, -period / 4])
    width = np.full(2, period)
    waves = formulas.apply_basis("wave", seconds, start[:, None], width[:, None])
    mean, variance = formulas.moments(waves)
    gain = np.sqrt(formulas.CYCLE_VARIANCE) * formulas.unit_gain(variance.sum(keepdims=True))
    return make_inputs("wave", np.full(2, column), start, width, mean, gain)


def _merge_by_form(parts: list[NumericInputs]) -> list[NumericInputs]:
    """Concatenate the parts of each form, and drop those that have no inputs."""
    by_form: dict[str, list[NumericInputs]] = {}
    for part in parts:
        if len(part.columns):
            by_form.setdefault(part.form, []).append(part)
    return [_concatenate(form, same_form) for form, same_form in by_form.items()]


def _concatenate(form: str, parts: Sequence[NumericInputs]) -> NumericInputs:
    arrays_by_field = zip(*(part._arrays() for part in parts), strict=True)
    return NumericInputs(form, *map(np.concatenate, arrays_by_field))
