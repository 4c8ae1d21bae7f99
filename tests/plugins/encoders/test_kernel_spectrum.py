import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from samples import blobs
from spanfuse import Classifier, Dissimilarity, Similarity, Views
from spanfuse.api import DataError
from spanfuse.data.intake import learn_schema, on_backend
from spanfuse_plugins.encoders.kernel_spectrum import KernelSpectrum

X = np.random.default_rng(0).standard_normal((40, 3)) + 0.5
TRAIN, NEW = X[:30], X[30:]
GRAM = TRAIN @ TRAIN.T
SLOPE = 4 / np.ptp(GRAM)


def encode(ctx, train, new, **settings):
    """The training features, the new rows' features, each column's sign, and the report."""
    schema, x = learn_schema(train, np.ones(len(train), bool))
    fitted, encoded = KernelSpectrum(**settings).apply(on_backend(x, ctx.backend), None, ctx)
    table = encoded.table(ctx.backend)
    others = fitted.transform(on_backend(schema.read(new), ctx.backend), ctx.backend).table(ctx.backend)
    return (
        *(ctx.backend.to_numpy(part.dense()) for part in (table, others)),
        table.facts["sign"],
        fitted.report(),
    )


def tanh(a, b):
    return np.tanh(SLOPE * a @ b.T + 2 - SLOPE * GRAM.max())


KERNELS = [
    ("linear", pairwise.linear_kernel),
    ("tanh", tanh),
    ({"use": "tanh", "slope": 0.3, "offset": -1}, lambda a, b: pairwise.sigmoid_kernel(a, b, 0.3, -1)),
    ({"use": "rbf", "scale": 2}, lambda a, b: pairwise.rbf_kernel(a, b, 2 / TRAIN.var(axis=0).sum())),
    ({"use": "laplacian", "gamma": 0.4}, lambda a, b: pairwise.laplacian_kernel(a, b, 0.4)),
    (
        {"use": "polynomial", "gamma": 0.5, "degree": 2},
        lambda a, b: pairwise.polynomial_kernel(a, b, 2, 0.5, 1),
    ),
]


@pytest.mark.parametrize("extension", ["per-kernel", "summed"])
@pytest.mark.parametrize(("kernel", "reference"), KERNELS)
def test_signed_products_of_the_features_give_the_kernel_back(ctx, kernel, reference, extension):
    train, new, sign, _ = encode(
        ctx, Views(a=TRAIN), Views(a=NEW), kernels=[kernel], normalize="none", extension=extension
    )
    np.testing.assert_allclose(train * sign @ train.T, reference(TRAIN, TRAIN), atol=1e-6)
    np.testing.assert_allclose(new * sign @ train.T, reference(NEW, TRAIN), atol=1e-4)


def test_rank_keeps_the_largest_of_the_pooled_eigenvalues_and_tau_counts_them_all(ctx):
    pooled = np.concatenate([np.linalg.eigvalsh(matrix) for matrix in (GRAM, tanh(TRAIN, TRAIN))])
    train, _, sign, report = encode(
        ctx, Views(a=TRAIN), Views(a=NEW), kernels=["linear", "tanh"], normalize="none", rank=9
    )
    np.testing.assert_allclose(
        np.sort(sign * (train**2).sum(axis=0)), np.sort(pooled[np.argsort(-abs(pooled))[:9]])
    )
    assert report["indefiniteness"] == pytest.approx(-pooled[pooled < 0].sum() / abs(pooled).sum())
    assert report["indefiniteness"] > 0.05


@pytest.mark.parametrize(("rank", "expected"), [("rows", 30), ("all", 33), (500, 33)])
def test_eigenvalues_below_the_cutoff_are_dropped(ctx, rank, expected):
    assert (
        encode(ctx, Views(a=TRAIN), Views(a=NEW), kernels=["linear", "laplacian"], rank=rank)[3]["rank"]
        == expected
    )


def test_the_summed_extension_is_the_pseudoinverse_of_the_sum(ctx):
    kernels = [{"use": "laplacian", "gamma": 0.4}, "tanh"]
    train, new, *_ = encode(
        ctx, Views(a=TRAIN), Views(a=NEW), kernels=kernels, normalize="none", extension="summed", rank=12
    )
    summed = pairwise.laplacian_kernel(X, TRAIN, 0.4) + tanh(X, TRAIN)
    np.testing.assert_allclose(new, summed[30:] @ np.linalg.pinv(summed[:30]) @ train, atol=1e-9)


