"""The same rows in another form get the same answers, or a message that says what differs."""

import unicodedata
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import farmetric
from farmetric import FARMAdapter, FARMClassifier, FARMRegressor, TableWarning
from farmetric.data.tables import as_table, infer_schema
from farmetric.data.tables.vectors import read_vectors
from tests.embeddings import clusters, precision
from tests.estimators.samples import linear, quick

pytestmark = pytest.mark.filterwarnings("ignore:Consecutive rows", "ignore:Rows that equal")


def unwarned(call, *arguments):
    with warnings.catch_warnings(action="error"):
        return call(*arguments)


@pytest.fixture(scope="module")
def towns():
    X, y = linear(120)
    names = np.resize(["Zürich", "Genève", "La Chaux"], 120)
    X = X[["a", "b"]].assign(région=names).rename_axis("order")
    return quick(FARMRegressor).fit(X[:100], (y + 9 * (names == "Zürich"))[:100]), X[100:]


@pytest.mark.parametrize(
    "form", [lambda X: dd.from_pandas(X, 2), lambda X: pl.from_pandas(X).lazy()]
)
def test_lazy_frames_keep_their_names(towns, form):
    model, X = towns
    other = form(X.iloc[:, ::-1])
    for method in model.transform, model.novelty, model.predict:
        assert_allclose(np.asarray(method(other)), method(X), atol=1e-6)
    assert_array_equal(farmetric.similar(model, other)["id"], farmetric.similar(model, X)["id"])
    why = farmetric.explain(model, other)
    pd.testing.assert_frame_equal(
        why.values, farmetric.explain(model, X).values.set_axis(why.values.index)
    )
    assert why.summary["id"].iloc[0] == (100 if isinstance(other, dd.DataFrame) else 0)


def test_accents_and_spaces_are_one_however_they_are_spelled(towns):
    def respelled(text):
        return unicodedata.normalize("NFD", text).replace(" ", "\u00a0")

    model, X = towns
    other = X.assign(région=X["région"].map(respelled)).rename(columns=respelled)
    for rows in other, other.astype({respelled("région"): "category"}):
        assert_allclose(unwarned(model.predict, rows), model.predict(X))


def test_an_ordered_category_of_arrow_keeps_its_order():
    sizes = pd.Series(pd.Categorical(["low", "high", "mid"] * 4, ["low", "mid", "high"], True))
    table = as_table(pa.table({"size": sizes}).to_pandas(types_mapper=pd.ArrowDtype))
    assert table.column(0).array.equals(sizes.array)


@pytest.mark.parametrize("trained", ["frame", "text", "csv", "parquet"])
def test_times_without_an_offset_are_in_trainings_zone(tmp_path, trained):
    def given(times, form):
        frame = times.to_frame("t")
        path = tmp_path / form
        if form in ("frame", "text"):
            return frame if form == "frame" else frame.astype(str)
        getattr(frame, f"to_{form}")(path, index=False)
        return farmetric.read_table(path)

    hours = np.random.default_rng(0).choice(8000, 200, replace=False)
    times = pd.Series(pd.Timestamp("2024-01-01", tz="America/Denver") + pd.to_timedelta(hours, "h"))
    y = np.sin(times.dt.hour / 24 * 2 * np.pi).to_numpy()
    new = times[160:]
    farmetric.save(quick(FARMRegressor).fit(given(times[:160], trained), y[:160]), tmp_path / "m")
    model = farmetric.load(tmp_path / "m")
    expected = unwarned(model.predict, new.to_frame("t"))
    assert np.abs(expected - y[160:]).mean() < 0.25
    for form in "frame", "text", "csv", "parquet":
        assert_allclose(unwarned(model.predict, given(new.dt.tz_convert("UTC"), form)), expected)
        for count in 1, 40:
            with pytest.warns(TableWarning, match="without an offset.*America/Denver"):
                found = model.predict(given(new[:count].dt.tz_localize(None), form))
            # A frame without a zone is what `read_table` gave in training, which is in UTC.
            if trained in ("frame", "text") or form != "frame":
                assert_allclose(found, expected[:count], atol=1e-5)
    if trained in ("csv", "parquet"):
        assert_allclose(model.predict(given(new, trained).to_dict("records")), expected)


