"""Text as vectors without a download: TF-IDF of the pieces of its words, and a reduction."""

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

# Numbers and marks are words too. A script without spaces gives long words, whose pieces serve.
_WORD = re.compile(r"\w+|[^\w\s]")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")
# The reduction is stored as pieces by dimensions, which is 12 MB at these limits.
_MOST_PIECES, _MOST_DIMENSIONS = 16_000, 384
# With as many dimensions as texts, training texts would be described far better than new ones.
_TEXTS_A_DIMENSION = 2
_SAMPLE_TEXTS = 2000
_LETTERS = re.compile(r"[^\W\d_]{2,}")
# In standard errors. Pairs that share a row are not independent, so chance reaches beyond three.
_TELLING = 6.0


@dataclass(frozen=True, eq=False)
class Words:
    """``axes`` has a row for each of the ``pieces``, which includes its inverse frequency.

    Hardly any training text had a greater share of unknown pieces than ``most_unknown``.
    """

    pieces: tuple[str, ...]
    axes: Array
    most_unknown: float = 1.0

    @classmethod
    def fit(cls, texts: Sequence[str]) -> "Words":
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.utils.extmath import randomized_svd

        counts, words = _word_counts(texts)
        holders = np.bincount(counts.indices, minlength=len(words))
        frequencies: Counter[str] = Counter()
        for word, count in zip(words, holders.tolist(), strict=True):
            frequencies.update(dict.fromkeys(_pieces(word), count))
        # A piece that one text alone holds ties it to no other.
        ranked = sorted(frequencies, key=lambda piece: (-frequencies[piece], piece))[:_MOST_PIECES]
        pieces = tuple(piece for piece in ranked if frequencies[piece] > 1) or tuple(ranked)
        if not pieces:
            return cls((), np.zeros((0, 1), np.float16))
        counts = cls(pieces, np.empty(0))._counts(texts)
        weighing = TfidfTransformer().fit(counts)
        width = min(_MOST_DIMENSIONS, max(1, len(texts) // _TEXTS_A_DIMENSION), len(pieces))
        _, _, axes = randomized_svd(weighing.transform(counts), width, n_iter=1, random_state=0)
        fitted = cls(pieces, (weighing.idf_[:, None] * axes.T).astype(np.float16))
        shares = fitted.unknown_shares(texts[:: 1 + len(texts) // _SAMPLE_TEXTS])
        return replace(fitted, most_unknown=float(np.clip(np.quantile(shares, 0.999), 0.5, 0.9)))

    @property
    def width(self) -> int:
        return int(self.axes.shape[1])

    def is_sound(self, width: int) -> bool:
        return is_finite(self.axes, len(self.pieces), width)

    def read(self, texts: Sequence[str]) -> Array:
        """Rows of unit length, or zero where no piece is known."""
        rows = self._counts(texts) @ self._axes
        return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12))

    def tell_of_long(self, column: Any) -> None:
        """Every word is read, however long the text."""

    def unknown_shares(self, texts: Sequence[str]) -> Array:
        """The share of each text's pieces that `read` passes over."""
        counts, words = _word_counts(texts)
        known = self._places
        sizes = [(sum(piece not in known for piece in x), len(x)) for x in map(_pieces, words)]
        unknown, whole = (counts @ np.reshape(sizes, (-1, 2))).T
        return np.asarray(unknown / np.maximum(whole, 1))

    @cached_property
    def _places(self) -> dict[str, int]:
        return {piece: place for place, piece in enumerate(self.pieces)}

    @property
    def _axes(self) -> Array:
        return np.ascontiguousarray(self.axes, np.float32)

    def _counts(self, texts: Sequence[str]) -> Any:
        """Texts by pieces, with repeats damped. Each distinct word is cut up only once."""
        counts, words = _word_counts(texts)
        known = self._places
        found = [[known[piece] for piece in _pieces(word) if piece in known] for word in words]
        counts = counts @ _incidence(found, len(self.pieces))
        counts.data = 1 + np.log(counts.data)
        counts.sort_indices()
        return counts


def count_words(text: str) -> int:
    """About how many words a text has. Chinese, Japanese and Thai take two characters a word."""
    return len(text.split()) + len(_UNSPACED.findall(text)) // 2


def words_tell(codes: Array, texts: Sequence[str], strata: Array) -> bool:
    """Whether short texts that share a word share a stratum, as shops do and people's names do not.

    ``codes`` index the ``texts``. One without a space is a code, whatever it gives away.
    """
    rows = np.unique(codes, return_index=True)[1][-len(texts) :]
    rows = rows[:: 1 + len(rows) // _SAMPLE_TEXTS]
    own = [texts[code] for code in codes[rows]]
    if np.mean([" " in text for text in own]) < 0.5:
        return False
    counts = _word_counts([" ".join(_LETTERS.findall(text)) for text in own])[0].astype(bool)
    # A rare word counts for more, and one that most texts hold for nothing.
    holders = counts.sum(axis=0)
    weights = (holders < len(own) / 2) / holders
    pairs = sparse.triu(counts.multiply(weights) @ counts.T, 1).tocoo()
    classes = np.unique(strata[rows], return_inverse=True)[1]
    shares = np.bincount(classes) / len(rows)
    first, second = classes[pairs.row], classes[pairs.col]
    agreement = (first == second) - shares[first] - shares[second] + shares @ shares
    return bool(pairs.data @ agreement > _TELLING * np.linalg.norm(pairs.data * agreement))


def _pieces(word: str) -> list[str]:
    """Runs of three and four characters, which survive typing errors and inflection."""
    padded, sizes = f" {word} ", (1, 2) if _UNSPACED.search(word) else (3, 4)
    return [padded[at : at + size] for size in sizes for at in range(len(padded) - size + 1)]


def _word_counts(texts: Sequence[str]) -> tuple[Any, list[str]]:
    places: dict[str, int] = {}
    found = [
        [places.setdefault(word, len(places)) for word in _WORD.findall(text.casefold())]
        for text in texts
    ]
    return _incidence(found, len(places)), list(places)


def _incidence(lists: list[list[int]], width: int) -> Any:
    """How often each list holds each index."""
    starts = np.cumsum([0, *map(len, lists)], dtype=np.int32)
    indices = np.fromiter(chain.from_iterable(lists), np.int32, starts[-1])
    counts = sparse.csr_array(
        (np.ones(len(indices), np.float32), indices, starts), (len(lists), width)
    )
    counts.sum_duplicates()
    return counts
