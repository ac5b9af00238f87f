"""Test `FARMLinker` as its users call it."""

import pickle
import stat
from dataclasses import replace

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import farmetric
from farmetric import FARMLinker
from tests import records
from tests.records import f1_of_entities, f1_of_matches

LEFT, RIGHT = records.two_tables()
TABLE, ENTITIES = records.one_table()


def link(*tables, pairs=None, **parameters):
    return FARMLinker(n_jobs=1, **parameters).fit(*tables, pairs=pairs)


def pairs_of(matches):
    return set(zip(matches["left"], matches["right"], strict=True))


@pytest.fixture(scope="module")
def linker():
    return link(LEFT, RIGHT)


@pytest.fixture(scope="module")
def deduplicator():
    return link(TABLE)


def test_two_tables_are_linked_without_labels(linker):
    matches = linker.matches_
    assert f1_of_matches(matches) > 0.98
    assert list(matches)[:5] == ["left", "right", "probability", "first_left", "first_right"]
    assert matches["last_left"].tolist() == LEFT["last"][matches["left"]].tolist()
    assert matches["born_right"].dropna().isin(RIGHT["born"]).all()
    assert linker.scores_ is None
    assert not hasattr(linker, "entities_")


def test_duplicates_are_found_without_labels(deduplicator):
    entities = deduplicator.entities_
    assert f1_of_entities(entities["entity"], ENTITIES) > 0.97
    assert list(entities) == ["row", "entity", "probability", *TABLE]
    assert_frame_equal(entities[list(TABLE)], TABLE, check_dtype=False)
    assert entities["probability"].between(0, 1).all()
    assert entities["probability"].median() > 0.9


def test_records_of_different_entities_are_not_matched():
    people = records.originals(600)
    assert len(link(people[:300], people[300:]).matches_) <= 1
    assert link(people).entities_["entity"].nunique() >= 599


def payments(n_rows):
    rng = np.random.default_rng(0)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(365, size=n_rows), "D")
    return pd.DataFrame({"date": dates, "amount": rng.lognormal(4, 1, n_rows).round(2)})


def test_sharing_one_of_two_columns_or_only_constant_ones_is_no_match():
    assert link(payments(450)).entities_["entity"].nunique() >= 446
    names = ["Ann Lee", "Bob Ray", "Cy Twombly", "Ann Lee"]
    table = pd.DataFrame({"name": names, "plan": "gold", "year": 2024})
    assert link(table).entities_["entity"].tolist() == [1, 2, 3, 1]


@pytest.mark.parametrize("columns", [["street"], ["first", "born"], list(LEFT)])
def test_the_only_equal_records_of_long_tables_are_found(columns):
    people = records.originals(1000)[columns].drop_duplicates()
    entities = link(pd.concat([people, people[:1], people[:1]], ignore_index=True)).entities_
    assert entities["entity"][-2:].tolist() == [1, 1]
    assert (400, 400) in pairs_of(link(people.loc[:400], people.loc[400:]).matches_)


def test_the_order_of_the_columns_does_not_count(deduplicator):
    reordered = link(TABLE.iloc[:, ::-1]).entities_
    assert_frame_equal(reordered, deduplicator.entities_, check_like=True, atol=0.01)


def swap_names(frame):
    return frame.assign(first=frame["last"], last=frame["first"])


def one_column(frame):
    return pd.DataFrame({"text": frame.fillna("").agg(" ".join, axis=1)})


def shout_with_accents(frame):
    return frame.map(lambda cell: cell.upper().replace("E", "É"), na_action="ignore")


def day_first(frame):
    dates = pd.to_datetime(frame["born"], format="%Y-%m-%d", errors="coerce")
    return frame.assign(born=dates.dt.strftime("%d/%m/%Y"))


def renamed(frame):
    return frame.set_axis(list("abcde"), axis=1)


@pytest.mark.parametrize("change", [swap_names, one_column, shout_with_accents, day_first, renamed])
def test_the_right_table_may_be_written_differently(change):
    assert f1_of_matches(link(LEFT, change(RIGHT)).matches_) > 0.97


@pytest.mark.parametrize("first_letter", ["а", "一", "ا"])
def test_other_scripts_are_linked(first_letter):
    letters = {ord("a") + offset: ord(first_letter) + offset for offset in range(26)}
    left, right = (
        frame[["first", "last", "town"]].map(
            lambda cell: cell.lower().translate(letters), na_action="ignore"
        )
        for frame in (LEFT, RIGHT)
    )
    assert f1_of_matches(link(left, right).matches_) > 0.9


def test_empty_cells_are_no_evidence():
    extra = pd.DataFrame({"town": [LEFT["town"][0]] * 2 + [None] * 2})
    entities = link(pd.concat([TABLE, extra], ignore_index=True)).entities_["entity"]
    assert entities.value_counts()[entities[-4:]].tolist() == [1, 1, 1, 1]


