import numpy as np
import pytest
from scipy.linalg import eigh
from sklearn.decomposition import FactorAnalysis, KernelPCA
from sklearn.metrics.pairwise import rbf_kernel

from samples import HELD, planted_factors
from spanfuse import Classifier, Factors, Regressor, Similarity, Views


def encoded(encoder, X, **settings):
    return Factors({"encoders": [{"use": encoder, **settings}]}).fit(X)


def likeness(first, second):
    return np.abs(np.corrcoef(first.T, second.T)[: first.shape[1], first.shape[1] :])


@pytest.mark.parametrize("width", [30, 400])
def test_group_factors_finds_the_planted_factors_and_their_views_and_places_rows_that_lack_one(width):
    tables, factors = planted_factors(260, width)
    tables["a"][:200:4] = tables["b"][1:200:4] = tables["b"][200:] = np.nan
    model = encoded("group-factors", (X := Views(tables))[:200])
    shares, alike = model.variance_explained().to_numpy().T, likeness(factors[200:], model.transform(X[200:]))
    assert np.array_equal(shares[alike.argmax(axis=1)] > 0.05, HELD)
    assert model.n_components_ == len(HELD)
    assert alike.max(axis=1).min() > 0.93


def test_single_gaps_shrink_neither_the_loadings_nor_the_factors_nor_the_shares():
    tables = planted_factors(200, 60)[0]
    rng = np.random.default_rng(1)
    holed = Views({name: np.where(rng.random(own.shape) < 0.3, np.nan, own) for name, own in tables.items()})
    whole, partial = (encoded("group-factors", X, n_components=4) for X in (Views(tables), holed))
    assert np.linalg.norm(partial.loadings()) == pytest.approx(np.linalg.norm(whole.loadings()), rel=0.05)
    assert whole.transform(holed).std() == pytest.approx(whole.transform(Views(tables)).std(), rel=0.05)
    totals = [one.variance_explained().sum(axis=1) for one in (whole, partial)]
    np.testing.assert_allclose(*totals, atol=0.02)


def test_one_views_factors_span_those_of_classical_factor_analysis():
    X = planted_factors(500, 20)[0]["a"]
    ours, theirs = (
        encoded("group-factors", X, n_components=3).transform(X),
        FactorAnalysis(3).fit_transform(X),
    )
    assert np.linalg.lstsq(ours, theirs)[1].max() / len(X) < 0.01


@pytest.mark.parametrize("encoder", ["group-factors", "cca", "sparse-cca"])
def test_a_views_unit_and_its_constant_columns_change_nothing(encoder):
    tables = planted_factors(80, 20)[0]
    changed = tables | {"a": np.column_stack([1e6 * tables["a"] + 5, np.ones((80, 30))])}
    one, other = (encoded(encoder, Views(own)).transform(Views(own)) for own in (tables, changed))
    np.testing.assert_allclose(np.abs(one), np.abs(other), atol=0.02)


def test_noise_leaves_one_factor_that_explains_next_to_nothing():
    X = Views(dict(zip("ab", np.random.default_rng(0).normal(size=(2, 200, 300)), strict=True)))
    shares = Factors().fit(X).variance_explained()
    assert shares.shape == (2, 1)
    assert shares.max(axis=None) < 0.02


@pytest.mark.parametrize(("shrinkage", "width"), [(0, 6), (0.05, 6), (0.3, 90), (1, 90)])
def test_cca_solves_the_generalised_eigenproblem(shrinkage, width):
    tables = [own - own.mean(axis=0) for own in planted_factors(60, width)[0].values()]
    products, metric = np.hstack(tables).T @ np.hstack(tables), np.zeros((3 * width, 3 * width))
    for at, own in enumerate(tables):
        block = slice(at * width, (at + 1) * width)
        metric[block, block] = (1 - shrinkage) * own.T @ own + shrinkage * np.sum(own**2) * np.eye(width)
    weights = eigh(products, metric)[1][:, :-4:-1]
    model = encoded(
        "cca", X := Views(dict(zip("abc", tables, strict=True))), n_components=3, shrinkage=shrinkage
    )
    np.testing.assert_allclose(
        np.abs(model.loadings()), np.abs(weights / np.linalg.norm(weights, axis=0)), atol=1e-7
    )
    np.testing.assert_allclose(likeness(model.transform(X), np.hstack(tables) @ weights).diagonal(), 1)


def test_kernel_factors_are_kernel_pca_of_the_summed_kernels():
    kernels = [rbf_kernel(own, gamma=0.01) for own in planted_factors(80, 10)[0].values()]
    total = sum(one / (np.trace(one) - one.sum() / len(one)) for one in kernels)
    X = Views({f"k{at}": Similarity(one) for at, one in enumerate(kernels)})
    ours, theirs = (
        Factors("kernel-factors", n_components=4).fit_transform(X),
        KernelPCA(4, kernel="precomputed"),
    )
    np.testing.assert_allclose(likeness(ours, theirs.fit_transform(total)).diagonal(), 1, atol=1e-6)


def few_columns_share_a_factor(n_rows=120):
    rng = np.random.default_rng(0)
    tables, shared = rng.normal(size=(2, n_rows, 100)), rng.normal(size=n_rows)
    tables[0, :, 10:15] += 1.5 * shared[:, None]
    tables[1, :, 70:75] -= 1.5 * shared[:, None]
    return Views(a=tables[0], b=tables[1]), shared


def test_sparse_cca_finds_the_columns_that_go_together_by_either_solver():
    X, shared = few_columns_share_a_factor()
    model = encoded("sparse-cca", X, keep=5, n_components=2)
    first = model.loadings()["factor_1"]
    assert first[first != 0].index.tolist() == [("a", at) for at in range(10, 15)] + [
        ("b", at) for at in range(70, 75)
    ]
    assert likeness(model.transform(X), shared[:, None])[0, 0] > 0.95
    refereed = encoded("sparse-cca", X, keep=5, n_components=1, solver="clarabel")
    np.testing.assert_allclose(refereed.loadings()["factor_1"], first, atol=1e-3)


def test_block_pls_follows_the_target_and_not_the_strongest_factor_and_names_its_columns():
    X, _ = few_columns_share_a_factor(300)
    y = np.arange(300) % 2
    X["a"].data[:, :3] += 1.5 * y[:, None]
    X["b"].data[:, :3] += 1.5 * y[:, None]
    model = Classifier("block-pls").fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.9
    largest = model.loadings()["factor_1"].abs().nlargest(6).index
    assert set(largest) == {(view, at) for view in "ab" for at in range(3)}


@pytest.mark.parametrize("encoder", ["group-factors", "cca", "sparse-cca"])
def test_each_is_an_encoder_before_a_head(encoder):
    tables, factors = planted_factors(200, 30)
    tables["b"][::3] = np.nan
    X, model = Views(tables), Regressor({"encoders": ["standardize", encoder], "head": "ridge"})
    assert model.fit(X[:140], factors[:140, 0]).score(X[140:], factors[140:, 0]) > 0.85
    assert model.loadings().index.get_level_values("view").unique().tolist() == list("abc")


def test_strong_factors_outlast_gaps_in_half_the_cells():
    X = planted_factors(200, 40)[0]["a"]
    assert (
        Factors().fit(np.where(np.random.default_rng(0).random(X.shape) < 0.5, np.nan, X)).n_components_ == 3
    )
