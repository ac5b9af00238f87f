"""These compiled loops search and compare sparse rows, which they take as the arrays of CSR."""

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel


@kernel
def scan_postings(
    query_starts: Array,
    query_tokens: Array,
    query_weights: Array,
    posting_starts: Array,
    posting_rows: Array,
    posting_weights: Array,
    max_postings: int,
    sums: Array,
    touched: Array,
    best_rows: Array,
    best_sums: Array,
) -> None:
    """Write the rows that have the largest dot products with each query over its first tokens.

    A query's tokens are read in order, until ``max_postings`` postings have been. ``sums`` is
    scratch space with a zero for each indexed row, and ``touched`` is as long as that budget.
    ``best_rows`` starts as -1 and ``best_sums`` as 0, and both end with the best row first.
    """
    last = best_rows.shape[1] - 1
    for query in range(len(best_rows)):
        n_touched = 0
        n_remaining = max_postings
        for entry in range(query_starts[query], query_starts[query + 1]):
            start = posting_starts[query_tokens[entry]]
            length = posting_starts[query_tokens[entry] + 1] - start
            if length > n_remaining:
                if n_touched > last:
                    break
                # The shortlist is not full yet, so a part of this list is better than nothing.
                length = n_remaining
            n_remaining -= length
            for posting in range(start, start + length):
                row = posting_rows[posting]
                touched[n_touched] = row
                n_touched += sums[row] == 0
                sums[row] += query_weights[entry] * posting_weights[posting]

        for position in range(n_touched):
            row = touched[position]
            total = sums[row]
            sums[row] = 0
            if total <= best_sums[query, last]:
                continue
            rank = last
            while rank > 0 and best_sums[query, rank - 1] < total:
                best_sums[query, rank] = best_sums[query, rank - 1]
                best_rows[query, rank] = best_rows[query, rank - 1]
                rank -= 1
            best_sums[query, rank] = total
            best_rows[query, rank] = row


@kernel
def multiply_pairs(
    left_starts: Array,
    left_tokens: Array,
    left_weights: Array,
    right_starts: Array,
    right_tokens: Array,
    right_weights: Array,
    left_rows: Array,
    right_rows: Array,
    scratch: Array,
    sums: Array,
    maxima: Array,
) -> None:
    """Write the sum and the maximum of the elementwise product of each pair of rows.

    ``scratch`` has a zero for each token. A left row is spread out there once for a run of pairs.
    """
    for pair in range(len(left_rows)):
        left = left_rows[pair]
        if pair == 0 or left != left_rows[pair - 1]:
            for entry in range(left_starts[left], left_starts[left + 1]):
                scratch[left_tokens[entry]] = left_weights[entry]
        total = 0.0
        largest = 0.0
        right = right_rows[pair]
        for entry in range(right_starts[right], right_starts[right + 1]):
            product = scratch[right_tokens[entry]] * right_weights[entry]
            total += product
            largest = product if product > largest else largest
        sums[pair] = total
        maxima[pair] = largest
        if pair + 1 == len(left_rows) or left != left_rows[pair + 1]:
            for entry in range(left_starts[left], left_starts[left + 1]):
                scratch[left_tokens[entry]] = 0