def test_times_with_an_offset_get_a_note_if_training_had_none():
    times = pd.Series(pd.date_range("2024-01-01", periods=60, freq="7h"), name="t")
    model = quick(FARMRegressor).fit(times.to_frame(), times.dt.hour)
    with pytest.warns(TableWarning, match="times in Asia/Tokyo, which were converted to UTC"):
        model.predict(times[:1].dt.tz_localize("Asia/Tokyo").to_frame())


@pytest.mark.parametrize(
    "written",
    [
        lambda row: str(list(row)),
        lambda row: str(tuple(row.astype(float))),
        lambda row: "{" + ",".join(map(str, row)) + "}",
        lambda row: f"tensor({row.tolist()}, device='cuda:0')",
        repr,
    ],
)
def test_vectors_as_programs_print_them(written):
    rows, y = clusters(20)
    table = as_table(pd.DataFrame({"e": list(map(written, rows))}))
    assert infer_schema(table, y).kinds == ("vector",)
    assert_allclose(read_vectors(table.column(0))[0], rows, atol=1e-6)


@pytest.mark.parametrize("written", [str, repr])
def test_vectors_that_numpy_cut_short_are_named(written):
    rows, y = clusters(20, width=4)
    X = pd.DataFrame({"e": [written(np.resize(row, 1536)) for row in rows], "n": rows[:, 0]})
    with pytest.warns(TableWarning, match=r"'e' is left out.*'\.\.\.'"):
        assert infer_schema(as_table(X), y).kinds == ("empty", "number")
    with pytest.raises(ValueError, match=r"cut short at '\.\.\.'"):
        FARMAdapter().fit(X[["e"]], y)


@pytest.mark.parametrize("seed", range(3))
def test_short_texts_are_text_if_their_words_tell_the_target(seed):
    rng = np.random.default_rng(seed)
    shops = rng.choice(["GROCER", "BAKERY", "FUELCO", "GARAGE", "CINEMA", "MUSIC"], 80)
    y = np.searchsorted(["D", "GB"], shops)
    names = [
        ["Ana", "Bo", "Cy", "Di", "Ed", "Flo"],
        [f"{a}{b}" for a in "KLMNPRST" for b in "aeiouybcdfgh"],
    ]
    X = pd.DataFrame({
        "payment": [f"POS {shop} {rng.integers(1000, 9999)}" for shop in shops],
        "person": [" ".join(map(rng.choice, names)) + f" {i}" for i in range(80)],
        "file": [f"{shop}_{i}.png" for i, shop in enumerate(shops)],
    })  # fmt: skip
    assert infer_schema(as_table(X), y).kinds == ("text", "id", "id")
    assert infer_schema(as_table(X), 0 * y, numbers=y + rng.random(80) / 9).kinds[:2] == (
        "text",
        "id",
    )


@pytest.mark.parametrize(("trained", "asked"), [(12, 1), (1, 12)])
def test_embeddings_of_another_length_are_scaled_to_trainings(trained, asked):
    rows, y = clusters()
    rows = (rows + 0.3) / np.linalg.norm(rows + 0.3, axis=1, keepdims=True)
    adapter = FARMAdapter(random_state=0).fit(trained * rows[:300], y[:300])
    column = quick(FARMClassifier).fit(pd.DataFrame({"e": list(trained * rows[:300])}), y[:300])
    for ask in adapter.transform, lambda X: column.predict_proba(pd.DataFrame({"e": list(X)})):
        with pytest.warns(
            TableWarning, match=rf"norm {asked}\.0+, against a typical {trained}\.0+"
        ):
            found = ask(asked * rows[300:])
        assert_allclose(found, unwarned(ask, trained * rows[300:]), atol=1e-4)


@pytest.mark.parametrize("count", [1, 12])
def test_training_vectors_that_are_a_code_for_missing_do_no_harm(count):
    (rows, y) = clusters(300)
    (new, truth) = clusters(200, seed=1)
    spoiled = np.where(np.arange(300)[:, None] < count, np.float32(-999), rows)
    with pytest.warns(TableWarning, match="vectors of norm 4,894"):
        adapter = FARMAdapter(random_state=0).fit(spoiled, y)
    clean = FARMAdapter(random_state=0).fit(rows, y)
    assert precision(adapter.transform(new), truth) > precision(clean.transform(new), truth) - 0.05
    for form in lambda X: pd.DataFrame({"e": list(X)}), lambda X: X:
        ours, clean = (quick(FARMClassifier).fit(form(X), y) for X in (spoiled, rows))
        assert ours.score(form(new), truth) > clean.score(form(new), truth) - 0.05
