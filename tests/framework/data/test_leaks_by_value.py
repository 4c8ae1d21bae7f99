"""Columns that give the outcome away are found whatever their names, and honest ones are left alone."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from spanfuse import Similarity, Views
from spanfuse.data import leaks
from spanfuse.data.survival_records import records
from spanfuse.tasks.registry import task_named

RNG, N = np.random.default_rng(0), 120
NOISE = pd.DataFrame(RNG.normal(size=(N, 500))).add_prefix("g")
CASE, GRADE, DOSE = RNG.random(N) < 0.4, RNG.integers(3, size=N), RNG.normal(5, 2, N)
TIME, DEAD = RNG.integers(30, 3000, N) * 1.0, RNG.random(N) < 0.5
SURVIVAL, STAGE, SOME = records(TIME, DEAD), RNG.choice(["I", "II", "III"], N), RNG.random(N)
PATIENT = RNG.permutation(np.repeat(RNG.permutation(40), 3))


def find_leaks(x, y, has_classes, groups=None):
    task = "survival" if y.dtype.names else "classification" if has_classes else "regression"
    return leaks.find_leaks(x, task_named(task).outcomes(y), groups)


def find(column, y, groups=None):
    X = pd.concat([NOISE.iloc[:, :250], pd.Series(column, name="c"), NOISE.iloc[:, 250:]], axis=1)
    return find_leaks(Views(sheet=X), y, y.dtype.kind in "bi", groups)


@pytest.mark.parametrize(
    ("column", "y", "words"),
    [
        (np.where(CASE, "b", "a"), CASE, "another coding"),
        (CASE ^ (SOME < 0.05), CASE, "another coding"),
        (np.array([7, 2, 4])[GRADE], GRADE, "another coding"),
        (np.where(CASE, SOME, 0), CASE, "another coding"),
        (CASE + SOME, CASE, "separates"),
        (np.where(DOSE > 7, np.nan, SOME - GRADE), GRADE, "separates"),
        (np.where(CASE, STAGE, None), CASE, "blank"),
        (np.where(CASE & (SOME < 0.7), DOSE, np.nan), CASE, "blank"),
        (np.where(GRADE == 2, DOSE, np.nan), GRADE, "blank"),
        (np.where(GRADE == 2, STAGE, "none"), GRADE, "only one value"),
        (1.8 * DOSE, DOSE, "copies"),
        (np.exp(-DOSE), DOSE, "almost exactly"),
        (DOSE + 0.5 * SOME + 32, np.c_[SOME, DOSE], "almost exactly"),
        (np.where(DOSE > 6, "high", "low"), DOSE, "ranges"),
        (np.where(DOSE > 6, SOME, np.nan), DOSE, "blank"),
        (np.where(SOME < 0.7, TIME, TIME * SOME / 4), SURVIVAL, "copies the follow-up time"),
        (np.where(DEAD, np.round(TIME / 30.4, 2), np.nan), SURVIVAL, "copies the follow-up time"),
        (TIME > 1825, SURVIVAL, "ranges"),
        (np.where(DEAD, STAGE, None), SURVIVAL, "the event away"),
        (1 * (DEAD & (SOME < 0.6)), SURVIVAL, "only one value of the event"),
        (1 * (DEAD | (SOME < 0.3)), SURVIVAL, "only one value of the event"),
        (np.arange(N), np.sort(GRADE), "numbers the rows"),
        (np.arange(N), np.tile(np.repeat([0, 1], 20), 3), "numbers the rows"),
        (np.arange(N), np.sort(DOSE), "numbers the rows"),
        (PATIENT, CASE[PATIENT], "like an id"),
        ([f"P{one}" for one in PATIENT], DOSE[PATIENT], "like an id"),
        (PATIENT, SURVIVAL[PATIENT], "like an id"),
    ],
)
def test_a_leak_is_found_among_many_columns(column, y, words):
    (warning,) = find(column, y)
    assert "'sheet', the column 'c'" in warning
    assert words in warning
    assert not any(map(str.isdigit, warning))


def test_honest_ids_and_counters_are_left_alone():
    assert find(PATIENT, CASE[PATIENT], groups=PATIENT) == []
    assert find(PATIENT, CASE[PATIENT], groups=np.arange(N) % 4) != []
    assert find(PATIENT, CASE) == find(np.arange(N), CASE) == []


def test_a_true_marker_cut_into_categories_is_left_alone():
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    sizes = pd.cut(X["mean radius"], [0, 12, 16, 30], labels=["small", "medium", "large"]).to_frame()
    for fold in range(5):
        rows = np.arange(len(y)) % 5 != fold
        assert find_leaks(Views(X=sizes[rows]), y.to_numpy()[rows], True) == []


def test_gaps_that_are_measurements_may_follow_a_class():
    X = np.where(CASE & (SOME < 0.6), DOSE, np.nan)
    assert find_leaks(Views(X=X), CASE, True) != []
    assert find_leaks(Views(X=X, gaps="below-detection"), CASE, True) == []


def test_the_rows_of_a_group_count_once():
    patient = np.repeat(np.arange(12), 10)
    X = np.random.default_rng(0).normal(size=(12, 5000))[patient]
    assert find_leaks(Views(X=X), patient % 2, True, patient) == []


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array, lambda X: X.astype(object), pd.DataFrame])
def test_every_kind_of_table_is_searched(wrap):
    X = np.where(NOISE > 1, NOISE, 0)
    X[:, 77] = CASE
    assert "the column 77 " in find_leaks(Views(X=wrap(X)), CASE, True)[0]


def test_a_tall_table_and_a_rare_class_are_searched():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(50_000, 40)), rng.random(50_000) < 0.02
    X[:, 5] += 20 * y
    assert "the column 5 " in find_leaks(Views(X=X), y, True)[0]


@pytest.mark.parametrize("n_rows", [12, 30, 100])
def test_wide_noise_draws_no_warning(n_rows):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, 10_000))
    views = Views(
        plain=X, gaps=np.where(rng.random(X.shape) < 0.5, np.nan, X), counts=rng.poisson(1, X.shape)
    )
    for y in (np.arange(n_rows) % 2, GRADE[:n_rows], DOSE[:n_rows], SURVIVAL[:n_rows]):
        assert find_leaks(views, y, y.dtype.kind == "i") == []


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_strong_markers_draw_no_warning(load):
    X, y = load(return_X_y=True)
    assert find_leaks(Views(X=X, whole=np.round(10 * X)), y, True) == []


@pytest.mark.parametrize(
    "y", [CASE, np.zeros(N, int), np.arange(N), np.ones(N), np.c_[DOSE, np.full(N, np.nan)], SURVIVAL]
)
def test_odd_columns_are_passed_over(y):
    odd = {
        "blank": np.nan,
        "none": None,
        "constant": 1,
        "infinite": np.where(SOME < 0.5, np.inf, -np.inf),
        "huge": 1e308 * np.sign(NOISE["g0"]),
        "complex": SOME * 1j,
        "date": pd.to_datetime(RNG.permutation(N), unit="D"),
        "nullable": pd.array([1, None, 2] * 40, "Int64"),
        "category": pd.Categorical(STAGE),
        ("a", 1): [1, "a", None] * 40,
    }
    views = Views(
        odd=pd.DataFrame(odd),
        lists=pd.DataFrame({"lists": [[1, 2]] * N}),
        empty=np.empty((N, 0)),
        texts=list(STAGE),
        ragged=[np.arange(at) for at in range(N)],
        kernel=Similarity(np.eye(N)),
    )
    assert find_leaks(views, y, y.dtype.kind in "bi") == []