def test_a_semidefinite_sum_gets_a_ridge_of_the_cutoff(ctx):
    kernels = [{"use": "laplacian", "gamma": 0.4}, "linear"]
    train, new, *_ = encode(
        ctx, Views(a=TRAIN), Views(a=NEW), kernels=kernels, normalize="none", extension="summed", cutoff=1e-3
    )
    parts = pairwise.laplacian_kernel(X, TRAIN, 0.4), X @ TRAIN.T
    ridge = 1e-3 * max(np.linalg.eigvalsh(part[:30])[-1] for part in parts)
    summed = sum(parts)
    np.testing.assert_allclose(
        new, summed[30:] @ np.linalg.solve(summed[:30] + ridge * np.eye(30), train), atol=1e-9
    )


def test_trace_normalisation_scales_by_the_mean_absolute_eigenvalue(ctx):
    whole = Views(s=Similarity(7 * tanh(X, X)))
    train, new, sign, _ = encode(ctx, whole[:30], whole[30:])
    size = np.abs(np.linalg.eigvalsh(tanh(TRAIN, TRAIN))).mean()
    np.testing.assert_allclose(new * sign @ train.T, tanh(NEW, TRAIN) / size, atol=1e-4)


@pytest.mark.parametrize("source", ["table", "whole", "labelled", "diagonal", "distances"])
def test_cosine_normalisation_uses_the_new_rows_own_lengths(ctx, source):
    centred = X - TRAIN.mean(axis=0)
    products = centred @ centred.T
    whole = {
        "table": Views(a=centred),
        "whole": Views(a=Similarity(products)),
        "labelled": Views(a=Similarity(products[:, ::-1], rows=range(40), columns=range(39, -1, -1))),
        "diagonal": Views(a=Similarity(products[:, :30], diagonal=products.diagonal())),
        "distances": Views(a=Dissimilarity(cdist(X, TRAIN))),
    }[source]
    train, new, *_ = encode(ctx, whole[:30], whole[30:], kernels=["linear"], normalize="cosine")
    np.testing.assert_allclose(
        new @ train.T, pairwise.cosine_similarity(centred[30:], centred[:30]), atol=1e-9
    )


def test_cosine_normalisation_says_what_it_lacks(ctx):
    with pytest.raises(DataError, match=r"positive diagonal.*'a: tanh'"):
        encode(ctx, Views(a=TRAIN), Views(a=NEW), kernels=["tanh"], normalize="cosine")
    with pytest.raises(DataError, match="diagonal="):
        encode(ctx, Views(a=Similarity(GRAM)), Views(a=Similarity(NEW @ TRAIN.T)), normalize="cosine")


@pytest.mark.parametrize("squared", [False, True])
def test_euclidean_distances_become_inner_products_around_the_training_mean(ctx, squared):
    whole = Views(d=Dissimilarity(cdist(X, X) ** (2 if squared else 1), squared=squared))
    train, new, *_ = encode(ctx, whole[:30], whole[30:], kernels=["linear"], normalize="none")
    centred = X - TRAIN.mean(axis=0)
    np.testing.assert_allclose(np.r_[train, new] @ train.T, centred @ centred[:30].T, atol=1e-9)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_distance_kernels_ignore_a_huge_offset_without_standardising(ctx, kernel):
    offset = np.array([1e9, 0, -1e8])
    near, far = (encode(ctx, Views(a=TRAIN + by), Views(a=NEW + by), kernels=[kernel]) for by in (0, offset))
    np.testing.assert_allclose(far[1] @ far[0].T, near[1] @ near[0].T, atol=1e-5)


def test_a_kernel_can_be_limited_to_some_views():
    table, y = blobs()
    kernels = [{"use": "rbf", "scale": [1, 10], "views": "a"}, {"use": "linear", "views": ["b"]}]
    x = Views(a=table, b=table, c=Similarity(table @ table.T))
    report = Classifier("askf", {"encoders.1.kernels": kernels}).fit(x, y).report_
    assert list(report["kernel_weights"]) == ["a: rbf(1)", "a: rbf(10)", "b: linear", "c: precomputed"]
    assert sum(report["view_weights"].values()) == pytest.approx(1)


def test_all_eigenpairs_are_kept_even_if_a_kernel_understates_its_matrices(ctx, monkeypatch):
    monkeypatch.setattr("spanfuse_plugins.kernels.distance.DistanceKernel.n_matrices", lambda self: 1)
    kernels = [{"use": "laplacian", "scale": [1, 2]}]
    assert encode(ctx, Views(a=TRAIN), Views(a=NEW), kernels=kernels)[3]["rank"] == 60
