"""Test `FARM` on arrays and frames that break metric learners."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist

from farmetric import FARM
from tests import reference

pytestmark = pytest.mark.filterwarnings("error")

X, Y = reference.planted()
NEW_X, NEW_Y = reference.planted(seed=1)


def fit(rows=X, y=Y, **options):
    return FARM(random_state=0, **options).fit(rows, y)


def predicted(model, rows=X, y=Y, new=NEW_X):
    return reference.nearest_labels(model.transform(rows), y, model.transform(new))


def strongest(model, count=2):
    return set(np.argsort(model.feature_importances_)[-count:])


@pytest.fixture(scope="module")
def plain():
    return fit()


@pytest.mark.parametrize("size", [1, 2, 3])
@pytest.mark.parametrize("n_targets", ["auto", 3])
def test_a_tiny_class_fits_and_is_kept_apart(size, n_targets):
    rows = X.copy()
    y = Y.copy()
    rows[:size, [1, 4]] = (2, -5)
    y[:size] = 3
    model = fit(rows, y, n_targets=n_targets)
    assert strongest(model) == {1, 4}
    assert predicted(model, rows, y, rows[:1] + 0.1) == [3]


@pytest.mark.parametrize("y", [[0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 2], [0, 0, 0, 0, 1]])
def test_the_smallest_tables_fit(y):
    rows = np.column_stack([np.array(y) * 5, np.arange(len(y)) % 2])
    assert strongest(fit(rows, y), 1) == {0}


def test_more_neighbours_than_rows_are_all_the_rows():
    asked = fit(X[:30], Y[:30], n_targets=10**9, n_impostors=10**9)
    assert_allclose(asked.weights_, fit(X[:30], Y[:30], n_targets=30, n_impostors=30).weights_)


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        (X, np.zeros(300), "only one class"),
        (X[:1], Y[:1], "one row"),
        (X[:0], Y[:0], "0 sample"),
        (X, Y[:-1], "300 rows but y has 299"),
        (X, X[:, 0], "does not look like classes"),
        (X, np.arange(300), "does not look like classes"),
        (X, [f"row {max(i, 9)}" for i in range(300)], "does not look like classes"),
        (X, np.where(np.arange(300) == 7, np.nan, Y), "missing label, first in row 7"),
        (X, pd.Series(["a", "b", None] * 100), "missing label, first in row 2"),
        (X, ["a", "b", np.nan] * 100, "missing label, first in row 2"),
        (np.ones((300, 3)), Y, "Every column is constant"),
    ],
)
def test_data_with_nothing_to_learn_is_refused(rows, y, message):
    with pytest.raises(ValueError, match=message):
        fit(rows, y)


@pytest.mark.parametrize(
    "spell",
    [
        lambda y: np.where(y, "yes", "no"),
        lambda y: np.where(y, "yes", "no").tolist(),
        lambda y: y,
        lambda y: 2 * y - 1,
        lambda y: y.astype(float),
        lambda y: pd.Categorical(np.where(y, "b", "a"), categories=["unused", "b", "a"]),
        lambda y: pd.Series(y, dtype="boolean", index=np.arange(300)[::-1]),
    ],
)
def test_labels_of_any_type_give_the_same_model(spell):
    assert_array_equal(fit(y=spell(Y == 1)).components_, fit(y=(Y == 1).astype(int)).components_)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_five_copies_of_every_row_give_about_the_same_metric(plain, container):
    rows = np.repeat(X, 5, axis=0)
    model = fit(container(rows), np.repeat(Y, 5))
    assert_allclose(model.feature_importances_, plain.feature_importances_, atol=0.05)


def test_identical_rows_with_different_labels_fit():
    model = fit(np.vstack([X, X[:60]]), np.concatenate([Y, (Y[:60] + 1) % 3]))
    assert np.isfinite(model.history_).all()
    assert strongest(model) == {1, 4}


@pytest.mark.filterwarnings("ignore:.*drives every weight to zero")
@pytest.mark.parametrize("rows", [X, np.arange(300)[:, None] % [2, 3]])
def test_every_row_under_both_labels_gives_finite_values(rows):
    model = fit(np.vstack([rows, rows]), np.repeat([0, 1], 300))
    assert np.isfinite(model.history_).all()
    assert 0 < model.transform(rows).std() < np.inf


@pytest.mark.parametrize("solver", ["factored", "paper"])
@pytest.mark.parametrize(("gap", "noise"), [(50, 1), (1e6, 1), (1, 0)])
def test_classes_far_apart_stay_apart(solver, gap, noise):
    rows, new = (
        noise * part + gap * np.outer(y, np.eye(8)[2]) for part, y in [(X, Y), (NEW_X, NEW_Y)]
    )
    assert_array_equal(predicted(fit(rows, solver=solver), rows, Y, new), NEW_Y)


@pytest.mark.parametrize("solver", ["factored", "paper"])
def test_constant_duplicated_and_collinear_columns(solver):
    def widened(rows):
        return np.column_stack([rows, np.full(300, 0.1), rows[:, 1], rows[:, 1] - 2 * rows[:, 4]])

    model = fit(widened(X), solver=solver)
    assert model.weights_[8] == 0
    assert strongest(model) <= {1, 4, 9, 10}
    assert np.mean(predicted(model, widened(X), Y, widened(NEW_X)) == NEW_Y) > 0.85


@pytest.mark.parametrize("column", [1, 2, slice(None)], ids=["useful", "noise", "all"])
@pytest.mark.parametrize(
    ("factor", "offset"), [(1e9, 0), (1e-9, 0), (1, 1.7e9), (1e200, 0), (1e-200, 0)]
)
def test_units_and_offsets_change_nothing(plain, column, factor, offset):
    rows = X.copy()
    new = NEW_X.copy()
    for part in (rows, new):
        part[:, column] = part[:, column] * factor + offset
    model = fit(rows)
    assert_array_equal(model.get_support(), plain.get_support())
    assert np.mean(predicted(model, rows, Y, new) == predicted(plain)) > 0.99
    assert_allclose(model.transform(rows).mean(axis=0), 0, atol=1e-4)


def test_a_wild_cell_does_not_cost_its_column():
    rows = X.copy()
    rows[0, 1] = 1e12
    assert strongest(fit(rows)) == {1, 4}


def read_only_map(rows, path):
    np.save(path, rows)
    return np.load(path, mmap_mode="r")


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows, _: (rows * 15 + 100).astype(np.uint8),
        lambda rows, _: (rows * 15).astype(np.int8),
        lambda rows, _: (rows * 1e15).astype(np.int64),
        lambda rows, _: rows > 1,
        lambda rows, _: rows.astype(np.float16),
        lambda rows, _: rows.astype(np.float32),
        lambda rows, _: rows.astype(">f8"),
        lambda rows, _: rows.astype(object),
        lambda rows, _: np.asfortranarray(rows),
        lambda rows, _: np.repeat(rows, 2, axis=1)[:, ::2],
        lambda rows, _: pd.DataFrame(rows).astype({0: "Float64", 1: "float64[pyarrow]"}),
        read_only_map,
    ],
)
def test_any_type_and_layout_gives_the_result_of_float64(convert, tmp_path):
    rows = convert(X, tmp_path / "rows.npy")
    same = np.array(rows, np.float64, order="C")
    model = fit(rows)
    expected = fit(same.copy())
    assert_array_equal(model.components_, expected.components_)
    assert_allclose(model.transform(rows), expected.transform(same), atol=1e-5)
    assert_array_equal(np.array(rows, np.float64), same)


def test_far_more_columns_than_rows_need_no_square_array(plain, peak_bytes):
    rows, y = reference.planted(171, 5748)
    rows[:, 100:130] += 3 * np.eye(3)[y].repeat(10, axis=1)
    model = FARM(random_state=0)
    assert peak_bytes(lambda: model.fit_transform(rows, y)) < 5748**2 * 4 / 2
    assert strongest(model, 5) <= {1, 4, *range(100, 130)}


def test_a_class_of_one_in_a_hundred_is_learned():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4000, 20))
    y = np.arange(4000) % 200 < 2
    rows[y, 3] += 5
    model = fit(rows[::2], y[::2])
    rare = rows[1::2][y[1::2]]
    assert 3 in strongest(model, 3)
    recall = predicted(model, rows[::2], y[::2], rare).mean()
    assert recall > reference.nearest_labels(rows[::2], y[::2], rare).mean() > 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"weight_alpha": 100},
        {"weight_alpha": 1e30},
        {"weight_alpha": 100, "solver": "paper"},
        {"weight_alpha": 100, "remine": False},
        {"weight_alpha": 100, "metric_penalty": "l1"},
        {"weight_alpha": 100, "n_components": 2},
        {"metric_alpha": 1e15},
    ],
    ids=str,
)
def test_a_penalty_that_takes_every_weight_warns_and_leaves_the_best_column(options):
    with pytest.warns(UserWarning, match=next(iter(options))):
        model = fit(**options)
    assert model.get_support(indices=True).tolist() in ([1], [4])
    assert 0.01 < model.transform(X).std() < 100


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "inf"), (-np.inf, "inf")])
@pytest.mark.parametrize(
    ("container", "name"),
    [
        (np.asarray, "5"),
        (sparse.csr_array, "5"),
        (lambda rows: pd.DataFrame(rows, columns=list("abcdefgh")), "'f'"),
    ],
)
def test_a_column_that_is_not_finite_is_named(container, name, value, word):
    rows = X.copy()
    rows[200, 5] = value
    model = fit(container(X))
    for call in (model.transform, fit, lambda bad: FARM().fit_triplets(bad, [[0, 1, 2]])):
        with pytest.raises(ValueError, match=f"Column {name} contains {word}"):
            call(container(rows))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.DataFrame({"a": X[:, 0], "b": "text"}), "Column 'b' .* not numbers.*FARMClassifier"),
        (pd.DataFrame({"a": X[:, 0], "b": pd.Categorical(["u", "v"] * 150)}), "Column 'b'"),
        (pd.DataFrame({"a": X[:, 0], "b": pd.date_range("2020", periods=300)}), "Column 'b'"),
        (pd.DataFrame({"e": list(X)}), r"np\.stack\(X\['e'\]\)"),
        (X.astype(int).astype("datetime64[s]"), "datetime64.* not numbers"),
        (np.ma.masked_equal(X, X[9, 2]), "Column 2 contains NaN"),
        (np.where(X[9, 2] == X, None, X).tolist(), "Column 2 contains NaN"),
    ],
)
def test_cells_that_are_no_numbers_are_refused(rows, message):
    with pytest.raises(ValueError, match=message):
        fit(rows)


def test_columns_in_another_order_are_refused():
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    with pytest.raises(ValueError, match="same order"):
        fit(frame).transform(frame.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("triplets", "message"),
    [
        ([[0, 1, 2], [3, 300, 4], [301, 0, 1]], r"Triplet 1 is \[3, 300, 4\].* 0 to 299"),
        ([[0, 1, 2], [3, 4, -1]], r"Triplet 1 is \[3, 4, -1\]"),
        ([[0, 1, 2], [3, 4, 5.5]], "Triplet 1 .* integers"),
        ([[0.0, 1, 2]], "Triplet 0 .* integers"),
        ([[0, 1, 2], [3, 4, None]], "Triplet 1 .* integers"),
        ([[0, 1, 2], [3, 4]], "Triplet 1 .* three"),
        ([[0, 1], [3, 4]], "Triplet 0 .* shape"),
        (X[[[0, 1, 2]]], "shape"),
        ([], "shape"),
    ],
)
def test_the_first_bad_triplet_is_named(triplets, message):
    with pytest.raises(ValueError, match=message):
        FARM().fit_triplets(X, triplets)


@pytest.mark.parametrize(
    "container", [np.ndarray.tolist, np.uint8, np.asfortranarray, pd.DataFrame]
)
def test_triplets_teach_a_metric_that_holds_for_new_ones(container):
    rows, triplets = reference.comparisons(n_triplets=600)
    model = FARM(random_state=0).fit_triplets(rows, container(triplets[:400]))
    near, far = (model.pair_distance(rows[triplets[400:, [0, side]]]) for side in (1, 2))
    assert np.mean(near < far) > 0.8
    assert strongest(model, 3) == {0, 1, 2}


def test_the_order_of_the_rows_hardly_matters(plain):
    order = np.argsort(Y, kind="stable")[::-1]
    distances = (pdist(model.transform(X[:50])) for model in (plain, fit(X[order], Y[order])))
    assert np.corrcoef(*distances)[0, 1] > 0.99