def test_a_shared_rare_name_counts_for_more_than_a_common_one():
    table = records.originals(300)
    table.loc[:60, "last"] = "Commoner"
    table.loc[[100, 101], "last"] = "Quixwyth"
    table.loc[[0, 1, 100, 101], ["first", "born", "town", "street"]] = None
    table.loc[[0, 100], "first"] = "Abe"
    table.loc[[1, 101], "first"] = "Zoe"
    fitted = link(table)
    assert fitted.explain(100, 101).attrs["distance"] < fitted.explain(0, 1).attrs["distance"] - 0.1


@pytest.mark.parametrize("rate", [0, 0.1])
def test_an_entity_may_have_more_records_than_a_record_has_candidates(rate):
    people = records.originals(900)
    entities = np.r_[np.zeros(100, int), np.arange(1, 900)]
    table = records.corrupted(people.iloc[entities], rate=rate).reset_index(drop=True)
    assert f1_of_entities(link(table).entities_["entity"], entities) > 0.95


def test_exact_duplicates_and_a_few_chance_likenesses_teach_nothing_false():
    entities = np.r_[np.arange(900), np.arange(300)]
    table = records.originals(900).iloc[entities].reset_index(drop=True)
    assert f1_of_entities(link(table).entities_["entity"], entities) > 0.97


def test_a_record_may_have_several_matches_unless_one_to_one_is_asked_for():
    right = TABLE.set_axis(np.arange(len(TABLE)))
    left = records.originals(120)
    matches = link(left, right).matches_
    assert (matches["left"] == ENTITIES[matches["right"]]).sum() > 0.97 * len(TABLE)
    single = link(left, right, one_to_one=True).matches_
    assert single["left"].is_unique
    assert len(single) == 120


def test_a_higher_threshold_keeps_a_subset(linker):
    matches = linker.matches_
    threshold = matches["probability"].quantile(0.1)
    expected = matches[matches["probability"] >= threshold]
    assert pairs_of(link(LEFT, RIGHT, threshold=threshold).matches_) == pairs_of(expected)


def test_labels_prevail_even_for_a_pair_that_is_no_candidate():
    pairs = pd.DataFrame({"a": [0, 60], "b": [249, 60], "match": [1, 0]})
    fitted = link(LEFT, RIGHT, pairs=pairs)
    matches = fitted.matches_.set_index(["left", "right"])
    assert matches["probability"][0, 249] == 1
    assert (60, 60) not in matches.index
    assert f1_of_matches(fitted.matches_) > 0.95
    assert (0, 249) not in pairs_of(fitted.review(1000))


def test_a_label_that_is_written_as_missing_is_skipped():
    pairs = [(60, 60, "yes"), (61, 61, "NA"), (62, 62, " "), (63, 63, None)]
    assert link(LEFT, RIGHT, pairs=pairs).scores_["n_matches"] == 1


def test_held_out_recall_counts_the_matches_that_were_no_candidates():
    pairs = [(i, i) for i in range(50, 80)] + [(i, 200 + i) for i in range(10)]
    scores = link(LEFT, RIGHT, pairs=pairs).scores_
    assert scores["n_matches"] == 40
    assert scores["n_not_candidates"] >= 8
    assert scores["recall"] == pytest.approx(0.75, abs=0.03)


def with_relatives(frame):
    """Add to the right table, for entities that it lacks, someone else of the same household."""
    relatives = LEFT[:50].assign(first=records.originals(50, seed=5)["first"])
    return pd.concat([frame, relatives.set_axis(np.arange(1000, 1050))])


def test_reviewed_labels_teach_what_no_prior_knows():
    right = with_relatives(RIGHT)
    before = link(LEFT, right)
    review = before.review(120)
    assert review["match"].isna().all()
    assert list(review)[:3] == ["left", "right", "match"]
    assert review["left"][:50].is_unique
    review.loc[:99, "match"] = (review["left"] == review["right"]).astype(int)
    after = link(LEFT, right, pairs=review)
    assert f1_of_matches(before.matches_) < 0.9
    assert f1_of_matches(after.matches_) > 0.95


@pytest.mark.parametrize("n_entities", [5, 200])
def test_matches_alone_are_enough(n_entities):
    table, entities = records.one_table(400, rate=0.35)
    rows = np.flatnonzero(entities < n_entities)
    pairs = np.column_stack([pd.Series(rows).groupby(entities[rows]).transform("first"), rows])
    others = entities >= n_entities
    before, after = (
        f1_of_entities(link(table, pairs=given).entities_["entity"][others], entities[others])
        for given in (None, pairs)
    )
    assert after > before + 0.02


