"""`stable_features` finds planted columns, and keeps its false discovery rate."""

import numpy as np
import pandas as pd
import pytest

from spanfuse import Similarity, Views, read, stable_features
from spanfuse.api import DataError

SIGNS = np.array([1, -1] * 4)


def planted(seed, n_rows=200, width=1000):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(n_rows, width))
    return rows, rows[:, :8] @ SIGNS + rng.normal(size=n_rows)


@pytest.mark.sweep
@pytest.mark.parametrize("has_classes", [False, True])
def test_it_finds_planted_columns_with_their_signs(has_classes):
    rows, y = planted(0)
    found = stable_features(rows, y > 0 if has_classes else y, subsamples=50).query("selected")
    true = found[found["column"] < 8]
    assert len(true) >= 6
    assert found["column"][:5].max() < 8
    assert true["sign"].tolist() == SIGNS[true["column"].tolist()].tolist()


@pytest.mark.slow
def test_the_mean_false_share_is_near_the_rate():
    found = [stable_features(*planted(seed, 150, 200), subsamples=10).query("selected") for seed in range(15)]
    assert 0.05 < np.mean([np.mean(one["column"] >= 8) for one in found]) < 0.27


def selections(make, **design):
    return sum(
        stable_features(*make(np.random.default_rng(seed)), subsamples=10, **design)["selected"].any()
        for seed in range(10)
    )


@pytest.mark.slow
def test_noise_gives_almost_nothing():
    assert selections(lambda rng: (rng.normal(size=(60, 200)), rng.normal(size=60))) <= 1


@pytest.mark.slow
def test_nor_does_noise_that_groups_or_neighbours_in_time_share():
    groups = np.arange(80) // 4

    def clustered(rng):
        return rng.normal(size=(20, 200))[groups] + rng.normal(0, 0.3, (80, 200)), rng.normal(size=20)[groups]

    def drifting(rng):
        waves = pd.DataFrame(rng.normal(size=(89, 201))).rolling(10).mean().to_numpy()[9:]
        return waves[:, 1:], waves[:, 0]

    assert selections(clustered) >= 8
    assert selections(clustered, groups=groups) <= 1
    assert selections(drifting, times=np.arange(80)) <= 1


def test_the_command_gives_the_same_table(run):
    assert "proline" in run("features wine --subsamples 10 -o all.csv").out
    saved, found = pd.read_csv("all.csv"), stable_features(read("wine"), subsamples=10)
    pd.testing.assert_frame_equal(
        saved[["column", "frequency", "sign"]], found[["column", "frequency", "sign"]], check_dtype=False
    )
    assert found.set_index("column").loc["proline", ["sign", "class"]].tolist() == [1, read("wine").y[0]]


def test_what_it_cannot_use_is_refused():
    rows, y = planted(0, 30, 10)
    with pytest.raises(DataError, match="Only tables"):
        stable_features(Views(a=rows, k=Similarity(rows @ rows.T)), y)
    with pytest.raises(DataError, match="There are 3"):
        stable_features(rows, y, groups=np.arange(30) % 3)


def test_a_stray_class_changes_nothing_and_amounts_are_not_silently_classes():
    rows, y = planted(0, 200, 100)
    labels = np.where(y > 0, "high", "low")
    labels[:2] = "rare"
    assert sorted(stable_features(rows, labels, subsamples=20)["column"][:8]) == list(range(8))
    with pytest.warns(UserWarning, match="numbers are taken for classes.*`task`"):
        stable_features(rows, np.round(y / 3), subsamples=2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_few_candidates_at_a_time_give_the_frequencies_of_all_the_columns(n_classes, monkeypatch):
    rng, y = np.random.default_rng(0), np.arange(60) % n_classes
    X = (
        rng.normal(size=(60, 3)) @ rng.normal(size=(3, 150))
        + rng.normal(size=(60, 150))
        + (y[:, None] == 1) * (np.arange(150) < 5)
    )
    whole = stable_features(X, y, subsamples=6).sort_values("column")
    monkeypatch.setattr("spanfuse.evaluation.stability._CANDIDATES", 4)
    np.testing.assert_array_equal(
        stable_features(X, y, subsamples=6).sort_values("column")["frequency"], whole["frequency"]
    )


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_whether_the_target_varies_within_sites_does_not_depend_on_its_unit(unit):
    rng, sites = np.random.default_rng(0), np.arange(60) % 3
    X = rng.normal(size=(60, 8))
    found = stable_features(X, unit * (X[:, 2] + sites), sites=sites, subsamples=4, task="regression")
    assert found["column"][0] == 2
    with pytest.raises(DataError, match="same within each site"):
        stable_features(X, unit * np.sqrt(sites + 2), sites=sites, task="regression")
