import copy
import zipfile
from pathlib import Path

import numpy as np
import pytest

import farmetric
from tests.loans import N_TRAIN, answers, full, new_rows, table

STORING = (
    "classifier",
    "sparse_classifier",
    "text_classifier",
    "regressor",
    "forecaster",
    "adapter",
    "metric",
)
SAMPLES = sorted(x for x in Path(__file__).parents[1].glob("storage/*/*.farm") if x.stem in STORING)


def content(model, path):
    farmetric.save(model, path)
    with zipfile.ZipFile(path) as zipped:
        return b"".join(map(zipped.read, zipped.namelist()))


@pytest.mark.parametrize("task", ["number", "two"])
def test_a_removed_row_leaves_no_trace_in_the_file(task, tmp_path):
    model, path, X = copy.copy(full(task)), tmp_path / "m.farm", table()[0]
    point = model.transform(X[3:4]).tobytes()
    traces = [b"L-7003", b"Lonelyville", np.float64(987_654.32).tobytes(), point]
    before = content(model, path)
    assert [each in before for each in traces] == [True] * 4
    assert model.remove_rows(["L-7003", "L-7100"]) is model
    after = content(model, path)
    assert [each in after for each in (*traces, b"987654")] == [False] * 5
    loaded = farmetric.load(path)
    assert list(loaded.row_ids_) == list(X["loan_id"][:N_TRAIN].drop([3, 100]))
    assert farmetric.similar(loaded, X[101:102])["id"].iloc[0] == "L-7101"


def test_without_a_refit_only_the_removed_rows_neighbours_change():
    model = copy.copy(full("number")).remove_rows(["L-7100"], relearn=False)
    far = new_rows()[~(full("number").kneighbors(new_rows())[1] == 100).any(axis=1)]
    assert np.allclose(answers(model, far), answers(full("number"), far), 1e-4)
    own = table()[0][100:101]
    assert not np.allclose(answers(model, own), answers(full("number"), own), 1e-4, 0)


def test_a_refused_removal_changes_nothing():
    model, ids = copy.copy(full("two")), full("two").row_ids_
    for wanted, message in [
        (["L-7001", "L-1"], "No stored row has the id 'L-1'"),
        ([], "No id"),
        (ids[table()[1]["two"][:N_TRAIN] == "bad"], "no row of the class 'bad'"),
        (ids, "fewer than two"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.remove_rows(wanted, relearn=False)
    assert model._record is full("two")._record


@pytest.mark.parametrize(
    "path",
    SAMPLES,
    ids=lambda x: f"{x.parent.name}/{x.stem}",
)
@pytest.mark.parametrize("relearn", [True, False])
@pytest.mark.slow
def test_every_model_can_lose_rows_and_keeps_the_others_ids(path, relearn, tmp_path):
    model = farmetric.load(path)
    ids = list(model._record.row_store.row_ids)
    farmetric.save(model.remove_rows(ids[1], relearn=relearn), tmp_path / "m.farm")
    found = farmetric.similar(farmetric.load(tmp_path / "m.farm"), ids=ids[2], n_neighbors=10**6)
    assert set(found["id"]) == set(ids) - {ids[1], ids[2]}