@pytest.mark.parametrize(
    ("tables", "pairs", "message"),
    [
        ((LEFT, RIGHT), [(60, 60), (777, 61)], "no record '777' in the left table"),
        ((LEFT, RIGHT), [(60, 3)], "no record '3' in the right table"),
        ((LEFT, RIGHT), [(60, 61, 1), (60, 61, 0)], "'60' and '61' are labelled both"),
        ((TABLE,), [(1, 2, 1), (2, 1, 0)], "'2' and '1' are labelled both"),
        ((TABLE,), [(1, 2, 1), (2, 3, 1), (1, 3, 0)], "'1' and '3' .* matches connect them"),
        ((TABLE,), [(1, 2, "maybe")], "holds 'maybe'"),
        ((TABLE,), [(1, 2, 0.7)], "Write 1 for a match"),
        ((TABLE,), [(1, 2, 3, 4)], "Give two columns of ids"),
    ],
)
def test_bad_labels_are_refused_by_name(tables, pairs, message):
    with pytest.raises(ValueError, match=message):
        link(*tables, pairs=pairs)


@pytest.mark.parametrize(
    ("tables", "parameters", "message"),
    [
        ((LEFT[:1],), {}, "one record"),
        ((LEFT[:0], RIGHT), {}, "no records in the left table"),
        ((LEFT,), {"id": "town"}, "column 'town' .* repeats"),
        ((LEFT, RIGHT), {"id": "absent"}, "In the left table: There is no column 'absent'"),
        ((pd.concat([LEFT, LEFT]),), {}, "index of the table .* repeats"),
        ((LEFT,), {"drop": list(LEFT)}, "0 columns to compare"),
        ((LEFT,), {"one_to_one": True}, "for linking two tables"),
        ((LEFT,), {"threshold": 0}, "threshold must be"),
        ((LEFT[["first"]], RIGHT[["born"]]), {}, "no column in common"),
        ((pd.DataFrame({"a": [None, None]}),), {}, "Every compared cell is empty"),
        ((pd.DataFrame(np.ones((3, 201))),), {}, "201 columns"),
        ((LEFT, RIGHT), {"one_to_one": True, "pairs": [(60, 60), (60, 61)]}, "several matches"),
    ],
)
def test_bad_input_is_refused(tables, parameters, message):
    with pytest.raises(ValueError, match=message):
        link(*tables, **parameters)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("left", "right", "n_matches"),
    [(["kettle"], ["Kettle"], 1), (["abc"], ["xyz"], 0), (["abc", None], [None], 0)],
)
def test_the_smallest_tables_are_linked(left, right, n_matches):
    fitted = link(pd.DataFrame({"a": left}), pd.DataFrame({"a": right}))
    assert len(fitted.matches_) == n_matches
    assert len(fitted.review()) <= 1
    assert len(fitted.match(pd.DataFrame({"a": left}))) == n_matches


def test_ids_are_found_and_never_compared_but_a_shared_key_is():
    left = LEFT.assign(tax_id=LEFT.index + 5000, id=LEFT.index.map("L{}".format))
    right = RIGHT.assign(tax_id=RIGHT.index + 5000, id=RIGHT.index.map("R{}".format))
    fitted = link(pl.from_pandas(left), right)
    assert set(fitted.columns_["column"]) == {*LEFT, "tax_id"}
    assert ("L60", "R60") in pairs_of(fitted.matches_)


def test_nested_columns_are_shown_but_not_compared():
    fitted = link(TABLE.assign(vector=[[1.0, 2.0]] * len(TABLE), row="A"))
    assert set(fitted.columns_["column"]) == {*TABLE, "row"}
    assert list(fitted.entities_)[-2:] == ["vector", "row (column)"]


def test_an_id_with_a_gap_is_never_compared():
    table = TABLE.assign(id=[None, *range(1, len(TABLE))])
    with pytest.raises(ValueError, match=r"column 'id' .* some cells are empty"):
        link(table)
    assert set(link(table, drop="id").columns_["column"]) == set(TABLE)


def test_precision_from_matches_alone_counts_a_wrong_pair_once():
    left = LEFT.loc[[*range(50, 90), 50]].set_axis([*range(50, 90), 999])
    right = LEFT.loc[[*range(50, 90), 50]].set_axis([*range(50, 90), 999])
    pairs = [(i, i, 1) for i in left.index] + [(60, 61, 0)]
    scores = link(left, right, pairs=pairs).scores_
    assert (scores["n_predicted"], scores["n_correct"]) == (43, 41)


def test_a_column_of_noise_has_no_importance():
    left, right = (
        frame.assign(noise=records.originals(200, seed)["last"].to_numpy())
        for seed, frame in [(7, LEFT), (8, RIGHT)]
    )
    importances = link(left, right).columns_.set_index("column")["importance"]
    assert importances["noise"] < 0.02 < importances["last"]
    assert importances.sum() == pytest.approx(1)


