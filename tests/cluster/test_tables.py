import os
import signal

import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.metrics import log_loss

from farmetric import FARMClassifier, FARMRegressor
from farmetric.cluster import scheduling
from tests.long_rows import QUICK, SAMPLE, inputs, orders, rmse, rows_in_trees

TRAIN, NEW = orders(), orders(1000, 1)


@pytest.fixture(autouse=True)
def _short_sample(effort):
    effort(training_rows=SAMPLE, held_out_rows=SAMPLE // 5, boosting_rounds=30)


def test_classes_that_are_sorted_into_partitions_give_one_machines_loss(client):
    def grades(frame):
        return (frame["cost"] > -1) * 1 + (frame["cost"] > 2)

    def mean_loss(rows):
        """Average over seeds, since a cluster grows other trees, which moves a loss by some 3%."""
        losses = []
        for seed in range(4):
            model = FARMClassifier(max_rows=200, n_jobs=1, random_state=seed)
            model.fit(inputs(rows), grades(rows))
            assert rows_in_trees(model) == len(TRAIN)
            losses.append(log_loss(grades(NEW), model.predict_proba(inputs(NEW))))
        return np.mean(losses)

    table = TRAIN.sort_values("cost")
    cluster_loss = mean_loss(dd.from_pandas(table, 4, sort=False))
    assert cluster_loss == pytest.approx(mean_loss(table), 0.03)
    assert cluster_loss < 0.5


@pytest.mark.parametrize("role", ["groups", "time"])
def test_groups_and_times_can_be_columns_of_the_frame(client, role):
    table = TRAIN[:2000].assign(week=np.arange(2000) // 20)
    errors = []
    for rows in dd.from_pandas(table, 3), table:
        model = FARMRegressor(max_rows=200, **QUICK)
        model.fit(inputs(rows).drop(columns="week"), rows["cost"], **{role: rows["week"]})
        errors.append(rmse(model, NEW))
        assert rows_in_trees(model) == 2000
    assert errors[0] == pytest.approx(errors[1], 0.05)


def test_a_seed_gives_the_same_trees_in_whatever_order_dask_lists_the_workers(client, monkeypatch):
    who_has = client.who_has
    frame = dd.from_pandas(TRAIN, 4)

    def predictions(reverse):
        def sorted_by_worker(futures):
            locations = who_has(futures).items()
            return dict(sorted(locations, key=lambda location: location[1], reverse=reverse))

        monkeypatch.setattr(client, "who_has", sorted_by_worker)
        model = FARMRegressor(max_rows=200, **QUICK).fit(inputs(frame), frame["cost"])
        return model.predict(inputs(NEW))

    np.testing.assert_array_equal(predictions(reverse=False), predictions(reverse=True))


def test_a_worker_that_dies_among_the_trees_is_replaced(client, monkeypatch):
    submit, killed = client.submit, []

    def die(progress):
        if progress.iteration == 3:
            os.kill(os.getpid(), signal.SIGKILL)

    def with_a_death(*arguments, **options):
        if "list_of_parts" in options and not killed:
            killed.extend(options["workers"])
            options["callbacks"] = [die]
        return submit(*arguments, **options)

    monkeypatch.setattr(client, "submit", with_a_death)
    frame = dd.from_pandas(TRAIN, 4)
    with pytest.warns(UserWarning, match="trees grown again"):
        model = FARMRegressor(max_rows=200, **QUICK).fit(inputs(frame), frame["cost"])
    assert killed[0] not in client.nthreads()
    assert rows_in_trees(model) == len(TRAIN)
    assert rmse(model, NEW) < 0.75


def test_a_cluster_that_loses_its_last_worker_gives_an_error():
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(host="127.0.0.1", n_workers=0, scheduler_kwargs=quiet) as empty,
        Client(empty) as alone,
        pytest.raises(ValueError, match="All the workers are gone"),
    ):
        scheduling.wait_for_result(alone, alone.submit(int), patience_seconds=1)
