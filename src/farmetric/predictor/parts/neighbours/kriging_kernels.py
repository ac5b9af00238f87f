"""These are the compiled steps of kriging: squared distances, covariances, and the solve.

They pass one array of *pairs*, of shape (n_queries, n (n + 1) / 2) for n neighbours. Each query has
the lower triangle of a matrix over its neighbours, packed row after row. The diagonal would be
constant, so it holds each neighbour's pair with the query instead.

`kriging_plain` has NumPy versions of the steps that a saved model needs.
"""

import numpy as np

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel, subroutine

# This many numbers pass through all the steps of `covariances` while in the first-level cache.
_CHUNK_SIZE = 1024
_LN2 = 0.6931471805599453
# These describe float32: the bits of √½, the width of the mantissa, and the bias of the exponent.
_SQRT_HALF_BITS = 0x3F3504F3
_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127


def pair_squares(
    queries: Array, points: Array, neighbours: Array, rounding: float, min_square: float, out: Array
) -> None:
    """Fill ``out`` with the squared distances of each query's pairs.

    The neighbours are centred on the query first, so that the rounding error follows the size of
    the neighbourhood. A square below ``rounding`` times that to the query becomes ``min_square``.
    """
    # Rows of zeros fill the last group of four.
    n_rows = neighbours.shape[1] + 3
    offsets = np.zeros((n_rows, points.shape[1]))
    products = np.empty((4, n_rows))
    to_query = np.empty(n_rows)
    _pair_squares(
        queries, points, neighbours, rounding, min_square, out, offsets, products, to_query
    )


@kernel
def _pair_squares(
    queries: Array,
    points: Array,
    neighbours: Array,
    rounding: float,
    min_square: float,
    out: Array,
    offsets: Array,
    products: Array,
    to_query: Array,
) -> None:
    """Do the work of `pair_squares`, with the last three arguments as scratch space."""
    n_neighbors = neighbours.shape[1]
    for q in range(len(queries)):
        for i in range(n_neighbors):
            point = np.uint64(neighbours[q, i])
            for c in range(points.shape[1]):
                offsets[i, c] = np.float64(points[point, c]) - queries[q, c]
        for first in range(0, n_neighbors, 4):
            _dot_four_rows(offsets, first, products)
            for i in range(first, min(first + 4, n_neighbors)):
                row_start = i * (i + 1) // 2
                strip_row = np.uint64(i - first)
                norm = products[strip_row, i]
                to_query[i] = norm
                for j in range(i):
                    square = norm + to_query[j] - 2 * products[strip_row, j]
                    is_apart = square > rounding * norm + min_square
                    out[q, np.uint64(row_start + j)] = square if is_apart else min_square
                out[q, row_start + i] = norm if norm > min_square else min_square


@subroutine
def _dot_four_rows(rows: Array, first: int, out: Array) -> None:
    """Write the dot products of the four rows from ``first`` on with all the rows up to the last.

    Four rows against two keep eight sums in flight for every six loads.
    """
    for j in range(0, first + 4, 2):
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = 0.0
        for c in range(rows.shape[1]):
            a = rows[j, c]
            b = rows[j + 1, c]
            a0 += a * rows[first, c]
            a1 += a * rows[first + 1, c]
            a2 += a * rows[first + 2, c]
            a3 += a * rows[first + 3, c]
            b0 += b * rows[first, c]
            b1 += b * rows[first + 1, c]
            b2 += b * rows[first + 2, c]
            b3 += b * rows[first + 3, c]
        out[0, j] = a0
        out[1, j] = a1
        out[2, j] = a2
        out[3, j] = a3
        out[0, j + 1] = b0
        out[1, j + 1] = b1
        out[2, j + 1] = b2
        out[3, j + 1] = b3


def covariances(squares: Array, gain: float, power: float) -> None:
    """Replace each square s by exp(−gain · s^power) − 1, to about float32's precision.

    It uses short series, which vectorise, as NumPy's expm1 does on few processors.
    """
    _covariances_in_chunks(squares, gain, power, *np.empty((2, _CHUNK_SIZE), np.float32))


