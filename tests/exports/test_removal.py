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
    # A row is answered as before, unless it had either as a neighbour or is past the extremes.
    far = new_rows()[~np.isin(full(task).kneighbors(new_rows())[1], [3, 100]).any(axis=1)]
    assert np.isclose(answers(loaded, far), answers(full(task), far), 1e-4).mean() > 0.98
    assert not np.allclose(answers(loaded, X[100:101]), answers(full(task), X[100:101]), 1e-4, 0)


def test_a_refused_removal_changes_nothing():
    model, ids = copy.copy(full("two")), full("two").row_ids_
    for wanted, message in [
        (["L-7001", "L-1"], "No stored row has the id 'L-1'"),
        ([], "No id"),
        (ids[table()[1]["two"][:N_TRAIN] == "bad"], "no row of the class 'bad'"),
        (ids, "fewer than two"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.remove_rows(wanted)
    assert model._record is full("two")._record


@pytest.mark.parametrize(
    "path",
    SAMPLES,
    ids=lambda x: f"{x.parent.name}/{x.stem}",
)
def test_every_model_that_stores_rows_can_lose_some_and_keeps_the_others_ids(path, tmp_path):
    model = farmetric.load(path)
    ids = list(model._record.catalogue.row_ids)
    farmetric.save(model.remove_rows(ids[1]), tmp_path / "m.farm")
    found = farmetric.similar(farmetric.load(tmp_path / "m.farm"), ids=ids[2], n_neighbors=10**6)
    assert set(found["id"]) == set(ids) - {ids[1], ids[2]}
