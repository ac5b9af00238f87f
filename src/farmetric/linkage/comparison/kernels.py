"""This compiled loop measures edit distances."""

import math

from farmetric._core.arrays import Array
from farmetric.numerics.jit import kernel


@kernel
def edit_distances(
    left_characters: Array,
    left_bounds: Array,
    right_characters: Array,
    right_bounds: Array,
    left_rows: Array,
    right_rows: Array,
    table: Array,
    out: Array,
) -> None:
    """Write each pair's edit distance over its longer length, or NaN if a text is empty.

    An edit inserts, deletes or replaces a character, or swaps two adjacent ones. ``table`` is
    square scratch space whose first row and column count from 0. Its size limits how many leading
    characters are compared.
    """
    max_length = len(table) - 1
    for pair in range(len(out)):
        left = left_bounds[left_rows[pair]]
        right = right_bounds[right_rows[pair]]
        n_left = min(left_bounds[left_rows[pair] + 1] - left, max_length)
        n_right = min(right_bounds[right_rows[pair] + 1] - right, max_length)
        if n_left == 0 or n_right == 0:
            out[pair] = math.nan
            continue
        longer = max(n_left, n_right)
        # A common prefix needs no edit, and among candidates it is often the whole text.
        while n_left and n_right and left_characters[left] == right_characters[right]:
            left += 1
            right += 1
            n_left -= 1
            n_right -= 1

        for i in range(n_left):
            character = left_characters[left + i]
            for j in range(n_right):
                other = right_characters[right + j]
                cost = min(table[i, j + 1], table[i + 1, j]) + 1
                cost = min(cost, table[i, j] + (character != other))
                if (
                    i > 0
                    and j > 0
                    and character == right_characters[right + j - 1]
                    and other == left_characters[left + i - 1]
                ):
                    cost = min(cost, table[i - 1, j - 1] + 1)
                table[i + 1, j + 1] = cost
        out[pair] = table[n_left, n_right] / longer
