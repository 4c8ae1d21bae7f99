"""Work in bands and threads gives what one pass over the whole would."""

import threading

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info, threadpool_limits

from samples import blobs, table
from spanfuse import Classifier
from spanfuse_plugins import threads
from spanfuse_plugins.encoders import entries
from spanfuse_plugins.kernels.distance import Laplacian, Rbf
from spanfuse_plugins.kernels.inner_product import Linear

pytestmark = pytest.mark.skipif(
    not any(pool["user_api"] == "blas" for pool in threadpool_info()),
    reason="BLAS tells no number of threads",
)


def blas_threads():
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


@pytest.fixture
def two_threads():
    with threadpool_limits(2, "blas"):
        yield


def test_blas_lends_its_threads_and_gets_them_back(two_threads):
    both = threading.Barrier(2, timeout=60)

    def job(at):
        both.wait()
        return at, blas_threads(), np.geterr()["over"]

    with np.errstate(over="ignore"):
        assert threads.in_threads(job, range(4), 1e9) == [(at, 1, "ignore") for at in range(4)]
    assert blas_threads() == 2


def test_threads_that_blas_is_held_back_from_are_still_ours_but_only_once(two_threads):
    both = threading.Barrier(2, timeout=60)

    def job(_):
        both.wait()
        return threads.in_threads(lambda _: threading.get_ident(), range(50), 1e9)

    with threads.one_thread():
        assert [len(set(used)) for used in threads.in_threads(job, range(2), 1e9)] == [1, 1]


@pytest.mark.parametrize(("allowed", "n_entries"), [(1, 1e9), (2, 100)])
def test_a_limit_of_one_or_a_small_job_starts_no_thread(allowed, n_entries):
    with threadpool_limits(allowed, "blas"):
        used = threads.in_threads(lambda _: threading.get_ident(), range(50), n_entries)
    assert set(used) == {threading.get_ident()}


def test_an_error_in_another_thread_reaches_the_caller(two_threads):
    both = threading.Barrier(2, timeout=60)

    def job(_):
        both.wait()
        return 1 / (threading.current_thread() is threading.main_thread())

    with pytest.raises(ZeroDivisionError):
        threads.in_threads(job, range(2), 1e9)
    assert blas_threads() == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        "bls",
        {"encoders": [{"use": "quantiles", "robust": True}, "screen"], "head": "kernel-ridge"},
        {"encoders": [{"use": "standardize", "scale": "image"}], "head": "trees"},
    ],
    ids=["nodes", "ranks", "trees"],
)
def test_a_model_does_not_depend_on_the_bands(spec, two_threads, monkeypatch):
    X, y = blobs(90, n_columns=300)
    X[3, ::7] = 40

    def scores():
        return Classifier(spec, {"calibrate": False}, random_state=0).fit(X[:70], y[:70]).decision_function(X)

    whole = scores()
    for name, value in {"_BAND_ENTRIES": 1000, "_LEAST_SHARED": 1, "_PRODUCT_ROWS": 16}.items():
        monkeypatch.setattr(threads, name, value)
    monkeypatch.setattr(entries, "_PANEL_COLUMNS", 64)
    np.testing.assert_allclose(scores(), whole, atol=1e-7)


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("kernel", "reference"),
    [
        (Laplacian(gamma=1e-3), lambda a, b: np.exp(-1e-3 * cdist(a, b, "cityblock"))),
        (Rbf(gamma=1e-3), lambda a, b: np.exp(-1e-3 * cdist(a, b, "sqeuclidean"))),
        (Linear(), np.inner),
    ],
)
def test_a_wide_tables_kernel_is_summed_over_its_columns(ctx, two_threads, kernel, reference):
    X = np.random.default_rng(0).normal(3, size=(70, 4500))
    fitted, all_but_one = kernel.fit(table(X[:40], ctx)["X"], ctx), np.vstack([X[:39], X[-1]])
    for rows in (X, X[:40], all_but_one):
        (found,) = fitted.matrices(table(rows, ctx)["X"], ctx.backend)
        np.testing.assert_allclose(found, reference(rows, X[:40]))
