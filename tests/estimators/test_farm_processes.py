"""Test `FARM` under forks, threads, other processes and Ctrl-C."""

import multiprocessing
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from threadpoolctl import threadpool_info

from farmetric import FARM, FARMCV, Loss
from farmetric.metric.triplets.losses import Logistic
from tests import reference

X, Y = reference.planted(900)


def components(seed=0):
    return FARM(n_jobs=2, random_state=seed).fit(X, Y).components_


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_a_forked_child_fits_after_its_parent(shard_rows):
    shard_rows(300)
    expected = components()
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: assert_array_equal(components(), expected), daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_fits_in_two_threads_leave_each_other_alone(shard_rows):
    shard_rows(300)
    with ThreadPoolExecutor(2) as executor:
        together = list(executor.map(components, range(4)))
    for seed, found in enumerate(together):
        assert_array_equal(found, components(seed))


def test_a_grid_search_runs_in_two_processes():
    pipeline = make_pipeline(FARM(random_state=0), KNeighborsClassifier())
    grid = {"farm__variant": ["combined", "weights"]}
    with joblib.parallel_config("multiprocessing"):
        scores = [
            GridSearchCV(pipeline, grid, cv=2, n_jobs=count, error_score="raise")
            .fit(X[:300], Y[:300])
            .cv_results_["mean_test_score"]
            for count in (1, 2)
        ]
    assert_array_equal(*scores)
    assert scores[0].min() > 0.85


def test_folds_run_on_a_backend_that_cannot_stream_its_results():
    model = FARMCV(cv=2, n_jobs=2, random_state=0)
    with joblib.parallel_config("multiprocessing"):
        scores = model.fit(X[:120], Y[:120]).path_["score"]
    assert_array_equal(scores, model.fit(X[:120], Y[:120]).path_["score"])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_at_once_and_leaves_nothing_behind(shard_rows, n_jobs):
    shard_rows(100)
    late = []
    pressed = threading.Event()

    class Interrupted(Loss):
        def value_and_slope(self, margins):
            if pressed.is_set():
                late.append(margins)
            elif margins.size > 100 and threading.current_thread() is threading.main_thread():
                pressed.set()
                signal.raise_signal(signal.SIGINT)
            return Logistic().value_and_slope(margins)

    model = FARM(loss=Interrupted(), remine=False, n_jobs=n_jobs)
    blas = threadpool_info()
    # A shell starts its background jobs with Ctrl-C ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(X, Y)
    finally:
        signal.signal(signal.SIGINT, handler)
    # No more than the rest of one pass over the ten shards.
    assert len(late) < 10
    assert not hasattr(model, "weights_")
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("farmetric")]
    assert threadpool_info() == blas
    assert np.isfinite(components()).all()
