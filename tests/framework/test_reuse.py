"""Work is done once within a call, and never for other rows or targets than its own."""

import numpy as np
import pandas as pd
import pytest

from samples import lifetimes
from spanfuse import Classifier, Survival, Views, evaluate, tune
from spanfuse.core import reuse
from spanfuse.core.reuse import reusable, reusing
from spanfuse_plugins.kernels import distance

RNG = np.random.default_rng(0)
A, B, C = (RNG.normal(size=(60, width)) for width in (40, 7, 5))
Y = A[:, 0] + B[:, 0] + RNG.normal(size=60) > 0
GAPPY = np.where(RNG.random(B.shape) < 0.1, np.nan, B)
STUDY = Views(a=A, b=GAPPY, c=np.where(np.arange(60)[:, None] % 5, C, np.nan))


@pytest.fixture
def doubled():
    calls = []

    @reusable
    def double(values, *_):
        calls.append(1)
        return 2 * values

    return double, calls


def test_a_result_is_found_by_the_contents_of_the_arguments(doubled):
    (double, calls), values = doubled, np.arange(6.0)
    with reusing((1, 1), 1):
        assert double(values) is double(values.copy())
        values[3] += 1e-12
        others = values, values.reshape(2, 3), values.reshape(3, 2).T, values.view(np.int64), values[::2]
        for one in others:
            np.testing.assert_array_equal(double(one), 2 * one, strict=True)
    assert len(calls) == 6


def test_a_result_that_was_written_to_is_made_again(doubled):
    with reusing((1, 1), 1):
        doubled[0](np.ones(3))[0] = 7
        np.testing.assert_array_equal(doubled[0](np.ones(3)), 2)


def test_nothing_outlives_the_outermost_block(doubled):
    double, calls = doubled
    with reusing((1, 1), 1):
        with reusing((1, 1), 1):
            double(1)
        double(1)
    assert len(calls) == 1
    double(1)
    with reusing((1, 1), 1):
        double(1)
    assert len(calls) == 3


def test_the_longest_unused_results_make_room(doubled, monkeypatch):
    double, calls = doubled
    monkeypatch.setattr(reuse, "_LEAST_COPY_BYTES", 8500)
    with reusing((1, 1), 3):
        for value in (0, 1, 2, 0, 3, 0):
            double(np.full(1000, value, float))
        assert len(calls) == 4
        double(np.full(1000, 1.0))
        assert len(calls) == 5
        assert double(np.ones(2000)) is not double(np.ones(2000))


def test_what_cannot_be_pickled_is_simply_computed(doubled):
    double, calls = doubled
    with reusing((1, 1), 1):
        assert [double(1, lambda: 0) for _ in range(2)] == [2, 2]
    assert len(calls) == 2


def scores_of(evaluation):
    return evaluation.to_frame().filter(regex="^(?!.*seconds)").to_csv()


JOBS = {
    "fit": lambda: Classifier().fit(STUDY, Y).predict_proba(STUDY).tolist(),
    "survival": lambda: Survival().fit(*lifetimes(60)).predict(lifetimes(60)[0]).tolist(),
    "auto": lambda: Classifier("auto", random_state=0).fit(STUDY, Y).predict_proba(STUDY).tolist(),
    "evaluate": lambda: scores_of(
        evaluate("askf", Views(a=A, b=GAPPY), Y, cv=2, by_view=True, permutations=2)
    ),
    "tune": lambda: tune("askf", Views(a=A, b=B), Y, trials=3, cv=2).to_frame().to_csv(),
}


@pytest.mark.parametrize("job", JOBS)
def test_results_are_equal_with_and_without_it(job, monkeypatch):
    calls, compute = [], distance._distances
    monkeypatch.setattr(distance, "_distances", lambda *given: calls.append(1) or compute(*given))
    shared, n_calls = JOBS[job](), len(calls)
    monkeypatch.setattr(reuse, "_read", lambda _: None)
    assert JOBS[job]() == shared
    assert len(calls) - n_calls > n_calls


def test_the_fits_by_view_compute_no_distance_of_their_own(monkeypatch):
    calls, compute = [], distance._distances
    monkeypatch.setattr(distance, "_distances", lambda *given: calls.append(1) or compute(*given))
    evaluate("askf", Views(a=A, b=B, c=C), Y, cv=2)
    n_calls = len(calls)
    evaluate("askf", Views(a=A, b=B, c=C), Y, cv=2, by_view=True)
    assert len(calls) == 2 * n_calls


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("encoders", [[], ["screen"]])
def test_a_model_keeps_no_array_of_the_users(encoders, wrap):
    rows = A.copy()
    spec = {"encoders": encoders, "head": {"use": "kernel-ridge", "kernel": "laplacian"}}
    model = Classifier(spec).fit(wrap(rows, copy=False), Y)
    before = model.decision_function(wrap(A))
    rows[:] = 0
    np.testing.assert_array_equal(model.decision_function(wrap(A)), before)
