import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, make_blobs

from farmetric.data.tables import as_table, infer_schema

N = 200
CODES = np.repeat([0, 1], N // 2)
NOISE = np.random.default_rng(0).normal(size=N)
SHUFFLED = np.random.default_rng(1).permutation(N)


def judge(values, name="column"):
    n = len(values)
    frame = pd.DataFrame({name: values, "noise": NOISE[:n]})
    return infer_schema(as_table(frame), CODES[:n])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.arange(N), "id"),
        (np.delete(np.arange(1.0, N), [7, 8, 90]), "id"),
        (SHUFFLED, "number"),
        (SHUFFLED[:100] + 5000, "number"),
        (np.arange(N) + 100_000 * CODES, "id"),
        ([str(i) for i in range(N)], "id"),
        ([f"P{i}" for i in range(N)], "id"),
        ([f"{i:04}" for i in range(N)], "id"),
        (np.arange(12), "number"),
        (np.arange(N) * 10**9, "number"),
        (np.arange(N) + 1_700_000_000, "number"),
        (np.linspace(0, 1, N), "number"),
        (pd.Series(NOISE * 1e20, dtype=object), "number"),
        (np.round(NOISE * 1e6), "number"),
        (np.round(NOISE * 100), "number"),
        ([f" {x} " for x in NOISE], "number"),
        (["1", "2", "?", "NA"] * 50, "number"),
        ([*map(str, NOISE[1:]), "broken"], "number"),
        ([1.0, np.nan] * 100, "number"),
        (["1", "2", "3", "4 or more"] * 50, "category"),
        (["007", "12"] * 100, "category"),
        (["NA", "None", "EU", "US"] * 50, "category"),
        (pd.Categorical([1, 2] * 100), "category"),
        (["strongly agree with it", "do not agree at all"] * 100, "category"),
        (["TRUE", "false", None, True] * 50, "boolean"),
        (["yes", "No"] * 100, "boolean"),
        (["2020-01-31", "2021-02-03T10:00:00+01:00"] * 100, "date"),
        ([f"the customer rang about order {i}" for i in range(N)], "text"),
        ([0.3, 0.1 + 0.2] * 100, "constant"),
        (["a"] * N, "constant"),
        ([np.nan] * N, "empty"),
        ([None, " "] * 100, "empty"),
    ],
)
def test_kinds(values, kind):
    result = judge(values)
    assert result.kinds[0] == kind
    assert str(result.notes[0]).startswith("left out") == (0 not in result.used)
    assert result.is_left_out(0) == (0 not in result.used)


@pytest.mark.parametrize(
    "name", ["ID", "customerID", "order_no", "Unnamed: 0", "id_patient", "Order Number"]
)
def test_a_name_marks_scattered_integers_as_ids_but_not_fractions(name):
    assert judge(np.round(NOISE * 1e6), name).kinds[0] == "id"
    assert judge(NOISE, name).kinds[0] == "number"


@pytest.mark.parametrize(
    "name", ["paid", "lipid", "price_index", "number of cells", "reynolds_number"]
)
def test_other_names_do_not(name):
    assert judge(np.round(NOISE * 1e6), name).kinds[0] == "number"


@pytest.mark.parametrize(
    "values",
    [
        np.where(np.arange(N) == 0, 1, CODES),
        np.where(CODES, NOISE, np.nan),
        CODES + NOISE / 1000,
        np.sort(NOISE),
        np.where(CODES, 4 + SHUFFLED % 2, 1 + SHUFFLED % 3),
        CODES * (20 + 30 * np.abs(NOISE)),
        np.where(CODES, [f"R{i % 60}" for i in range(N)], None),
        np.where(CODES & (SHUFFLED % 4 > 0), NOISE, np.nan),
    ],
    ids=[
        "mistyped",
        "filled in for one class",
        "jittered",
        "cut",
        "stars",
        "refund",
        "code for one class",
        "mostly filled in for one class",
    ],
)
def test_a_leak_is_reported_and_kept(values):
    result = judge(values)
    assert result.leaks == (0,)
    assert 0 in result.used


def test_a_leak_is_found_in_sparse_input_and_for_a_rare_class():
    codes = (np.arange(5000) < 50).astype(int)
    X = np.column_stack(
        [np.arange(5000) % 7 == 0, codes * (1 + np.arange(5000) % 2), np.arange(5000) == 99]
    )
    assert infer_schema(as_table(X), codes).leaks == (1,)
    assert infer_schema(as_table(sparse.csr_array(X)), codes).leaks == (1,)


