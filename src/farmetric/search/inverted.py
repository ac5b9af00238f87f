"""Find the sparse rows that have the largest dot product with a query, through an inverted index.

The index lists for each token the rows that hold it, which are its *postings*. A query reads the
postings of its rarest tokens, up to a fixed number, so its time does not grow with the index. That
gives a shortlist, which is then ranked by the whole dot product.

Every model file's reader imports this module, so Numba is loaded only by the first search.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.numerics.threads import ThreadPool, blocks


@dataclass(frozen=True, eq=False)
class TokenIndex:
    """This index searches ``rows``, a CSR array of positive float32 weights of tokens."""

    rows: Rows
    # A query reads at most so many postings.
    max_postings: int = 2000
    # The shortlist is so many times as long as the result.
    shortlist_factor: int = 3
    # One task of the pool answers this many queries.
    block_queries: int = 4096

    def nearest(self, queries: Rows, count: int, pool: ThreadPool) -> Array:
        """Return the ``count`` best rows for each query, best first and padded with -1."""
        postings, rarest_first = self._postings

        def search_block(block: slice) -> Array:
            block_queries = queries[block]
            by_rarity = block_queries[:, rarest_first].sorted_indices()
            shortlist = self._shortlist(by_rarity, postings, self.shortlist_factor * count)
            query_of_entry, _ = np.nonzero(shortlist >= 0)
            products = np.full(shortlist.shape, -1, np.float32)
            products[shortlist >= 0], _ = multiply_pairs(
                block_queries, self.rows, query_of_entry, shortlist[shortlist >= 0]
            )
            best = np.argsort(-products, axis=1, kind="stable")[:, :count]
            return np.take_along_axis(shortlist, best, axis=1)

        return np.concatenate(pool.map(search_block, blocks(queries.shape[0], self.block_queries)))

    def _shortlist(self, queries: Rows, postings: Rows, length: int) -> Array:
        from farmetric.search import sparse_kernels

        shortlist = np.full((queries.shape[0], length), -1, np.int32)
        sparse_kernels.scan_postings(
            *_as_arrays(queries),
            *_as_arrays(postings),
            self.max_postings,
            np.zeros(self.rows.shape[0], np.float32),
            np.zeros(self.max_postings, np.int32),
            shortlist,
            np.zeros(shortlist.shape, np.float32),
        )
        return shortlist

    @cached_property
    def _postings(self) -> tuple[Rows, Array]:
        """Return the postings with one row for each token, rarest first, and those tokens."""
        frequencies = np.bincount(self.rows.indices, minlength=self.rows.shape[1])
        rarest_first = np.argsort(frequencies, kind="stable")
        return sparse.csr_array(self.rows.T)[rarest_first], rarest_first


def multiply_pairs(
    left: Rows, right: Rows, left_rows: Array, right_rows: Array
) -> tuple[Array, Array]:
    """Return the dot product of each pair of sparse rows, and its largest term.

    It is quickest if the pairs of one left row are adjacent.
    """
    from farmetric.search import sparse_kernels

    sums = np.empty(len(left_rows), np.float32)
    maxima = np.empty_like(sums)
    sparse_kernels.multiply_pairs(
        *_as_arrays(left),
        *_as_arrays(right),
        np.array(left_rows, np.int32),
        np.array(right_rows, np.int32),
        np.zeros(left.shape[1], np.float32),
        sums,
        maxima,
    )
    return sums, maxima


def _as_arrays(rows: Rows) -> tuple[Array, Array, Array]:
    """Return a CSR array's row starts, tokens and weights, in the one set of types compiled for."""
    starts = rows.indptr.astype(np.int32, copy=False)
    tokens = rows.indices.astype(np.int32, copy=False)
    return starts, tokens, rows.data.astype(np.float32, copy=False)