@kernel
def _covariances_in_chunks(
    squares: Array, gain: float, power: float, mantissas: Array, scales: Array
) -> None:
    """Do the work of `covariances`. Each step is a loop over a chunk and two scratch arrays."""
    f32 = np.float32
    base_2_gain = f32(-gain / _LN2)
    power_32 = f32(power)
    # The high part of the power has so few digits that its product with an exponent is exact.
    power_high = f32(np.rint(power * 4096) / 4096)
    power_low = f32(power - power_high)
    for start in range(0, len(squares), _CHUNK_SIZE):
        chunk = squares[start : start + _CHUNK_SIZE]

        # Split s into 2^exponent times a mantissa between √½ and √2.
        for i in range(len(chunk)):
            bits = f32(chunk[i]).view(np.int32)
            exponent = np.int32((bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS)
            mantissas[i] = np.int32(bits - (exponent << _MANTISSA_BITS)).view(np.float32)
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

        # Raise 2 to both parts, which gives s^power, and from that log₂ of the covariance.
        for i in range(len(chunk)):
            mantissa = f32(1) + _exp2m1(mantissas[i] + scales[i])
            scale = _power_of_two(min(chunk[i], f32(100)))
            mantissas[i] = max(base_2_gain * mantissa * scale, f32(-100))

        # Split that in the same way, and raise 2 to both parts.
        for i in range(len(chunk)):
            whole = np.rint(mantissas[i])
            scale = _power_of_two(whole)
            chunk[i] = np.float64(scale) - 1 + scale * _exp2m1(mantissas[i] - whole)


@subroutine
def _power_of_two(whole_number: np.float32) -> np.float32:
    """Return 2 to the power of a whole number, by writing the exponent's bits."""
    return np.int32((np.int32(whole_number) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float32)


@subroutine
def _exp2m1(x: np.float32) -> np.float32:
    """Return 2^x − 1 by its Taylor series, for x between −½ and ½."""
    f32 = np.float32
    t = x * f32(_LN2)
    tail = f32(1 / 24) + t * (f32(1 / 120) + t * (f32(1 / 720) + t * f32(1 / 5040)))
    return t + t * t * (f32(1 / 2) + t * (f32(1 / 6) + t * tail))


def solve(pairs: Array, gain: float, sill: float, noise: Array) -> tuple[Array, Array]:
    """Return K⁻¹k and kᵀK⁻¹k for each query, by a Cholesky factorisation.

    A covariance is ``sill + gain * pair``, and the diagonal of K is ``sill + noise``. The noise and
    K⁻¹k have the shape (n_neighbors, n_queries).
    """
    n_neighbors, n_queries = noise.shape
    if n_queries == 1:
        factor = np.empty((n_neighbors, n_neighbors + 1))
        solution = np.empty((n_neighbors, 1))
        variance = _solve_one(pairs[0], gain, sill, noise.ravel(), factor, solution.ravel())
        return solution, np.array([variance])
    factor = np.empty((pairs.shape[1] + n_neighbors, n_queries))
    explained = np.zeros(n_queries)
    _solve_many(pairs, gain, sill, noise, factor, np.empty(n_queries), explained)
    return factor[-n_neighbors:], explained


@kernel
def _solve_many(
    pairs: Array,
    gain: float,
    sill: float,
    noise: Array,
    factor: Array,
    remainder: Array,
    explained: Array,
) -> None:
    """Leave K⁻¹k in the last rows of ``factor``, and add kᵀK⁻¹k to ``explained``.

    The factor is packed like the pairs, and keeps its diagonal as the reciprocal. It has k as one
    more row, so that the factorisation also substitutes forwards. ``remainder`` is scratch space.
    The inner loops run over the queries, which vectorises where one short system would not.
    """
    n_neighbors, n_queries = noise.shape
    last_row = pairs.shape[1]
    for i in range(n_neighbors):
        row_i = i * (i + 1) // 2
        for j in range(i + 1):
            entry = np.uint64(row_i + j)
            destination = entry if j < i else np.uint64(last_row + i)
            for q in range(n_queries):
                factor[destination, q] = sill + gain * pairs[q, entry]
        for q in range(n_queries):
            factor[row_i + i, q] = sill + noise[i, q]

    for i in range(n_neighbors + 1):
        row_i = i * (i + 1) // 2
        for j in range(min(i + 1, n_neighbors)):
            row_j = j * (j + 1) // 2
            entry = np.uint64(row_i + j)
            for q in range(n_queries):
                remainder[q] = factor[entry, q]
            _subtract_products(remainder, factor, row_i, row_j, j)
            if j < i:
                for q in range(n_queries):
                    factor[entry, q] = remainder[q] * factor[row_j + j, q]
            else:
                for q in range(n_queries):
                    # Only rounding takes a pivot below the noise. That neighbour adds nothing to
                    # the nearer ones, and is left out.
                    pivot = remainder[q]
                    factor[entry, q] = 1 / np.sqrt(pivot) if pivot > noise[i, q] / 2 else 0

    for i in range(n_neighbors):
        for q in range(n_queries):
            explained[q] += factor[last_row + i, q] * factor[last_row + i, q]

    # Substitute backwards.
    for i in range(n_neighbors - 1, -1, -1):
        row_i = i * (i + 1) // 2
        for q in range(n_queries):
            remainder[q] = factor[last_row + i, q] * factor[row_i + i, q]
            factor[last_row + i, q] = remainder[q]
        for c in range(i):
            for q in range(n_queries):
                factor[last_row + c, q] -= factor[row_i + c, q] * remainder[q]


@kernel
def _solve_one(
    pairs: Array, gain: float, sill: float, noise: Array, factor: Array, solution: Array
) -> float:
    """Fill ``solution`` for a single query, and return kᵀK⁻¹k.

    The scratch array ``factor`` is transposed, so that the loops along its columns vectorise. It
    keeps its diagonal as the reciprocal. Each column ends with its entry of k, so that the
    factorisation also substitutes forwards.
    """
    n_neighbors = len(noise)
    end = np.uint64(n_neighbors + 1)
    for i in range(n_neighbors):
        for j in range(i):
            factor[j, i] = sill + gain * pairs[i * (i + 1) // 2 + j]
        factor[i, i] = sill + noise[i]
        factor[i, n_neighbors] = sill + gain * pairs[i * (i + 3) // 2]
    for c in range(n_neighbors):
        column = factor[c]
        inverse_diagonal = 1 / np.sqrt(column[c]) if column[c] > noise[c] / 2 else 0
        column[c] = inverse_diagonal
        for j in range(np.uint64(c + 1), end):
            column[j] *= inverse_diagonal
        for i in range(c + 1, n_neighbors):
            multiplier = column[i]
            for j in range(np.uint64(i), end):
                factor[i, j] -= multiplier * column[j]

    explained = 0.0
    for c in range(n_neighbors - 1, -1, -1):
        remainder = factor[c, n_neighbors]
        explained += remainder * remainder
        for j in range(c + 1, n_neighbors):
            remainder -= factor[c, j] * solution[j]
        solution[c] = remainder * factor[c, c]
    return explained


@subroutine
def _subtract_products(
    out: Array, factor: Array, left_start: int, right_start: int, n_rows: int
) -> None:
    """Subtract from ``out`` the elementwise products of two runs of ``n_rows`` rows.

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
                factor[a, q] * factor[b, q]
                + factor[a + one, q] * factor[b + one, q]
                + factor[a + two, q] * factor[b + two, q]
                + factor[a + three, q] * factor[b + three, q]
            )
    for c in range(n_rows - n_rows % 4, n_rows):
        a = np.uint64(left_start + c)
        b = np.uint64(right_start + c)
        for q in range(len(out)):
            out[q] -= factor[a, q] * factor[b, q]
