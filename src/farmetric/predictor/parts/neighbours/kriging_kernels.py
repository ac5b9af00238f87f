"""These are the compiled steps of kriging: squared distances, covariances, and the solve.

They pass one array of *pairs*, of shape (n_queries, n (n + 1) / 2) for n neighbours. Each query has
the lower triangle of a matrix over its neighbours, packed row after row. The diagonal would be
constant, so it holds each neighbour's pair with the query instead.

`kriging_plain` has NumPy versions of the steps that a saved model needs.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel

# This many numbers pass through all the steps of `covariances` while in the first-level cache.
_CHUNK_SIZE = 1024
# One matrix product gives this many rows of a triangle. For 48 neighbours that spares a third of
# the full square.
_STRIP_ROWS = 16
_LN2 = 0.6931471805599453
# These describe float32: the bits of √½, the width of the mantissa, and the bias of the exponent.
_SQRT_HALF_BITS = 0x3F3504F3
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


@kernel
def pair_squares(
    queries: Array, points: Array, neighbours: Array, rounding: float, min_square: float, out: Array
) -> None:
    """Fill ``out`` with the squared distances of each query's pairs.

    The neighbours are centred on the query first, so that the rounding error follows the size of
    the neighbourhood. A square below ``rounding`` times that to the query becomes ``min_square``.
    """
    n_neighbors = neighbours.shape[1]
    n_dimensions = points.shape[1]
    offsets = np.empty((n_neighbors, n_dimensions))
    strip_buffer = np.empty(_STRIP_ROWS * n_neighbors)
    to_query = np.empty(n_neighbors)
    for q in range(len(queries)):
        for i in range(n_neighbors):
            point = points[neighbours[q, i]]
            query = queries[q]
            offset = offsets[i]
            for c in range(n_dimensions):
                offset[c] = np.float64(point[c]) - query[c]
        for start in range(0, n_neighbors, _STRIP_ROWS):
            end = min(start + _STRIP_ROWS, n_neighbors)
            strip = strip_buffer[: (end - start) * end].reshape(end - start, end)
            np.dot(offsets[start:end], offsets[:end].T, strip)
            for i in range(start, end):
                out_row = out[q, i * (i + 1) // 2 :]
                products = strip[i - start]
                norm = products[i]
                to_query[i] = norm
                for j in range(i):
                    square = norm + to_query[j] - 2 * products[j]
                    out_row[j] = square if square > rounding * norm + min_square else min_square
                out_row[i] = max(norm, min_square)


@kernel
def covariances(squares: Array, gain: float, power: float) -> None:
    """Replace each square s by exp(−gain · s^power) − 1, to about float32's precision.

    It uses short series, which vectorise, as NumPy's expm1 does on few processors. Each step is a
    loop of its own over three buffers, whose bits are also read and written as integers.
    """
    f32 = np.float32
    square_bits = squares.view(np.int32)
    mantissas = np.empty(_CHUNK_SIZE, np.float32)
    mantissa_bits = mantissas.view(np.int32)
    scales = np.empty(_CHUNK_SIZE, np.float32)
    scale_bits = scales.view(np.int32)
    base_2_gain = f32(-gain / _LN2)
    power_32 = f32(power)
    # The high part of the power has so few digits that its product with an exponent is exact.
    power_high = f32(np.rint(power * 4096) / 4096)
    power_low = f32(power - power_high)
    for start in range(0, len(squares), _CHUNK_SIZE):
        chunk = squares[start : start + _CHUNK_SIZE]
        chunk_bits = square_bits[start : start + _CHUNK_SIZE]

        # Split s into 2^exponent times a mantissa between √½ and √2.
        for i in range(len(chunk)):
            exponent = np.int32((chunk_bits[i] - _SQRT_HALF_BITS) >> _MANTISSA_BITS)
            mantissa_bits[i] = chunk_bits[i] - (exponent << _MANTISSA_BITS)
            scales[i] = exponent

        # Compute power · log₂ s by the series of artanh. Its whole part goes to `chunk`, and its
        # fraction is the sum of the other two buffers.
        for i in range(len(chunk)):
            z = (mantissas[i] - f32(1)) / (mantissas[i] + f32(1))
            zz = z * z
            series = f32(1) + zz * (
                f32(1 / 3) + zz * (f32(1 / 5) + zz * (f32(1 / 7) + zz * f32(1 / 9)))
            )
            low = power_32 * f32(2 / _LN2) * z * series + power_low * scales[i]
            high = power_high * scales[i]
            whole = np.rint(high + low)
            chunk[i] = whole
            mantissas[i] = high - whole
            scales[i] = low

        # Raise 2 to both parts, so that s^power is the mantissa times the scale.
        for i in range(len(chunk)):
            mantissas[i] = f32(1) + _exp2m1(mantissas[i] + scales[i])
        for i in range(len(chunk)):
            scale_bits[i] = (np.int32(min(chunk[i], f32(100))) + _EXPONENT_BIAS) << _MANTISSA_BITS

        # Split log₂ of the covariance in the same way, and raise 2 to both parts.
        for i in range(len(chunk)):
            log2_covariance = max(base_2_gain * mantissas[i] * scales[i], f32(-100))
            chunk[i] = np.rint(log2_covariance)
            mantissas[i] = _exp2m1(log2_covariance - chunk[i])
        for i in range(len(chunk)):
            scale_bits[i] = (np.int32(chunk[i]) + _EXPONENT_BIAS) << _MANTISSA_BITS
        for i in range(len(chunk)):
            chunk[i] = np.float64(scales[i]) - 1 + scales[i] * mantissas[i]


@kernel
def _exp2m1(x: np.float32) -> np.float32:
    """Return 2^x − 1 by its Taylor series, for x between −½ and ½."""
    f32 = np.float32
    t = x * f32(_LN2)
    tail = f32(1 / 24) + t * (f32(1 / 120) + t * (f32(1 / 720) + t * f32(1 / 5040)))
    return t + t * t * (f32(1 / 2) + t * (f32(1 / 6) + t * tail))


@kernel
def solve(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
    """Return K⁻¹k and kᵀK⁻¹k for each query, by a Cholesky factorisation.

    A covariance is ``sill + gain * pair``, and the diagonal of K is ``sill + noise``. The noise and
    K⁻¹k have the shape (n_neighbors, n_queries). The inner loops run over the queries, which
    vectorises where one short system would not.
    """
    n_neighbors, n_queries = noise.shape
    if n_queries == 1:
        return _solve_one(pairs[0], gain, sill, noise[:, 0])
    factor = np.empty((pairs.shape[1], n_queries))
    solution = np.empty((n_neighbors, n_queries))
    remainder = np.empty(n_queries)
    explained = np.zeros(n_queries)
    for entry in range(pairs.shape[1]):
        for q in range(n_queries):
            factor[entry, q] = sill + gain * pairs[q, entry]

    # Factorise K row by row, and substitute forwards on the way.
    for i in range(n_neighbors):
        row_i = i * (i + 1) // 2
        for j in range(i):
            row_j = j * (j + 1) // 2
            for q in range(n_queries):
                remainder[q] = factor[row_i + j, q]
            _subtract_products(remainder, factor, row_i, factor, row_j, j)
            for q in range(n_queries):
                factor[row_i + j, q] = remainder[q] * factor[row_j + j, q]
        for q in range(n_queries):
            remainder[q] = sill + noise[i, q]
            solution[i, q] = factor[row_i + i, q]
        _subtract_products(remainder, factor, row_i, factor, row_i, i)
        _subtract_products(solution[i], factor, row_i, solution, 0, i)
        for q in range(n_queries):
            # The diagonal is kept as its reciprocal. Only rounding takes a pivot below the noise,
            # and that neighbour, which adds nothing to the nearer ones, is then left out.
            pivot = remainder[q]
            factor[row_i + i, q] = 1 / np.sqrt(pivot) if pivot > noise[i, q] / 2 else 0
            solution[i, q] *= factor[row_i + i, q]
            explained[q] += solution[i, q] ** 2

    # Substitute backwards.
    for i in range(n_neighbors - 1, -1, -1):
        row_i = i * (i + 1) // 2
        for q in range(n_queries):
            solution[i, q] *= factor[row_i + i, q]
        for c in range(i):
            for q in range(n_queries):
                solution[c, q] -= factor[row_i + c, q] * solution[i, q]
    return solution, explained


@kernel
def _solve_one(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
    """Do what `solve` does for a single query, vectorised along the columns of the factor.

    The factor is stored transposed. Each column ends with its entry of k, so that the factorisation
    also substitutes forwards.
    """
    n_neighbors = len(noise)
    factor = np.empty((n_neighbors, n_neighbors + 1))
    inverse_diagonal = np.zeros(n_neighbors)
    for i in range(n_neighbors):
        for j in range(i):
            factor[j, i] = sill + gain * pairs[i * (i + 1) // 2 + j]
        factor[i, i] = sill + noise[i]
        factor[i, n_neighbors] = sill + gain * pairs[i * (i + 3) // 2]
    for c in range(n_neighbors):
        column = factor[c]
        inverse_diagonal[c] = 1 / np.sqrt(column[c]) if column[c] > noise[c] / 2 else 0
        column *= inverse_diagonal[c]
        for i in range(c + 1, n_neighbors):
            multiplier = column[i]
            for j in range(np.uint64(i), np.uint64(n_neighbors + 1)):
                factor[i, j] -= multiplier * column[j]
    solution = factor[:, n_neighbors].copy()
    explained = np.sum(solution * solution)
    for c in range(n_neighbors - 1, -1, -1):
        for j in range(c + 1, n_neighbors):
            solution[c] -= factor[c, j] * solution[j]
        solution[c] *= inverse_diagonal[c]
    return solution.reshape(n_neighbors, 1), np.full(1, explained)


@kernel
def _subtract_products(
    out: Array, left: Array, left_start: int, right: Array, right_start: int, n_rows: int
) -> None:
    """Subtract from ``out`` the elementwise products of ``n_rows`` rows of two matrices.

    Four rows a pass spare three of four stores, and unsigned indices the check for negative ones.
    """
    one = np.uint64(1)
    two = np.uint64(2)
    three = np.uint64(3)
    for c in range(0, n_rows - 3, 4):
        a = np.uint64(left_start + c)
        b = np.uint64(right_start + c)
        for q in range(len(out)):
            out[q] -= (
                left[a, q] * right[b, q]
                + left[a + one, q] * right[b + one, q]
                + left[a + two, q] * right[b + two, q]
                + left[a + three, q] * right[b + three, q]
            )
    for c in range(n_rows - n_rows % 4, n_rows):
        a = np.uint64(left_start + c)
        b = np.uint64(right_start + c)
        for q in range(len(out)):
            out[q] -= left[a, q] * right[b, q]
