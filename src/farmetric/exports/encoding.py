"""State once, on symbolic values, what an `Encoding` computes from parsed cells.

Each function follows its NumPy original in `farmetric.data.tables`, and tests hold the two equal.
"""

from collections.abc import Sequence
from math import nan, pi

import numpy as np

from farmetric._core.arrays import Array
from farmetric.data.tables import Encoding
from farmetric.data.tables.categories import OneHot
from farmetric.data.tables.encoders import CategoryEncoder, Encoder, NumberEncoder, SparseEncoder
from farmetric.data.tables.numeric_inputs import NumericInputs
from farmetric.data.tables.special_values import SpecialValueEncoder
from farmetric.exports.formula import is_special_value
from farmetric.exports.values import Value, absolute, balanced_reduce, clip, log, sign, sin, where
from farmetric.numerics.input_formulas import SOFT_LIMIT


def encode(encoding: Encoding, cells: Sequence[Value]) -> list[Value]:
    """Return the inputs, given a parsed cell for each of the encoding's columns."""
    inputs = []
    for encoder in encoding.encoders:
        positions = encoding.sources.searchsorted(encoder.columns)
        inputs += _encoder_inputs(encoder, [cells[position] for position in positions])
    groups = np.concatenate([encoder.groups for encoder in encoding.encoders])
    return [inputs[index] for index in np.argsort(groups, kind="stable")]


def _encoder_inputs(encoder: Encoder, cells: list[Value]) -> list[Value]:
    """Return the inputs of one encoder, which must not be of text or vectors."""
    if isinstance(encoder, CategoryEncoder):
        return _category_inputs(encoder.one_hot, cells[0])
    if isinstance(encoder, SpecialValueEncoder):
        masks = [is_special_value(cells[0], code) for code in encoder.codes.tolist()]
        real_value = where(balanced_reduce("Or", masks), nan, cells[0])
        indicators = [where(mask, 1, 0) for mask in masks]
        return _number_inputs(encoder.numbers, [real_value, *indicators])
    assert isinstance(encoder, NumberEncoder)
    inputs = _number_inputs(encoder, cells)
    if isinstance(encoder, SparseEncoder):
        scores_of_zero = encoder.parts[0].encode(np.zeros(len(inputs))).tolist()
        return [score - shift for score, shift in zip(inputs, scores_of_zero, strict=True)]
    return inputs


def _category_inputs(one_hot: OneHot, level: Value) -> list[Value]:
    """Return each input as a step function of the level's index, which is -1 if it is unseen."""
    level = where(level.is_missing(), one_hot.level_indices.get("", -1), level)
    indices = np.arange(-1, len(one_hot.levels))
    inputs = []
    for heights in one_hot.encode(indices).astype(float).T:
        starts_step = np.append(True, np.diff(heights) != 0)
        starts = indices[starts_step][1:] - 0.5
        inputs.append(level.program.step_function(level, starts, heights[starts_step]))
    return inputs


def _number_inputs(encoder: NumberEncoder, cells: list[Value]) -> list[Value]:
    """Return the inputs of numbers, dates, booleans or ranks, as `encode_dense` does."""
    inputs = []
    for part in encoder.parts:
        for index, column in enumerate(part.columns.tolist()):
            extremes = None if encoder.extremes is None else encoder.extremes[:, column]
            inputs.append(_numeric_input(part, index, cells[column], extremes))
    return inputs


def _numeric_input(part: NumericInputs, index: int, cell: Value, extremes: Array | None) -> Value:
    """Return the input at this index of the part. Only an indicator is not 0 for a missing cell."""
    mean = float(part.mean[index])
    gain = float(part.gain[index])
    if part.form == "gap":
        return where(cell.is_missing(), (1 - mean) * gain, -mean * gain)
    scaled = (cell - float(part.start[index])) / float(part.width[index])
    if part.form == "wave":
        basis = sin(scaled * (2 * pi))
    elif part.form == "score":
        clipped = clip(scaled, -SOFT_LIMIT, SOFT_LIMIT)
        basis = clipped + _compress(scaled - clipped)
    else:
        basis = clip(scaled, 0, 1)
        if extremes is not None:
            low, high = extremes.tolist()
            basis += _compress((cell - clip(cell, low, high)) / (high - low))
    return where(cell.is_missing(), 0, (basis - mean) * gain)


def _compress(excess: Value) -> Value:
    """Take the logarithm twice of how far a number lies outside its usual range."""
    return sign(excess) * log(log(absolute(excess) + 1) + 1)
