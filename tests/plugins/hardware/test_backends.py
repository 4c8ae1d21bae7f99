import numpy as np
import pytest
import scipy.linalg
from sklearn.metrics.pairwise import rbf_kernel

from samples import SPECS, blobs, wine
from spanfuse import Classifier, Views
from spanfuse.api import DenseTable, SpecError
from spanfuse.specs.build import load_backend
from spanfuse_plugins.hardware import numpy_backend
from spanfuse_plugins.hardware.low_rank import low_rank_eigh


def test_the_primitives_match_their_definitions(ctx):
    backend, rows = ctx.backend, np.random.default_rng(0).standard_normal((6, 9))[::-1]
    rows.flags.writeable = False
    gram = backend.gram(backend.asarray(rows))
    np.testing.assert_allclose(backend.to_numpy(gram), np.einsum("ik,jk->ij", rows, rows))
    lower = backend.to_numpy(backend.cholesky(gram))
    np.testing.assert_allclose(np.tril(lower) @ lower.T, rows @ rows.T)
    values, vectors = map(backend.to_numpy, backend.eigh(gram))
    np.testing.assert_allclose((vectors * values) @ vectors.T, rows @ rows.T)
    with pytest.raises(np.linalg.LinAlgError):
        backend.cholesky(-gram)


@pytest.mark.parametrize(
    ("size", "dtype", "tol"), [(70, "f8", 1e-10), (1300, "f8", 1e-10), (1300, "f4", 1e-4)]
)
def test_the_blocked_primitives_match_lapack_and_read_only_the_lower_triangle(ctx, size, dtype, tol):
    backend, rng = ctx.backend, np.random.default_rng(0)
    rows, right = rng.standard_normal((size, 50)) / 20, rng.standard_normal((size, 80))
    total = backend.asarray(np.eye(size, dtype=dtype))
    backend.add_gram(total, backend.asarray(rows.astype(dtype)), 2.0)
    lower = backend.cholesky(backend.asarray(np.tril(backend.to_numpy(total))))
    expected = scipy.linalg.cholesky(np.eye(size) + 2 * rows @ rows.T, lower=True)
    assert backend.to_numpy(lower).dtype == dtype
    np.testing.assert_allclose(backend.to_numpy(lower), expected, atol=tol)
    for transposed in (False, True):
        solved = backend.solve_triangular(lower, backend.asarray(right.astype(dtype)), transposed)
        wanted = scipy.linalg.solve_triangular(expected, right, lower=True, trans=int(transposed))
        np.testing.assert_allclose(backend.to_numpy(solved), wanted, atol=tol)


@pytest.mark.parametrize("total_order", "CF")
@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f8", "f8"), ("f4", "f8")])
@pytest.mark.parametrize("laid_out", [np.array, np.asfortranarray, lambda rows: rows[:, ::2]])
def test_a_large_gram_matrix_is_added_in_place_in_any_layout(monkeypatch, laid_out, dtypes, total_order):
    monkeypatch.setattr(numpy_backend, "_SCIPY_SIZES", range(100))
    rng = np.random.default_rng(0)
    total = np.array(rng.standard_normal((30, 30)), dtypes[0], order=total_order)
    rows = laid_out(rng.standard_normal((30, 12)).astype(dtypes[1]))
    expected = total - 2 * np.einsum("ik,jk->ij", rows, rows)
    load_backend("numpy").add_gram(total, rows, -2.0)
    np.testing.assert_allclose(np.tril(total), np.tril(expected), atol=100 * np.finfo(total.dtype).eps)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_large_factor_comes_from_the_lower_triangle_and_leaves_the_matrix_alone(monkeypatch, dtype):
    monkeypatch.setattr(numpy_backend, "_SCIPY_SIZES", range(100))
    expected = np.tril(np.random.default_rng(0).random((30, 30))) + 3 * np.eye(30)
    backend, matrix = load_backend("numpy"), np.tril(expected @ expected.T).astype(dtype)
    for lower in (backend.cholesky(matrix), backend.cholesky(matrix)):
        assert lower.dtype == dtype
        np.testing.assert_allclose(lower, expected, atol=100 * np.finfo(dtype).eps)
    with pytest.raises(np.linalg.LinAlgError):
        backend.cholesky(-matrix)


@pytest.mark.parametrize("gamma", [1e-4, 0.01, 0.1])
def test_the_low_rank_shortcut_finds_every_pair_above_the_floor(gamma):
    matrix = rbf_kernel(blobs(600, n_columns=2)[0], gamma=gamma)
    values, vectors = low_rank_eigh(matrix, 1e-8)
    exact = np.linalg.eigvalsh(matrix)
    np.testing.assert_allclose(values, exact[exact >= 1e-8 * exact[-1]], rtol=1e-3)
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(values)), atol=1e-7)
    np.testing.assert_allclose(matrix @ vectors, vectors * values, atol=1e-11 * exact[-1])


def test_the_shortcut_declines_what_it_cannot_vouch_for():
    X = blobs(300, n_columns=2)[0]
    hidden = X @ X.T
    # Indefinite, though nothing on the diagonal shows it.
    hidden[5, 7] = hidden[7, 5] = hidden[5, 7] + 0.01
    assert low_rank_eigh(X @ X.T, 1e-8) is not None
    for matrix in (hidden, np.eye(300), np.zeros((300, 300)), np.tanh(X @ X.T / 50) + 1):
        assert low_rank_eigh(matrix, 1e-8) is None


@pytest.mark.sweep
@pytest.mark.parametrize("spec", SPECS)
def test_the_backends_give_the_same_model(spec):
    X, new, y, _ = wine()
    on_numpy, on_torch = (
        Classifier(spec, backend=name, random_state=0).fit(X, y) for name in ("numpy", "torch")
    )
    np.testing.assert_allclose(on_torch.predict_proba(new), on_numpy.predict_proba(new), atol=5e-3)
    expected = on_torch.decision_function(new)
    np.testing.assert_allclose(
        on_torch.set_params(backend="numpy").decision_function(new), expected, atol=1e-9
    )


@pytest.mark.sweep
@pytest.mark.parametrize("spec", SPECS)
def test_torch_gives_input_gradients(spec):
    import torch

    X, y = blobs(40)
    fitted, backend = Classifier(spec).fit(X, y)._model.fitted, load_backend("torch")
    rows = torch.tensor(X[:2] + 0.1, requires_grad=True)
    assert torch.autograd.gradcheck(lambda rows: fitted.decoded(Views(X=DenseTable(rows)), backend), rows)


def test_an_unknown_backend_lists_the_known_ones():
    with pytest.raises(SpecError, match="Did you mean 'torch'"):
        Classifier(backend="pytorch").fit(*blobs())
