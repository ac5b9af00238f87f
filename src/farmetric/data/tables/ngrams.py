"""Turn text into vectors without a download: TF-IDF of character n-grams, then a truncated SVD."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from farmetric._core.array_checks import is_finite
from farmetric._core.arrays import Array

# Numbers and punctuation are words too. A script without spaces gives long words, and their
# n-grams take the place of its real words.
_WORD = re.compile(r"\w+|[^\w\s]")
_ALPHABETIC_WORD = re.compile(r"[^\W\d_]{2,}")
# This matches a character of Thai, Lao, Japanese or Chinese, which are written without spaces.
_UNSPACED_CHARACTER = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True, eq=False)
class NgramEmbedder:
    """Embed texts by latent semantic analysis of the character n-grams of their words.

    Attributes
    ----------
    pieces : tuple of str
        The vocabulary of n-grams.
    axes : ndarray of float16, of shape (n_ngrams, width)
        The SVD's components, with each n-gram's row multiplied by its inverse document frequency.
    most_unknown : float
        Hardly any training text had a greater share of n-grams outside the vocabulary.
    """

    pieces: tuple[str, ...]
    axes: Array
    most_unknown: float = 1.0

    @classmethod
    def fit(
        cls,
        texts: Sequence[str],
        max_ngrams: int = 16_000,
        max_dimensions: int = 384,
        texts_per_dimension: int = 2,
        sample_size: int = 2000,
    ) -> "NgramEmbedder":
        """Fit the vocabulary and the SVD to distinct texts.

        Parameters
        ----------
        texts : sequence of str
        max_ngrams, max_dimensions : int
            The limits on the shape of `axes`, which takes 12 MB at the defaults.
        texts_per_dimension : int
            The fewest texts for each dimension. With as many dimensions as texts, training texts
            would be described far better than new ones.
        sample_size : int
            The most texts on which `most_unknown` is measured.
        """
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.utils.extmath import randomized_svd

        vocabulary = _choose_vocabulary(texts, max_ngrams)
        if not vocabulary:
            return cls((), np.zeros((0, 1), np.float16))
        frequencies = cls(vocabulary, axes=np.empty(0))._term_frequencies(texts)
        tfidf = TfidfTransformer().fit(frequencies)
        width = min(max_dimensions, max(1, len(texts) // texts_per_dimension), len(vocabulary))
        _, _, axes = randomized_svd(tfidf.transform(frequencies), width, n_iter=1, random_state=0)
        fitted = cls(vocabulary, (tfidf.idf_[:, None] * axes.T).astype(np.float16))

        stride = 1 + len(texts) // sample_size
        unknown_shares = fitted.unknown_shares(texts[::stride])
        most_unknown = np.clip(np.quantile(unknown_shares, 0.999), 0.5, 0.9)
        return replace(fitted, most_unknown=float(most_unknown))

    @property
    def width(self) -> int:
        """Return the number of dimensions of a text's vector."""
        return int(self.axes.shape[1])

    def is_valid(self, width: int) -> bool:
        """Tell whether `axes` is finite, and maps the vocabulary to `width` dimensions."""
        return is_finite(self.axes, len(self.pieces), width)

    def read(self, texts: Sequence[str]) -> Array:
        """Return a vector of unit length for each text, or zeros if it has no known n-gram."""
        vectors = self._term_frequencies(texts) @ np.ascontiguousarray(self.axes, np.float32)
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        return np.asarray(vectors / np.maximum(norms, 1e-12))

    def warn_of_truncation(self, column: Any) -> None:
        """Do nothing, since every word is read, however long the text."""

    def unknown_shares(self, texts: Sequence[str]) -> Array:
        """Return the share of each text's n-grams that are not in the vocabulary."""
        word_counts, words = _count_each_word(texts)
        vocabulary = self._ngram_indices
        counts_per_word = [
            (sum(ngram not in vocabulary for ngram in ngrams), len(ngrams))
            for ngrams in map(_ngrams, words)
        ]
        n_unknown, n_ngrams = (word_counts @ np.reshape(counts_per_word, (-1, 2))).T
        return np.asarray(n_unknown / np.maximum(n_ngrams, 1))

    @cached_property
    def _ngram_indices(self) -> dict[str, int]:
        return {ngram: index for index, ngram in enumerate(self.pieces)}

    def _term_frequencies(self, texts: Sequence[str]) -> Any:
        """Return the sublinear term frequencies, 1 + log(count), as sparse (n_texts, n_ngrams)."""
        # Going by way of the words means that each distinct word is split only once.
        word_counts, words = _count_each_word(texts)
        indices = self._ngram_indices
        ngrams_of_words = [
            [indices[ngram] for ngram in _ngrams(word) if ngram in indices] for word in words
        ]
        frequencies = word_counts @ _count_matrix(ngrams_of_words, len(self.pieces))
        frequencies.data = 1 + np.log(frequencies.data)
        frequencies.sort_indices()
        return frequencies


