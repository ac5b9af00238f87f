"""Test how cells are read and compared, against plain references."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from farmetric import TableWarning
from farmetric.linkage.comparison.columns import Cells
from farmetric.linkage.comparison.pairing import ColumnPairer
from farmetric.linkage.comparison.text import normalise
from farmetric.linkage.comparison.views import Comparer, Measure, View
from farmetric.numerics.threads import SERIAL
from tests import records


def cells_of(left, right=None):
    frames = [None if cells is None else pd.DataFrame({"a": cells}) for cells in (left, right)]
    return Cells.of_tables(*frames, ColumnPairer().pair(*frames, {}))


def all_pairs(texts, measure):
    comparer, encoded = Comparer.fit_and_encode(
        (View(0, measure), View(0, Measure.WORDS)), cells_of(texts), SERIAL
    )
    first, second = np.indices((len(texts), len(texts))).reshape(2, -1)
    values = comparer.compare(encoded, encoded, first, second, SERIAL)
    return values[:, 0].astype(float).reshape(len(texts), -1)


def random_texts(alphabet, seed):
    rng = np.random.default_rng(seed)
    texts = ("".join(rng.choice(list(alphabet), rng.integers(1, 12))) for _ in range(40))
    return [" ".join(f"x{text}".split()) for text in texts]


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("  José  MÜLLER-Lüdenscheid ", "jose mullerludenscheid"),
        ("Straße, Łódź; Søren", "strasse lodz soren"),
        ("O’Brien KDL-40/V", "obrien kdl40v"),
        ("ＡＢＣ１２", "abc12"),
        ("Ёлкин ΟΔΌΣ", "елкин οδοσ"),
        ("王伟", "王 伟"),
        ("हिन्दी", "हिन्दी"),
        ("N/A", ""),
        (None, ""),
    ],
)
def test_text_is_normalised(written, plain):
    assert normalise(pa.array([written], pa.string())).to_pylist() == [plain]


@pytest.mark.parametrize("seed", range(3))
def test_the_edit_distance_is_the_optimal_string_alignment(seed):
    @cache
    def edits(a, b):
        if not a or not b:
            return len(a + b)
        costs = [edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0])]
        if len(a) > 1 and len(b) > 1 and a[:2] == b[1::-1]:
            costs.append(edits(a[2:], b[2:]) + 1)
        return min(costs)

    texts = random_texts("abж", seed)
    expected = [[edits(a, b) / max(len(a), len(b)) for b in texts] for a in texts]
    assert_allclose(all_pairs(texts, Measure.EDITS), expected, atol=1e-3)


def trigrams(text):
    return {f" {text} "[start : start + 3] for start in range(len(text))}


def words(text):
    return set(text.split())


@pytest.mark.parametrize(
    ("measure", "tokenise", "formula"),
    [
        (Measure.TRIGRAMS, trigrams, lambda both, a, b: 1 - sum(both) / (a * b) ** 0.5),
        (Measure.WORD_CONTAINMENT, words, lambda both, a, b: 1 - sum(both) / min(a, b)),
        (Measure.RAREST_WORD, words, lambda both, a, b: 1 - max(both, default=0) ** 0.5),
        (Measure.EXTRA_LEFT, words, lambda both, a, b: 1 - 1 / (1 + a - sum(both))),
    ],
)
def test_a_measure_of_tokens_follows_its_formula(measure, tokenise, formula):
    texts = random_texts("ab ", seed=0)
    sets = list(map(tokenise, texts))
    counts = pd.Series([token for tokens in sets for token in tokens]).value_counts()
    squares = ((np.log(41 / counts.clip(2)) / np.log(41 / 2)) ** 2).to_dict()

    def distance(a, b):
        norms = (sum(map(squares.get, tokens)) for tokens in (a, b))
        return formula([squares[token] for token in a & b], *norms)

    expected = [[distance(a, b) for b in sets] for a in sets]
    assert_allclose(all_pairs(texts, measure), expected, atol=1e-3)


@pytest.mark.parametrize("measure", Measure)
def test_an_empty_cell_has_no_view(measure):
    values = all_pairs(["1", None, "", "25", "300"], measure)
    assert np.isnan(values[1:3]).all()
    assert np.isfinite(values[0, 3])


def test_new_records_are_encoded_as_stored_ones_and_unseen_words_count_against_them():
    cells = cells_of(["red kettle", "blue kettle", "red lamp"])
    comparer, stored = Comparer.fit_and_encode((View(0, Measure.WORDS),), cells, SERIAL)
    new = comparer.encode(cells_of(["kettle red", "red kettle cover"]))
    values = comparer.compare(new, stored, np.array([0, 1]), np.array([0, 0]), SERIAL)
    assert_allclose(values[:, 0], [0, 1 - (2 / 3) ** 0.5], atol=1e-3)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (["31/01/1980", "02/03/1975"], pd.to_datetime(["1980-01-31", "1975-03-02"])),
        (["01/31/1980", "03/02/1975"], ["31 Jan 1980", "2 March 1975"]),
        ([19800131, 19750302], ["1980-01-31", "1975-03-02"]),
        (["$1,200.50", "$3.00"], [1200.5, 3]),
        (["1.200,50", "3,0"], ["1200.5", "3"]),
        (["02134", "00501"], [2134, 501]),
    ],
)
def test_the_notation_of_dates_and_numbers_does_not_count(left, right):
    cells = cells_of(left, right)
    [texts] = cells.texts
    assert texts[:2].to_pylist() == texts[2:].to_pylist()
    assert_allclose(cells.numbers[0][:2], cells.numbers[0][2:], equal_nan=False)


@pytest.mark.parametrize("numbers", [[4000123412341231, 4000123412341232], [5, -5], [1.5, 15]])
def test_different_numbers_keep_different_texts(numbers):
    [texts] = cells_of(numbers).texts
    assert len(texts.unique()) == 2


def test_a_column_whose_words_are_in_a_paired_one_joins_the_whole_record():
    left = records.originals(50)[["first", "last"]]
    right = pd.DataFrame({"name": left["first"] + " " + left["last"]})
    columns = ColumnPairer().pair(left, right, {"first": "name"})
    assert [column.label for column in columns] == ["first=name", "last"]


def test_a_mistyped_date_keeps_its_text():
    [texts] = cells_of(["1845-02-04", "1845-02-84", "1901-01-01", "1902-01-01"]).texts
    assert texts[:2].to_pylist() == ["18450204", "18450284"]


def test_dates_that_can_be_read_in_two_ways_are_named():
    with pytest.warns(TableWarning, match="'a' has dates that can be read in two ways.*date-order"):
        cells_of(["01/02/2024", "03/04/2024"])


def test_columns_are_paired_as_told_then_by_name_and_then_by_content():
    left = records.originals(200).assign(balance=np.arange(200) * 1e4 + 7000)
    right = pd.DataFrame(
        {
            "TOWN": left["town"],
            "dob": left["born"],
            "name": left["first"] + " " + left["last"],
            "line": "unknown",
            "remark": "paid",
        }
    )
    columns = ColumnPairer().pair(left, right, {"street": "line"})
    labels = [column.label for column in columns]
    assert {"town=TOWN", "born=dob", "street=line"} <= set(labels)
    assert set(labels) & {"first=name", "last=name"}
    assert set(labels) & {"first", "last"}
    assert len(labels) == 5