def test_any_pair_is_explained_by_column():
    right = RIGHT.copy()
    right.loc[60] = LEFT.loc[60]
    right.loc[60, ["street", "town"]] = "999 Quux Way", None
    left = LEFT.copy()
    left.loc[60, "town"] = None
    fitted = link(left, right)
    explanation = fitted.explain(60, 60)
    effects = explanation.set_index("column")["effect"]
    assert effects["street"] < effects["town"] == 0 < effects["last"]
    assert explanation.attrs["match"]
    right.loc[60] = LEFT.loc[60]
    right.loc[60, "last"] += "x"
    effects = link(left, right).explain(60, 60).set_index("column")["effect"]
    assert effects["town"] == 0
    assert (effects.drop("town") > 0.01).all()
    assert explanation["right"].tolist()[-1] == "999 Quux Way"
    assert not fitted.explain(0, 249).attrs["match"]
    assert fitted.explain(0, 249).attrs["distance"] > explanation.attrs["distance"]


def test_new_records_are_matched_each_by_itself():
    fitted = link(LEFT[::2], RIGHT)
    new = LEFT[1::2]
    matches = fitted.match(new)
    assert f1_of_matches(matches, n_shared=75) > 0.95
    assert_frame_equal(fitted.match(new[-1:]), matches[-1:].reset_index(drop=True), atol=1e-5)
    assert fitted.match(new[:0]).columns.equals(matches.columns)
    with pytest.raises(ValueError, match="lack 'born'"):
        fitted.match(new.drop(columns="born"))


def test_a_new_record_gets_the_entity_of_its_duplicates(deduplicator):
    matches = deduplicator.match(records.originals(120))
    assert (matches["left"] == ENTITIES[matches["right"]]).mean() > 0.98
    assert matches["left"].nunique() > 115
    assert matches["entity"].tolist() == deduplicator.entities_["entity"][matches["right"]].tolist()
    assert len(deduplicator.match(records.originals(200, seed=9))) <= 1


def test_a_dask_frame_is_matched_lazily(linker):
    computed = []
    frame = dd.from_pandas(LEFT, npartitions=3)
    frame = frame.map_partitions(lambda part: computed.append(1) or part, meta=frame._meta)
    with pytest.raises(ValueError, match="no column of ids"):
        linker.match(frame.clear_divisions())
    lazy = linker.match(frame)
    assert not computed
    actual = lazy.compute(scheduler="sync").reset_index(drop=True)
    assert_frame_equal(actual, linker.match(LEFT), check_dtype=False, atol=1e-5)


@pytest.mark.parametrize("tables", [(LEFT, RIGHT), (TABLE,)], ids=["two", "one"])
def test_a_saved_linker_is_private_gives_the_same_and_lacks_dropped_columns(tables, tmp_path):
    tables = [table.assign(secret="hunter2") for table in tables]
    fitted = link(*tables, drop="secret", pairs=[(60, 60), (61, 61), (62, 63)])
    farmetric.save(fitted, path := tmp_path / "linker.farm")
    loaded = farmetric.load(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "secret_left" in fitted.matches_
    assert b"hunter2" not in pickle.dumps(loaded)
    assert pairs_of(loaded.matches_) == pairs_of(fitted.matches_)
    assert loaded.scores_ == fitted.scores_
    assert_frame_equal(loaded.columns_, fitted.columns_)
    assert loaded.match(LEFT)["probability"].equals(fitted.match(LEFT)["probability"])
    assert loaded.explain(60, 61).attrs == fitted.explain(60, 61).attrs


def test_a_damaged_linker_is_refused(linker, tmp_path):
    record = linker._record
    damaged = clone(linker)
    decisions = replace(record.decisions, second=record.decisions.second + 1000)
    damaged._record = replace(record, decisions=decisions)
    farmetric.save(damaged, path := tmp_path / "linker.farm")
    with pytest.raises(ValueError, match=r"damaged.*the matches"):
        farmetric.load(path)


def test_the_number_of_threads_changes_nothing():
    table, entities = records.one_table(400)
    pairs = [(row, np.argmax(entities == entities[row])) for row in range(500)]
    one, two = (FARMLinker(n_jobs=n).fit(table, pairs=pairs).entities_ for n in (1, 2))
    assert_frame_equal(one, two, check_exact=True)


def test_an_unfitted_linker_says_so_and_other_functions_refuse_a_linker(linker):
    with pytest.raises(NotFittedError):
        FARMLinker().review()
    with pytest.raises(TypeError, match="FARMLinker"):
        farmetric.explain(linker, LEFT)