def count_words(text: str) -> int:
    """Estimate a text's number of words, at two characters each in a script without spaces."""
    return len(text.split()) + len(_UNSPACED_CHARACTER.findall(text)) // 2


def words_predict_strata(
    codes: Array,
    texts: Sequence[str],
    strata: Array,
    min_z_score: float = 6.0,
    sample_size: int = 2000,
) -> bool:
    """Test whether short texts that share a word tend to share a stratum of the target.

    The names of shops do, and those of people do not. Texts that mostly lack a space are codes,
    and fail whatever they predict.

    Parameters
    ----------
    codes : ndarray of int
        Each row's index into the `texts`, or -1 if it is missing.
    texts : sequence of str
        The distinct texts.
    strata : ndarray of int
        Each row's stratum.
    min_z_score : float
        The threshold of the test. Pairs that share a row are not independent, so chance alone
        reaches beyond 3.
    sample_size : int
        The most texts that are compared.
    """
    # Take the first row of each text. That of the missing values, if any, sorts before them.
    rows = np.unique(codes, return_index=True)[1][-len(texts) :]
    stride = 1 + len(rows) // sample_size
    rows = rows[::stride]
    sample = [texts[code] for code in codes[rows]]
    if np.mean([" " in text for text in sample]) < 0.5:
        return False

    word_counts, _ = _count_each_word([" ".join(_ALPHABETIC_WORD.findall(text)) for text in sample])
    has_word = word_counts.astype(bool)
    # A rare word weighs more, and one that half of the texts hold weighs nothing.
    document_frequency = has_word.sum(axis=0)
    word_weights = (document_frequency < len(sample) / 2) / document_frequency
    similarity = sparse.triu(has_word.multiply(word_weights) @ has_word.T, 1).tocoo()

    # Whether a pair shares its stratum is double-centred, so that its mean is 0 by chance.
    classes = np.unique(strata[rows], return_inverse=True)[1]
    shares = np.bincount(classes) / len(rows)
    first = classes[similarity.row]
    second = classes[similarity.col]
    agreement = (first == second) - shares[first] - shares[second] + shares @ shares
    standard_error = np.linalg.norm(similarity.data * agreement)
    return bool(similarity.data @ agreement > min_z_score * standard_error)


def _choose_vocabulary(texts: Sequence[str], max_ngrams: int) -> tuple[str, ...]:
    """Return the commonest n-grams, without those that occur only once unless all do."""
    word_counts, words = _count_each_word(texts)
    document_frequency = np.bincount(word_counts.indices, minlength=len(words))
    frequency: Counter[str] = Counter()
    for word, n_texts in zip(words, document_frequency.tolist(), strict=True):
        frequency.update(dict.fromkeys(_ngrams(word), n_texts))
    commonest = sorted(frequency, key=lambda ngram: (-frequency[ngram], ngram))[:max_ngrams]
    # An n-gram that only one text holds links it to no other.
    repeated = tuple(ngram for ngram in commonest if frequency[ngram] > 1)
    return repeated or tuple(commonest)


def _ngrams(word: str) -> list[str]:
    """Return a word's character n-grams, which survive typing errors and inflection."""
    padded = f" {word} "
    sizes = (1, 2) if _UNSPACED_CHARACTER.search(word) else (3, 4)
    return [
        padded[start : start + size] for size in sizes for start in range(len(padded) - size + 1)
    ]


def _count_each_word(texts: Sequence[str]) -> tuple[Any, list[str]]:
    """Return the sparse counts, of shape (n_texts, n_words), and the distinct words."""
    indices: dict[str, int] = {}
    words_of_texts = [
        [indices.setdefault(word, len(indices)) for word in _WORD.findall(text.casefold())]
        for text in texts
    ]
    return _count_matrix(words_of_texts, len(indices)), list(indices)


def _count_matrix(index_lists: list[list[int]], width: int) -> Any:
    """Return a CSR array that counts how often each list holds each index."""
    row_starts = np.cumsum([0, *map(len, index_lists)], dtype=np.int32)
    indices = np.fromiter(chain.from_iterable(index_lists), np.int32, row_starts[-1])
    ones = np.ones(len(indices), np.float32)
    counts = sparse.csr_array((ones, indices, row_starts), (len(index_lists), width))
    counts.sum_duplicates()
    return counts
