"""A view is one way to measure how different two records are, from 0 to 1.

It applies a `Measure` to one column, or to the whole record as one text. The whole record's views
do not care which column a value stands in. A view of an empty cell is NaN.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from farmetric._core.arrays import Array, Rows
from farmetric.linkage.comparison import text
from farmetric.linkage.comparison.columns import Cells
from farmetric.linkage.comparison.tfidf import Tokeniser, TokenRows, Vocabulary, mean_idf
from farmetric.numerics.threads import ThreadPool, blocks
from farmetric.search.inverted import multiply_pairs

# A view has this in place of a column's position if it looks at the whole record.
WHOLE_RECORD = -1


class Measure(StrEnum):
    """A measure compares two cells. Its value is the name that users see."""

    # These are 1 minus the cosine of two TF-IDF vectors.
    TRIGRAMS = "trigrams"
    WORDS = "words"
    CODES = "codes"
    # These divide by the shorter vector alone, so a text is near one that contains it.
    TRIGRAM_CONTAINMENT = "trigram containment"
    WORD_CONTAINMENT = "word containment"
    CODE_CONTAINMENT = "code containment"
    # These grow with the weight of the words that only one side has. In one table an extra word may
    # be a mere detail, and in the other the mark of a different product.
    EXTRA_LEFT = "extra words on the left"
    EXTRA_RIGHT = "extra words on the right"
    # This is 1 minus the IDF of the rarest shared word, so two Smiths are not very near.
    RAREST_WORD = "rarest shared word"
    EDITS = "edit distance"
    # This is the root of the difference between the quantiles of two numbers or dates.
    DIFFERENCE = "difference"


_COSINES = {Measure.TRIGRAMS: text.trigrams, Measure.WORDS: text.words, Measure.CODES: text.codes}
_CONTAINMENTS = {
    Measure.TRIGRAM_CONTAINMENT: text.trigrams,
    Measure.WORD_CONTAINMENT: text.words,
    Measure.CODE_CONTAINMENT: text.codes,
}
_EXTRAS = {Measure.EXTRA_LEFT: text.words, Measure.EXTRA_RIGHT: text.words}
_TOKENISERS = _COSINES | _CONTAINMENTS | _EXTRAS | {Measure.RAREST_WORD: text.words}

# This names the tokens of one column, or of the whole record, under one tokeniser.
TokenKey = tuple[int, Tokeniser]


@dataclass(frozen=True)
class View:
    """A view applies a `Measure` to the column at a position, or to the `WHOLE_RECORD`."""

    column: int
    measure: str

    @property
    def token_key(self) -> TokenKey | None:
        """Return which tokens the view needs, if it needs any."""
        tokenise = _TOKENISERS.get(Measure(self.measure))
        return None if tokenise is None else (self.column, tokenise)


def choose_views(cells: Cells, has_two_tables: bool) -> tuple[View, ...]:
    """Return the views that suit each column's cells, and those of the whole record."""
    views = [View(WHOLE_RECORD, measure) for measure in _TOKENISERS]
    for column in range(cells.n_paired):
        measures = _suitable_measures(cells.texts[column], cells.numbers[column])
        views += [View(column, measure) for measure in measures]
    return tuple(view for view in views if has_two_tables or view.measure not in _EXTRAS)


def _suitable_measures(
    texts: pa.Array, numbers: Array, *, max_edited_length: int = 24, min_spaces: float = 0.5
) -> list[Measure]:
    """Choose edits for short cells, and codes and containment for cells of several words."""
    filled = texts.filter(pc.not_equal(texts, ""))
    if len(filled) == 0:
        return []
    measures = [Measure.TRIGRAMS, Measure.WORDS, Measure.RAREST_WORD]
    if pc.mean(pc.utf8_length(filled)).as_py() <= max_edited_length:
        measures.append(Measure.EDITS)
    if not np.isnan(numbers).all():
        measures.append(Measure.DIFFERENCE)
    elif pc.mean(pc.count_substring(filled, " ")).as_py() > min_spaces:
        measures += [Measure.CODES, *_CONTAINMENTS, *_EXTRAS]
    return measures


