"""X and y from one shuffled frame must keep their rows together."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from farmetric import (
    FARMCV,
    FARMAdapter,
    FARMClassifier,
    FARMRegressor,
    FARMSelector,
    assess,
    evaluate,
    similar,
)
from farmetric.cluster import load_onto_workers
from farmetric.data.lazy import aligned_partitions, in_memory

NAMES = ["a", "b", "c"]
TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(160, 3)), columns=NAMES)
TABLE = TABLE.assign(key=np.arange(160), label=(TABLE.b > 0).astype(int))


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    dd.from_pandas(TABLE.drop(columns="label"), npartitions=3).to_parquet(folder / "rows")
    labels = TABLE[["key", "label"]].sample(frac=1, random_state=0).reset_index(drop=True)
    dd.from_pandas(labels, npartitions=2).to_parquet(folder / "labels")
    return dd.read_parquet(folder / "rows").merge(dd.read_parquet(folder / "labels"), on="key")


@pytest.fixture
def shuffled():
    """In another order each time it is computed, as a shuffle on a cluster is, but at once."""
    frame = dd.from_pandas(TABLE, npartitions=2)
    return frame.map_partitions(lambda part: part.sample(frac=1), meta=TABLE[:0])


def rows_of(source):
    return source.call_on_rows(lambda rows, pool: rows, np.arange(source.shape[0]))


@pytest.mark.filterwarnings("error:The rows of X and y")
def test_a_cluster_keeps_each_label_with_its_row(client, merged):
    frame = merged.drop_duplicates(subset="key")
    source, keys = load_onto_workers(frame[NAMES], frame["key"])
    assert_array_equal(rows_of(source), TABLE[NAMES].to_numpy()[keys])


@pytest.mark.filterwarnings("error:The rows of X and y")
def test_a_merge_is_brought_into_memory_in_one_order(merged):
    X, keys, nothing, name = in_memory(merged[NAMES], merged["key"], None, ["a"])
    assert_array_equal(X, TABLE[NAMES].to_numpy()[keys])
    assert (list(X), nothing, name) == (NAMES, None, ["a"])


@pytest.mark.filterwarnings("ignore:The target is almost determined by")
@pytest.mark.parametrize(
    "model", [FARMCV(cv=2), FARMSelector(n_resamples=1), FARMClassifier(cv=2), FARMRegressor(cv=2)]
)
def test_the_other_estimators_learn_from_a_shuffled_frame(model, shuffled):
    X, y = shuffled[NAMES], shuffled["label"]
    model.set_params(random_state=0, n_jobs=1).fit(X, y)
    assert model.feature_names_in_[model.feature_importances_.argmax()] == "b"
    assert model.feature_importances_.max() > 0.7
    if hasattr(model, "predict"):
        assert model.score(X, y) > 0.8
    if isinstance(model, FARMClassifier):
        for result in evaluate(model, X, y), assess(model, X, y):
            assert result.scores.loc["FARM", "accuracy"] > 0.8


@pytest.mark.filterwarnings("ignore::farmetric.TableWarning")
def test_the_adapter_and_added_rows_keep_a_shuffled_frame_in_step(shuffled):
    X, y = shuffled[NAMES], shuffled["label"]
    adapter = FARMAdapter(random_state=0).fit(X, y)
    assert np.linalg.norm(adapter.components_, axis=0).argmax() == 1
    assert adapter.strength_ > 0
    classifier = FARMClassifier(cv=2, random_state=0)
    classifier.fit(TABLE[NAMES][:40].rename(lambda i: i + 500), TABLE["label"][:40])
    for model in adapter, classifier:
        found = similar(model.add_rows(X, y), TABLE[NAMES][40:], n_neighbors=1)
        assert_array_equal(found["label"], TABLE["label"][40:])


@pytest.mark.parametrize("method", ["p2p", "disk"])
def test_rows_that_were_shuffled_apart_are_refused(method):
    frame = dd.from_pandas(TABLE, npartitions=2).shuffle("key", shuffle_method=method)
    for X, y in (frame[NAMES].values, frame["label"].values), (frame[NAMES], TABLE["label"]):
        with pytest.raises(ValueError, match=r"may not match.*persist"):
            aligned_partitions(X, y)


def test_rows_that_come_back_in_another_order_are_refused(client):
    source, _ = load_onto_workers(dd.from_pandas(TABLE[NAMES], npartitions=1), TABLE["label"])
    source.blocks[0] = client.submit(np.flipud, source.blocks[0])
    with pytest.raises(ValueError, match=r"another order.*to_parquet"):
        rows_of(source)
