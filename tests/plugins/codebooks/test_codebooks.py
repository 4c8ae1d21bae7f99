import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import hadamard

from designs import pairwise
from samples import BACKENDS, CODEBOOKS, KERNEL_SPECS, blobs
from spanfuse import Classifier
from spanfuse.api import Code, Context, SpecError
from spanfuse.specs.build import load_backend, load_spec

NUMPY = load_backend("numpy")


def design(codebook, n_classes, seed=0):
    built = load_spec("askf", {"codebook": codebook}).codebook
    return built.design(n_classes, Context(NUMPY, seed), lambda: None)


@pytest.mark.sweep
@pytest.mark.parametrize("name", CODEBOOKS)
@given(n_classes=st.integers(2, 12) | st.sampled_from([17, 33]), seed=st.integers(0, 10**6))
def test_rows_are_distinct_columns_have_both_signs_and_code_words_decode(name, n_classes, seed):
    code = design(name, n_classes, seed)
    assert len(np.unique(code.matrix, axis=0)) == n_classes
    assert (code.signs.max(axis=0) == 1).all()
    assert (code.signs.min(axis=0) == -1).all()
    np.testing.assert_array_equal(code.decode(code.matrix, NUMPY).argmax(axis=1), np.arange(n_classes))


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_the_shortest_random_code_still_separates_every_pair(name):
    matrix = design({"use": name, "length": 5}, 32).matrix
    assert matrix.shape == (32, 5)
    assert all((matrix[a] * matrix[b] < 0).any() for a in range(32) for b in range(a))
    with pytest.raises(SpecError, match="at least 5"):
        design({"use": name, "length": 4}, 32)


def test_random_codes_follow_the_seed():
    first, again, other = (design("dense", 10, seed).matrix for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_simplex_and_hadamard_are_the_textbook_ones():
    np.testing.assert_allclose(design("simplex", 4).matrix[0], [np.sqrt(3 / 4), *[-1 / np.sqrt(12)] * 3])
    np.testing.assert_array_equal(design("hadamard", 6).matrix, hadamard(8)[:6, 1:])


@pytest.mark.parametrize(
    ("decoder", "expected"),
    [("dot", [-5, 2.5, 2.5]), ("hinge", [-2.5, 0.75, 0.25]), ("weakest", [-3, 0.5, -0.5])],
)
def test_decoders_on_a_case_worked_by_hand(ctx, decoder, expected):
    code = Code(design("one-vs-one", 3).matrix, decoder)
    scores = code.decode(ctx.backend.asarray(np.array([[2, 3, -0.5]])), ctx.backend)
    np.testing.assert_allclose(ctx.backend.to_numpy(scores), [expected])


@pytest.mark.sweep
@pairwise(name=CODEBOOKS, spec=[*KERNEL_SPECS, "bls"], n_classes=[2, 5], backend=BACKENDS)
def test_any_codebook_learns_with_any_head(name, spec, n_classes, backend):
    X, y = blobs(130, n_classes, spread=1)
    model = Classifier(spec, {"codebook": name, "calibrate": False}, random_state=0, backend=backend)
    assert model.fit(X[:70], y[:70]).score(X[70:], y[70:]) > 0.9


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("spec", ["askf", "voaskf"])
def test_margin_heads_read_one_hot_as_one_vs_rest(spec, n_classes):
    X, y = blobs(n_classes=n_classes, spread=4)
    hot, rest = (
        Classifier(spec, {"codebook": name}, random_state=0).fit(X, y) for name in ("one-hot", "one-vs-rest")
    )
    np.testing.assert_allclose(hot.predict_proba(X + 1), rest.predict_proba(X + 1), atol=1e-4)