@dataclass(frozen=True, eq=False)
class EncodedRecords:
    """These records are ready to be compared. Each dict holds only what some view needs."""

    tokens: dict[TokenKey, TokenRows]
    # By column, the result of `text.code_points`.
    characters: dict[int, tuple[Array, Array]]
    quantiles: dict[int, Array]

    def search_rows(self, *, word_weight: float = 0.7) -> Rows:
        """Return the sparse rows among which candidates are searched: trigrams, and words."""
        trigrams = self.tokens[WHOLE_RECORD, text.trigrams].unit_rows()
        words = self.tokens[WHOLE_RECORD, text.words].unit_rows(word_weight)
        return sparse.hstack([trigrams, words], "csr")


@dataclass(frozen=True, eq=False)
class Comparer:
    """A comparer measures views. It knows how common each token and number is among some records.

    A model file does not hold it, since it is quickly made again from the stored records.
    """

    views: tuple[View, ...]
    vocabularies: dict[TokenKey, Vocabulary]
    sorted_numbers: dict[int, Array]
    # By column, the mean IDF of its whole cells: 1 if they are distinct, and near 0 if constant.
    informativeness: list[float]
    # These are the medians of `Cells.sizes`.
    typical_sizes: Array
    # Two records that hold only the same town have a cosine of 1, and that says little. So the norm
    # of a whole record is inflated if it has less than this share of both typical sizes.
    min_size_share: float = 0.7
    # An edit distance looks at so many leading characters.
    max_edited_characters: int = 32
    # One task of the pool compares this many pairs.
    block_pairs: int = 50_000

    @classmethod
    def fit_and_encode(
        cls, views: tuple[View, ...], cells: Cells, pool: ThreadPool
    ) -> tuple[Self, EncodedRecords]:
        """Return a comparer that has counted these records, and the records encoded by it."""
        keys = list(dict.fromkeys(view.token_key for view in views if view.token_key))

        def fit_vocabulary(key: TokenKey) -> tuple[Vocabulary, TokenRows]:
            column, tokenise = key
            return Vocabulary.fit_and_encode(tokenise, _texts_of(cells, column))

        vocabularies, tokens = zip(*pool.map(fit_vocabulary, keys), strict=True)
        sorted_numbers = {}
        for column in _columns_measured_by(Measure.DIFFERENCE, views):
            numbers = cells.numbers[column]
            sorted_numbers[column] = np.sort(numbers[~np.isnan(numbers)])
        typical_sizes = np.maximum(np.median(cells.sizes(), axis=1), 1)
        informativeness = [mean_idf(texts) for texts in cells.texts]
        by_key = dict(zip(keys, vocabularies, strict=True))
        comparer = cls(views, by_key, sorted_numbers, informativeness, typical_sizes)
        return comparer, comparer._with_tokens(cells, dict(zip(keys, tokens, strict=True)))

    def encode(self, cells: Cells) -> EncodedRecords:
        """Encode records that the comparer has not counted."""
        tokens = {
            key: vocabulary.encode(_texts_of(cells, key[0]))
            for key, vocabulary in self.vocabularies.items()
        }
        return self._with_tokens(cells, tokens)

    def compare(
        self,
        left: EncodedRecords,
        right: EncodedRecords,
        left_rows: Array,
        right_rows: Array,
        pool: ThreadPool,
    ) -> Array:
        """Return every view of these pairs, with shape (pairs, views), in float16 to save room."""
        values = np.empty((len(left_rows), len(self.views)), np.float16)

        def compare_block(block: slice) -> None:
            pairs = _Pairs(left, right, left_rows[block], right_rows[block], {})
            by_view = np.array([self._measure(view, pairs) for view in self.views])
            values[block] = np.clip(by_view, 0, 1).T

        pool.map(compare_block, blocks(len(values), self.block_pairs))
        return values

    def agreements(self, values: Array) -> Array:
        """Return on how many columns each pair agrees, counting each by its informativeness.

        By chance, some other record equals a record in about one fully informative column.
        """
        agreements = np.zeros(len(values), np.float32)
        for position, view in enumerate(self.views):
            if view.measure == Measure.TRIGRAMS and view.column != WHOLE_RECORD:
                similarities = np.nan_to_num(1 - values[:, position].astype(np.float32))
                agreements += self.informativeness[view.column] * similarities
        return agreements

    def _with_tokens(self, cells: Cells, tokens: dict[TokenKey, TokenRows]) -> EncodedRecords:
        size_shares = (cells.sizes() / self.typical_sizes[:, None]).max(axis=0)
        completeness = np.clip(size_shares / self.min_size_share, 0.01, 1).astype(np.float32)
        for key, rows in tokens.items():
            if key[0] == WHOLE_RECORD:
                tokens[key] = TokenRows(rows.weights, rows.squared_norms / completeness)
        edited = _columns_measured_by(Measure.EDITS, self.views)
        characters = {column: text.code_points(cells.texts[column]) for column in edited}
        quantiles = {
            column: _quantiles(cells.numbers[column], sorted_numbers)
            for column, sorted_numbers in self.sorted_numbers.items()
        }
        return EncodedRecords(tokens, characters, quantiles)

    def _measure(self, view: View, pairs: "_Pairs") -> Array:
        if view.token_key is not None:
            return pairs.token_distances(view.token_key, Measure(view.measure))
        if view.measure == Measure.EDITS:
            return pairs.edit_distances(view.column, self.max_edited_characters)
        return pairs.differences(view.column)


