"""The compiled steps of kriging. `kriging_plain` has those that a saved model needs in NumPy."""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel

# Numbers that pass through all the steps while they are in the first-level cache.
_CHUNK = 1024
# Rows of a triangle that one product gives. For 48 neighbours that spares a third of the square.
_STRIP = 16
_LN2, _ROOT_HALF_BITS = 0.6931471805599453, 0x3F3504F3


@kernel
def pair_squares(
    queries: Array, points: Array, indices: Array, rounding: float, least: float, out: Array
) -> None:
    """For each query, the lower triangle of its neighbours' squared distances, row after row.

    The diagonal holds the squared distances to the query. Differences from the query are taken
    first, so that rounding follows the size of the neighbourhood.
    """
    count, width = indices.shape[1], points.shape[1]
    offsets, products, norms = np.empty((count, width)), np.empty(_STRIP * count), np.empty(count)
    for q in range(len(queries)):
        for i in range(count):
            point, query, offset = points[indices[q, i]], queries[q], offsets[i]
            for c in range(width):
                offset[c] = np.float64(point[c]) - query[c]
        for start in range(0, count, _STRIP):
            end = min(start + _STRIP, count)
            strip = products[: (end - start) * end].reshape(end - start, end)
            np.dot(offsets[start:end], offsets[:end].T, strip)
            for i in range(start, end):
                line, row = out[q, i * (i + 1) // 2 :], strip[i - start]
                norms[i] = norm = row[i]
                for j in range(i):
                    square = norm + norms[j] - 2 * row[j]
                    line[j] = square if square > rounding * norm + least else least
                line[i] = max(norm, least)


@kernel
def covariances(squares: Array, gain: float, power: float) -> None:
    """Replace each square s by exp(−gain · s^power) − 1, to about float32's precision.

    Short series vectorise, which NumPy's expm1 does on few processors.
    """
    real, bits = np.float32, squares.view(np.int32)
    work = np.empty(_CHUNK, np.float32)
    work_bits, scales = work.view(np.int32), np.empty(_CHUNK, np.float32)
    scale_bits, slope, by = scales.view(np.int32), real(-gain / _LN2), real(power)
    # Few enough digits that its product with an exponent is exact.
    coarse = real(np.rint(power * 4096) / 4096)
    fine = real(power - coarse)
    for start in range(0, len(squares), _CHUNK):
        own, own_bits = squares[start : start + _CHUNK], bits[start : start + _CHUNK]
        for i in range(len(own)):
            # s is 2^exponent times a number between √½ and √2.
            exponent = np.int32((own_bits[i] - _ROOT_HALF_BITS) >> 23)
            work_bits[i], scales[i] = own_bits[i] - (exponent << 23), exponent
        for i in range(len(own)):
            z = (work[i] - real(1)) / (work[i] + real(1))
            zz = z * z
            series = real(1) + zz * (
                real(1 / 3) + zz * (real(1 / 5) + zz * (real(1 / 7) + zz * real(1 / 9)))
            )
            rest, lead = by * real(2 / _LN2) * z * series + fine * scales[i], coarse * scales[i]
            whole = np.rint(lead + rest)
            own[i], work[i] = whole, lead - whole
            scales[i] = rest
        for i in range(len(own)):
            work[i] = real(1) + _exp2m1(work[i] + scales[i])
        for i in range(len(own)):
            scale_bits[i] = (np.int32(min(own[i], real(100))) + 127) << 23
        for i in range(len(own)):
            exponent2 = max(slope * work[i] * scales[i], real(-100))
            own[i] = np.rint(exponent2)
            work[i] = _exp2m1(exponent2 - own[i])
        for i in range(len(own)):
            scale_bits[i] = (np.int32(own[i]) + 127) << 23
        for i in range(len(own)):
            own[i] = np.float64(scales[i]) - 1 + scales[i] * work[i]


@kernel
def _exp2m1(x: np.float32) -> np.float32:
    """2^x − 1, for x within a half of 0."""
    real = np.float32
    t = x * real(_LN2)
    tail = real(1 / 24) + t * (real(1 / 120) + t * (real(1 / 720) + t * real(1 / 5040)))
    return t + t * t * (real(1 / 2) + t * (real(1 / 6) + t * tail))


@kernel
def solve(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
    """K⁻¹k and kᵀK⁻¹k by Cholesky's method, where a covariance is ``sill + gain * pair``.

    The last axis runs over the queries, which vectorises where one short system would not.
    """
    count, lanes = noise.shape
    if lanes == 1:
        return _solve_one(pairs[0], gain, sill, noise[:, 0])
    factor, solved = np.empty((pairs.shape[1], lanes)), np.empty((count, lanes))
    rest, explained = np.empty(lanes), np.zeros(lanes)
    for entry in range(pairs.shape[1]):
        for q in range(lanes):
            factor[entry, q] = sill + gain * pairs[q, entry]
    for i in range(count):
        row = i * (i + 1) // 2
        for j in range(i):
            other = j * (j + 1) // 2
            for q in range(lanes):
                rest[q] = factor[row + j, q]
            _subtract(rest, factor, row, factor, other, j)
            for q in range(lanes):
                factor[row + j, q] = rest[q] * factor[other + j, q]
        for q in range(lanes):
            rest[q], solved[i, q] = sill + noise[i, q], factor[row + i, q]
        _subtract(rest, factor, row, factor, row, i)
        _subtract(solved[i], factor, row, solved, 0, i)
        for q in range(lanes):
            # The diagonal is kept as its reciprocal. Only rounding takes a pivot below the noise,
            # and that neighbour, which adds nothing to the nearer ones, is then left out.
            factor[row + i, q] = 1 / np.sqrt(rest[q]) if rest[q] > noise[i, q] / 2 else 0
            solved[i, q] *= factor[row + i, q]
            explained[q] += solved[i, q] ** 2
    for i in range(count - 1, -1, -1):
        row = i * (i + 1) // 2
        for q in range(lanes):
            solved[i, q] *= factor[row + i, q]
        for c in range(i):
            for q in range(lanes):
                solved[c, q] -= factor[row + c, q] * solved[i, q]
    return solved, explained


@kernel
def _solve_one(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
    """`solve` for one query, which vectorises along the factor's columns. The last row is k."""
    count = len(noise)
    factor, reciprocals = np.empty((count, count + 1)), np.zeros(count)
    for i in range(count):
        for j in range(i):
            factor[j, i] = sill + gain * pairs[i * (i + 1) // 2 + j]
        factor[i, i], factor[i, count] = sill + noise[i], sill + gain * pairs[i * (i + 3) // 2]
    for c in range(count):
        column = factor[c]
        reciprocals[c] = 1 / np.sqrt(column[c]) if column[c] > noise[c] / 2 else 0
        column *= reciprocals[c]
        for i in range(c + 1, count):
            share = column[i]
            for j in range(np.uint64(i), np.uint64(count + 1)):
                factor[i, j] -= share * column[j]
    solved = factor[:, count].copy()
    explained = np.sum(solved * solved)
    for c in range(count - 1, -1, -1):
        for j in range(c + 1, count):
            solved[c] -= factor[c, j] * solved[j]
        solved[c] *= reciprocals[c]
    return solved.reshape(count, 1), np.full(1, explained)


@kernel
def _subtract(out: Array, left: Array, first: int, right: Array, second: int, count: int) -> None:
    """Take the products of ``count`` rows, from ``first`` and ``second`` on, away from ``out``.

    Four rows a pass spare three of four stores, and unsigned indices the check for negative ones.
    """
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    for c in range(0, count - 3, 4):
        a, b = np.uint64(first + c), np.uint64(second + c)
        for q in range(len(out)):
            out[q] -= (
                left[a, q] * right[b, q]
                + left[a + one, q] * right[b + one, q]
                + left[a + two, q] * right[b + two, q]
                + left[a + three, q] * right[b + three, q]
            )
    for c in range(count - count % 4, count):
        a, b = np.uint64(first + c), np.uint64(second + c)
        for q in range(len(out)):
            out[q] -= left[a, q] * right[b, q]