def test_good_predictors_and_rare_categories_are_not_leaks():
    X, y = load_iris(return_X_y=True)
    assert infer_schema(as_table(X), y).leaks == ()
    assert infer_schema(as_table(X[:100]), y[:100]).leaks == ()
    X, y = make_blobs(300, centers=[[0, 0], [10, 8], [20, -30]], random_state=0)
    assert infer_schema(as_table(X), y).leaks == ()
    rare = judge([f"c{i // 2 if i < 60 else i}" for i in range(N)])
    assert (rare.kinds[0], rare.leaks) == ("category", ())


@pytest.mark.parametrize("values", [[1.0, np.inf], ["1", "-inf"]])
def test_infinity_names_its_column(values):
    with pytest.raises(ValueError, match="'speed' holds infinity"):
        judge(values, "speed")


def test_nothing_left_is_an_error():
    with pytest.raises(ValueError, match=r"No feature is left.*'id' \(id\), 'k' \(constant\)"):
        infer_schema(as_table(pd.DataFrame({"id": range(N), "k": 1})), CODES)


def test_dict_cells_get_the_error_that_scikit_learn_expects():
    with pytest.raises(TypeError, match=r"argument must be .* string.* number"):
        judge([{"a": 1}, 2.0])


def test_too_many_categories_are_refused(monkeypatch):
    monkeypatch.setattr("farmetric.data.tables.categories.MAX_CATEGORIES", 3)
    with pytest.raises(ValueError, match="'column' has at least 4 categories and the limit is 3"):
        judge(list("abcd") * 5)


@pytest.mark.parametrize("n_copies", [60, 1200])
def test_ids_are_found_though_whole_rows_repeat(n_copies):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"who": [f"p{i}" for i in range(300)], "line": range(300)})
    X = X.assign(size=rng.normal(size=300), town=[f"t{i}" for i in rng.integers(150, size=300)])
    X = X.iloc[np.r_[:300, np.arange(n_copies) % 300]]
    assert infer_schema(as_table(X), X["line"] % 2).kinds == ("id", "id", "number", "category")


def test_a_category_that_decides_the_other_columns_is_no_id():
    level = np.arange(600) % 150
    X = pd.DataFrame({"product_id": [f"p{i}" for i in level], "aisle": level % 7})
    assert infer_schema(as_table(X), level % 2).kinds == ("category", "number")


@pytest.mark.parametrize("order", [np.arange(N), SHUFFLED], ids=["sorted", "shuffled"])
@pytest.mark.parametrize(("name", "first"), [("temperature", 20), ("rank", 1), ("year", 1800)])
def test_distinct_whole_measurements_are_used_with_a_remark(name, first, order):
    result = judge(first + order, name)
    assert result.kinds[0] == "number"
    assert "if it is an id, set --kind or column_kinds" in str(result.notes[0])


def test_any_guess_can_be_overruled():
    X = pd.DataFrame({"id": range(N), "zip": SHUFFLED % 9, "who": [f"p{i}" for i in range(N)]})
    X = X.assign(code=["007", "12"] * 100, size=NOISE, day=20230101 + SHUFFLED % 28)
    guessed = infer_schema(as_table(X), CODES)
    assert guessed.kinds == ("id", "number", "id", "category", "number", "date")
    assert all("column_kinds" in str(guessed.notes[position]) for position in (0, 2, 5))
    wanted = ("number", "category", "category", "number", "id", "number")
    assert infer_schema(as_table(X), CODES, dict(zip(X, wanted, strict=True))).kinds == wanted
    assert infer_schema(as_table(X), CODES, {1: "category"}).kinds[1] == "category"


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        ({"sise": "number"}, "'sise', which is not a column"),
        ({"size": "float"}, "'float' is not a valid kind"),
        ({"town": "number"}, "No cell of column 'town' is a number"),
    ],
)
def test_bad_kinds_are_refused(kinds, message):
    X = pd.DataFrame({"size": NOISE, "town": ["Rome", "Oslo"] * 100})
    with pytest.raises(ValueError, match=message):
        infer_schema(as_table(X), CODES, kinds)


def test_a_code_for_one_of_three_classes_is_a_leak():
    codes = np.arange(N) % 3
    X = pd.DataFrame({"reason": np.where(codes == 2, "late", None), "size": NOISE})
    assert infer_schema(as_table(X), codes).leaks == (0,)


def test_a_numeric_target_in_another_unit_is_a_leak_but_a_good_predictor_is_not():
    price = np.exp(NOISE) * 1000
    X = np.column_stack(
        [(price * 1.2).round(), -np.log(price), NOISE + SHUFFLED / 1000, SHUFFLED % 2]
    )
    assert infer_schema(as_table(X), np.zeros(N), numbers=price).used.tolist() == [2, 3]