@dataclass(frozen=True, eq=False)
class _Pairs:
    """This is a block of pairs, with the ``products`` of tokens that several views share."""

    left: EncodedRecords
    right: EncodedRecords
    left_rows: Array
    right_rows: Array
    products: dict[TokenKey, tuple[Array, Array]]

    def token_distances(self, key: TokenKey, measure: Measure) -> Array:
        left = self.left.tokens[key]
        right = self.right.tokens[key]
        if key not in self.products:
            self.products[key] = multiply_pairs(left.weights, right.weights, *self._rows)
        sums, maxima = self.products[key]
        left_squares = left.squared_norms[self.left_rows]
        right_squares = right.squared_norms[self.right_rows]
        if measure in _COSINES:
            return np.asarray(1 - sums / np.sqrt(left_squares * right_squares))
        if measure in _CONTAINMENTS:
            return np.asarray(1 - sums / np.minimum(left_squares, right_squares))
        if measure in _EXTRAS:
            squares = left_squares if measure == Measure.EXTRA_LEFT else right_squares
            distances = 1 - 1 / (1 + np.maximum(squares - sums, 0))
        else:
            distances = 1 - np.sqrt(maxima)
        return np.where(np.isnan(left_squares + right_squares), np.nan, distances)

    def edit_distances(self, column: int, max_length: int) -> Array:
        # Reading a model file must not load Numba.
        from farmetric.linkage.comparison import kernels

        steps = np.arange(max_length + 1, dtype=np.int32)
        distances = np.empty(len(self.left_rows), np.float32)
        kernels.edit_distances(
            *self.left.characters[column],
            *self.right.characters[column],
            *self._rows,
            np.add.outer(steps, steps),
            distances,
        )
        return distances

    def differences(self, column: int) -> Array:
        left = self.left.quantiles[column][self.left_rows]
        right = self.right.quantiles[column][self.right_rows]
        return np.asarray(np.sqrt(np.abs(left - right)))

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        return np.array(self.left_rows, np.int32), np.array(self.right_rows, np.int32)


def _texts_of(cells: Cells, column: int) -> pa.Array:
    return cells.whole_records if column == WHOLE_RECORD else cells.texts[column]


def _columns_measured_by(measure: Measure, views: tuple[View, ...]) -> list[int]:
    return [view.column for view in views if view.measure == measure]


def _quantiles(numbers: Array, sorted_numbers: Array) -> Array:
    """Return each number's mid-rank among the sorted ones, as a share, or NaN if it is missing."""
    ranks = sorted_numbers.searchsorted(numbers) + sorted_numbers.searchsorted(numbers, "right")
    return np.where(np.isnan(numbers), np.nan, ranks / (2 * len(sorted_numbers))).astype(np.float32)
