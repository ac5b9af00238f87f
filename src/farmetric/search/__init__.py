"""This package finds nearest neighbours by Euclidean distance, among points that are given to it.

A fitted model searches its stored rows through an `Index`, so read `index` first. The search behind
it is in `exact`: a matrix product screens a tile of points, and the few that pass are measured
again directly, so that rounding in the product changes no result.

Three other searches suit special cases. `plain` answers a few queries exactly in NumPy, in less
time than Numba takes to load. `approximate` builds a FAISS index over very many stored rows.
`lanes` gives up a few percent of recall for speed, which is good enough for mining triplets.
The compiled inner loops of `exact` and `lanes` are in `kernels`.

`inverted` searches sparse rows of tokens by their dot product, with its loops in `sparse_kernels`.
`duplicates` builds on the exact search to group rows that are equal or nearly so.
"""
