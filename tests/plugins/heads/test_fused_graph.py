import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from samples import planted_factors
from spanfuse import Clusterer, Dissimilarity, Sequences, Similarity, Views
from spanfuse.api import DataWarning


def four_corners(n_rows=200, seed=0):
    """Each view parts the four clusters into two pairs, so only both together tell them apart."""
    rng, labels = np.random.default_rng(seed), np.arange(n_rows) % 4
    first = rng.normal(size=(n_rows, 60)) + np.outer(labels // 2, rng.normal(size=60))
    return first, rng.normal(size=(n_rows, 5)) + 4 * (labels % 2)[:, None], labels


def test_views_are_fused_and_new_rows_assigned():
    first, second, labels = four_corners(300)
    X = Views(first=first, second=second)
    model = Clusterer(n_clusters=4).fit(X[:200])
    assert adjusted_rand_score(labels[:200], model.labels_) > 0.95
    assert adjusted_rand_score(labels, model.predict(X)) > 0.95
    np.testing.assert_array_equal(model.predict(X[:200]), model.labels_)


def test_a_table_a_matrix_and_strings_are_fused_though_rows_lack_some():
    X, labels = make_blobs(120, 4, centers=3, random_state=1)
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list(["aab", "ccd", "eef"][at]), 12)) for at in labels]
    distances, table = cdist(X, X), X.copy()
    table[::3] = distances[1::3] = distances[:, 1::3] = np.nan
    views = Views(table=table, matrix=Dissimilarity(distances), words=Sequences(words))
    assert adjusted_rand_score(labels, Clusterer(n_clusters=3, random_state=0).fit_predict(views)) == 1


def test_absent_views_do_better_than_their_means():
    X, labels = make_blobs(300, 40, centers=5, cluster_std=7, random_state=0)
    has = np.random.default_rng(0).random((4, 300)) < 0.5
    has[np.arange(300) % 4, np.arange(300)] = True
    tables = {f"v{at}": np.where(has[at, :, None], own, np.nan) for at, own in enumerate(np.hsplit(X, 4))}
    means = {name: np.where(np.isnan(own), np.nanmean(own, axis=0), own) for name, own in tables.items()}
    ours, filled = (Clusterer(n_clusters=5).fit_predict(Views(own)) for own in (tables, means))
    assert adjusted_rand_score(labels, ours) > max(0.7, adjusted_rand_score(labels, filled))


def test_rows_beyond_the_landmarks_are_assigned():
    first, second, labels = four_corners(3000)
    model = Clusterer(overrides={"head.landmarks": 200}, n_clusters=4, random_state=0)
    assert adjusted_rand_score(labels, model.fit_predict(Views(first=first, second=second))) > 0.95


@pytest.mark.parametrize(("count", "width", "spread"), [(2, 10, 2), (3, 200, 15), (5, 10, 2)])
def test_the_number_is_chosen(count, width, spread):
    X = make_blobs(150, width, centers=count, cluster_std=spread, random_state=count)[0]
    model = Clusterer(random_state=0).fit(X)
    assert model.n_clusters_ == count
    assert model.stability().loc[count, "stability"] > 0.9
    assert Clusterer(random_state=0).fit(Dissimilarity(cdist(X, X))).n_clusters_ == count


def clouds():
    rng = np.random.default_rng(0)
    narrow, tables = rng.normal(size=(150, 3)) * [5, 1, 1], planted_factors(150, 50, np.ones((1, 3)))[0]
    yield "narrow", narrow
    yield "noise", rng.normal(size=(60, 500))
    yield "one factor", Views(tables)
    yield "absent", Views(tables | {"a": np.where(rng.random((150, 1)) < 0.5, np.nan, tables["a"])})
    yield "log-normal", np.exp(planted_factors(150, 50)[0]["a"] / 2)
    yield "similarity", Similarity(np.exp(-cdist(narrow, narrow, "sqeuclidean") / 20))


@pytest.mark.parametrize("X", [pytest.param(X, id=name) for name, X in clouds()])
def test_one_gaussian_cloud_has_no_clusters(X):
    with pytest.warns(DataWarning, match="shows no clusters"):
        model = Clusterer(random_state=0).fit(X)
    assert model.n_clusters_ == 1
    assert not model.labels_.any()


def test_word_counts_are_clustered_by_topic_and_not_by_length():
    rng, labels = np.random.default_rng(0), np.arange(150) % 3
    topics = rng.dirichlet(np.full(400, 0.2), 3)
    counts = rng.poisson(topics[labels] * rng.choice([20, 150], (150, 1)))
    assert adjusted_rand_score(labels, Clusterer(n_clusters=3).fit_predict(counts)) > 0.95


def test_a_small_distant_cluster_is_not_merged_to_halve_a_large_one():
    X, labels = make_blobs([270, 20, 10], 20, random_state=0)
    assert adjusted_rand_score(labels, Clusterer(n_clusters=3).fit_predict(X)) == 1


def test_reaching_the_most_clusters_is_warned_of():
    with pytest.warns(DataWarning, match="the most that it tried"):
        Clusterer(overrides={"head.max_clusters": 4}, random_state=0).fit(
            make_blobs(120, 10, centers=4, random_state=0)[0]
        )
