"""Each of these gives a sound model or an error that names the cause."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from designs import pairwise
from samples import BACKENDS, KERNEL_SPECS, SPECS, blobs, swept, wave
from spanfuse import Classifier, Regressor, Similarity, Views
from spanfuse.api import DataError, TooLargeError

ALL, LABELS = blobs(150)
X, Y, NEW, TRUTH = ALL[:90], LABELS[:90], ALL[90:], LABELS[90:]


def with_value(array, place, value):
    changed = np.array(array, dtype=object if isinstance(value, str | None) else float)
    changed[place] = value
    return changed


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"X": pd.DataFrame(with_value(X, (3, 2), np.inf), columns=list("abcd"))},
            "infinity at row 3, column 'c'",
        ),
        ({"X": Views(a=X, b=with_value(X, (0, 0), np.inf))}, "view 'b' contains infinity"),
        ({"X": pd.DataFrame(with_value(X, (7, 1), "low"), columns=list("abcd"))}, "'low'.*row 7.*column 'b'"),
        ({"X": pd.DataFrame({"day": pd.date_range("2020", periods=90)})}, "not a number.*'day'"),
        ({"X": X[:, 0]}, "2D array"),
        ({"X": pd.DataFrame(X, columns=["a", "b", 0, 1])}, "strings and some are not"),
        ({"X": pd.DataFrame(X, columns=list("abca"))}, "More than one column is named 'a'"),
        ({"X": Views(a=X)[:0], "y": []}, "no rows"),
        ({"y": np.zeros(90)}, "only one class"),
        ({"y": with_value(Y, 5, np.nan)}, "y contains NaN.*row 5"),
        ({"y": with_value(Y.astype(str), 5, None)}, "None.*row 5"),
        ({"y": Y[:80]}, "90 rows, but y"),
        ({"y": X[:, 0]}, "continuous.*Regressor"),
        ({"y": np.c_[Y, Y]}, "a label of 0 and 1"),
        ({"sample_weight": -np.ones(90)}, "not negative"),
        ({"sample_weight": np.zeros(90)}, "zero"),
        ({"sample_weight": Y == 0}, "rows with weight have only one class"),
        ({"groups": [1, 2]}, "90 rows, but groups"),
        ({"groups": with_value(Y, 4, np.nan)}, "groups has a missing value at row 4"),
    ],
)
def test_bad_input_is_named_and_the_last_model_survives(arguments, message):
    model = Classifier().fit(X, Y)
    before = model.predict_proba(NEW)
    with pytest.raises(DataError, match=message):
        model.fit(**{"X": X, "y": Y, **arguments})
    np.testing.assert_array_equal(model.predict_proba(NEW), before)


@pytest.mark.slow
def test_too_many_classes_are_refused_before_allocating():
    rows = np.arange(500_000.0)[:, None]
    with pytest.raises(TooLargeError, match="500,000 classes"):
        Classifier().fit(rows, rows[:, 0])
    with pytest.raises(TooLargeError, match="One-vs-one on 4,000 classes"):
        Classifier("svc").fit(rows[:4000], rows[:4000, 0])


def test_other_bad_input_is_named():
    with pytest.raises(DataError, match="class_weight names 'one'"):
        Classifier(class_weight={"one": 2}).fit(X, Y)
    with pytest.raises(DataError, match="y holds 'a'"):
        Regressor().fit(X, ["a"] * 90)
    with pytest.raises(DataError, match="labels such as '"):
        Classifier().fit(X, Y).score(X, Y.astype(str))
    with pytest.raises(DataError, match="infinity"):
        Classifier().fit(X, Y).predict(NEW + np.inf)
    with pytest.raises(DataError, match="Every kernel is zero"):
        Classifier().fit(Similarity(np.zeros((90, 90))), Y)


CHANGES = {
    "constant columns": lambda rows: np.c_[rows, np.zeros(len(rows)), np.full(len(rows), 0.1)],
    "a huge offset": lambda rows: rows + np.array([1e12, -1e9, 0, 1e10]),
    "huge units": lambda rows: rows * np.array([1e200, 1e-200, 1, 1e300]),
}


@pytest.mark.sweep
@pairwise(spec=[*SPECS, "auto"], change=CHANGES, backend=BACKENDS)
def test_columns_that_add_nothing_change_nothing(spec, change, backend):
    model = Classifier(spec, {"calibrate": False}, backend=backend, random_state=0)
    expected = model.fit(X, Y).decision_function(NEW)
    found = model.fit(CHANGES[change](X), Y).decision_function(CHANGES[change](NEW))
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_float32_with_an_offset_is_centred_in_float64():
    whole = np.round(ALL * 10)
    model = Classifier()
    expected = model.fit(whole[:90], Y).decision_function(whole[90:])
    shifted = (whole + 8e6).astype(np.float32)
    np.testing.assert_allclose(
        model.fit(shifted[:90], Y).decision_function(shifted[90:]), expected, atol=1e-3
    )


@pytest.mark.sweep
@pairwise(
    spec=[*SPECS, "auto"], case=["duplicates", "contradictions", "a class of one row"], backend=BACKENDS
)
def test_awkward_rows_give_a_sound_model(spec, case, backend):
    rows, labels = {
        "duplicates": (np.r_[X, X, X[:5]], np.r_[Y, Y, Y[:5]]),
        "contradictions": (np.r_[X, X[:3]], np.r_[Y, (Y[:3] + 1) % 3]),
        "a class of one row": (np.r_[X, [[12, -12, 12, -12]]], np.r_[Y, 3]),
    }[case]
    model = Classifier(spec, backend=backend, random_state=0).fit(rows, labels)
    # ahse-paper chooses its penalties on nine held-out rows, and cannot tell that they are copies.
    accuracy, probability = (0.7, 0.6) if spec == "ahse-paper" else (0.9, 0.7)
    assert model.score(NEW, TRUTH) > accuracy
    assert model.predict_proba(NEW)[np.arange(60), TRUTH].mean() > probability


@pytest.mark.sweep
@pytest.mark.parametrize("spec", swept([*SPECS, "auto"]))
def test_one_mislabelled_row_as_a_class_of_its_own_does_little_harm(spec):
    rows, labels = blobs(600, spread=4)
    model = Classifier(spec, {"calibrate": False}, random_state=0)
    clean = model.fit(rows[:300], labels[:300]).score(rows[300:], labels[300:])
    for row in range(4):
        model.fit(rows[:300], with_value(labels[:300], row, 9))
        assert model.score(rows[300:], labels[300:]) > clean - 0.05


@pytest.mark.sweep
@pytest.mark.parametrize("spec", SPECS)
def test_the_smallest_and_emptiest_problems_fit(spec):
    assert Classifier(spec).fit([[0], [1]], ["a", "b"]).predict([[0], [1]]).tolist() == ["a", "b"]
    assert Classifier(spec).fit(np.ones((9, 2)), [0] * 6 + [1] * 3).predict_proba([[1, 5]])[0, 0] >= 0.49
    np.testing.assert_allclose(Regressor(spec).fit(wave()[0], np.full(120, 2.5)).predict([[0, 0]]), 2.5)


@pytest.mark.slow
@pytest.mark.parametrize("spec", [*KERNEL_SPECS, {"head": "minimax-svm"}])
def test_a_problem_too_big_for_memory_is_refused_before_allocating(spec):
    rows = np.random.default_rng(0).random((1_000_000, 2))
    tracemalloc.start()
    with pytest.raises(TooLargeError, match=r"1,000,000 rows.* needs about [\d,.]+ GB"):
        Classifier(spec).fit(rows, rows[:, 0] > 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e9
