"""The number of threads where BLAS tells none, as on macOS."""

import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from spanfuse_plugins import threads


@pytest.fixture(autouse=True)
def eight_cores(monkeypatch):
    pools = {"blas": ThreadpoolController().select(user_api="none")}
    pools["openmp"] = ThreadpoolController().select(user_api="openmp")
    monkeypatch.setattr(threads, "_thread_pools", pools.get)
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    with threadpool_limits(8, "openmp"):
        yield


def count(_=None):
    with threads.one_thread() as n_threads:
        return n_threads


def test_all_cores_are_used_but_only_once():
    assert count() == 8
    assert threads.in_threads(count, range(20), 1e9) == [1] * 20


def test_the_environment_limits_them(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert count() == 3


def test_threadpoolctl_limits_them():
    if not any(pool["user_api"] == "openmp" for pool in threadpool_info()):
        pytest.skip("No OpenMP is loaded")
    with threadpool_limits(2):
        assert count() == 2
