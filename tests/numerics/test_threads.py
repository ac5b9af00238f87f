import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from farmetric.numerics.threads import blocks, threads


def blas_threads():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


@pytest.mark.parametrize("n_jobs", [1, 3, None, -1, -1000])
def test_results_come_in_order(n_jobs):
    with threads(n_jobs) as pool:
        assert pool.map(lambda item: item**2, range(50)) == [item**2 for item in range(50)]
        assert pool.map(lambda item: sum(pool.map(abs, range(item))), range(5)) == [0, 0, 1, 3, 6]


@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_on_either_thread_reaches_the_caller(in_caller):
    both, caller = threading.Barrier(2, timeout=60), threading.current_thread()

    def work(_):
        both.wait()
        if (threading.current_thread() is caller) == in_caller:
            raise KeyError("broken")

    with threads(2) as pool, pytest.raises(KeyError, match="broken"):
        pool.map(work, range(2))


def test_the_last_of_overlapping_jobs_gives_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before, first, second = blas_threads(), threads(1), threads(1)
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert 1 in blas_threads()
        assert blas_threads() == before


def test_jobs_that_overlap_on_two_threads_give_blas_its_threads_back():
    # As a plain call, and from a thread that then ends, the limit belongs to no thread.
    with ThreadPoolExecutor(1) as setter:
        limit = setter.submit(threadpool_limits, 2, "blas").result()
    try:
        before, first, second = blas_threads(), threads(1), threads(1)
        with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
            one.submit(first.__enter__).result()
            other.submit(second.__enter__).result()
            one.submit(first.__exit__, None, None, None).result()
            assert 1 in blas_threads()
            other.submit(second.__exit__, None, None, None).result()
            assert blas_threads() == before
    finally:
        with limit:
            pass


@pytest.mark.parametrize(("platform", "n_shown"), [("darwin", 2), ("linux", 3)])
def test_on_a_mac_only_our_own_matmul_warnings_are_hidden(monkeypatch, platform, n_shown):
    monkeypatch.setattr(sys, "platform", platform)
    with warnings.catch_warnings(record=True, action="always") as shown, threads(1):
        for module, step in ("farmetric.x", "matmul"), ("farmetric.x", "log"), ("own", "matmul"):
            message = f"divide by zero encountered in {step}"
            warnings.warn_explicit(message, RuntimeWarning, "file.py", 1, module)
    assert len(shown) == n_shown


@pytest.mark.parametrize(("length", "size"), [(0, 4), (1, 4), (8, 4), (9, 4), (100, 7), (3, 1)])
def test_blocks_cover_the_range_once(length, size):
    parts = [range(length)[block] for block in blocks(length, size)]
    assert [index for part in parts for index in part] == list(range(length))
    assert max(map(len, parts)) <= size
