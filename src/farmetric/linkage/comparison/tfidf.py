"""Weight tokens by their inverse document frequency, so that a rare token counts for more."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from farmetric._core.arrays import Array, Rows

Tokeniser = Callable[[pa.Array], tuple[Array, pa.Array]]


@dataclass(frozen=True, eq=False)
class TokenRows:
    """These rows hold the weight of each token that a text has, however often it has it.

    A norm also counts the tokens that are not in the vocabulary. It is NaN for a text with none.
    """

    weights: Rows
    squared_norms: Array

    def unit_rows(self, length: float = 1.0) -> Rows:
        """Return the rows, each divided by its norm and multiplied by ``length``."""
        scales = np.repeat(length / np.sqrt(self.squared_norms), np.diff(self.weights.indptr))
        arrays = (self.weights.data * scales, self.weights.indices, self.weights.indptr)
        return sparse.csr_array(arrays, self.weights.shape)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A vocabulary lists the tokens of some texts, each with its ``idf``.

    That weight is 1 for a token in at most two texts, as rare as a shared one can be, and near 0
    for a token in all.
    """

    tokenise: Tokeniser
    tokens: pa.Array
    idf: Array

    @classmethod
    def fit_and_encode(cls, tokenise: Tokeniser, texts: pa.Array) -> tuple[Self, TokenRows]:
        """Return the vocabulary of at least two texts, and their weighted tokens."""
        rows, tokens = tokenise(texts)
        encoded = tokens.dictionary_encode()
        shape = (len(texts), len(encoded.dictionary))
        occurrences = _occurrences(rows, encoded.indices.to_numpy(), shape)
        frequencies = np.bincount(occurrences.indices, minlength=shape[1])
        vocabulary = cls(tokenise, encoded.dictionary, _idf(frequencies, len(texts)))
        return vocabulary, vocabulary._weighted(occurrences, n_unseen=0)

    def encode(self, texts: pa.Array) -> TokenRows:
        """Return the weighted tokens of new texts. A token that is unseen has the weight 1."""
        rows, tokens = self.tokenise(texts)
        encoded = tokens.dictionary_encode()
        shape = (len(texts), len(encoded.dictionary))
        occurrences = _occurrences(rows, encoded.indices.to_numpy(), shape)
        positions = pc.index_in(encoded.dictionary, self.tokens).fill_null(-1).to_numpy()
        rows, columns = occurrences.nonzero()
        is_seen = positions[columns] >= 0
        seen = _occurrences(rows[is_seen], positions[columns[is_seen]], (len(texts), len(self.idf)))
        return self._weighted(seen, n_unseen=np.bincount(rows[~is_seen], minlength=len(texts)))

    def _weighted(self, occurrences: Rows, n_unseen: Array | int) -> TokenRows:
        squared_norms = (occurrences @ self.idf**2 + n_unseen).astype(np.float32)
        squared_norms[squared_norms == 0] = np.nan
        arrays = (self.idf[occurrences.indices], occurrences.indices, occurrences.indptr)
        return TokenRows(sparse.csr_array(arrays, occurrences.shape), squared_norms)


def mean_idf(texts: pa.Array) -> float:
    """Return the mean IDF of the texts that are not empty, taking each as one token."""
    filled = texts.filter(pc.not_equal(texts, ""))
    frequencies = pc.value_counts(filled).field("counts").to_numpy()
    return float(frequencies @ _idf(frequencies, len(texts)) / max(1, len(filled)))


def _idf(frequencies: Array, n_texts: int) -> Array:
    smoothed_count = n_texts + 1
    idf = np.log(smoothed_count / np.maximum(frequencies, 2)) / np.log(smoothed_count / 2)
    return np.asarray(idf, np.float32)


def _occurrences(rows: Array, columns: Array, shape: tuple[int, int]) -> Rows:
    """Return a boolean CSR array that is true at these positions."""
    positions = (rows.astype(np.int32, copy=False), columns.astype(np.int32, copy=False))
    return sparse.csr_array((np.ones(len(rows), bool), positions), shape)
