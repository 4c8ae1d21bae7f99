"""Rounding does not change which columns of a pairwise view are read."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from samples import blobs
from spanfuse import Classifier, Dissimilarity, Similarity, load
from spanfuse.api import DataError
from spanfuse.data.block_sketch import BlockSketch

X, Y = blobs(60, spread=3)
D = cdist(X, X)
FORMS = {Similarity: np.exp(-D / 8), Dissimilarity: D}
SHUFFLED, NEW = np.random.default_rng(0).permutation(40), np.arange(40, 60)
ROUNDINGS = {
    "one bit": lambda matrix: np.nextafter(matrix, np.inf),
    "float32": lambda matrix: matrix.astype(np.float32),
    "six digits": lambda matrix: np.char.mod("%.6g", matrix).astype(float),
    "six decimals": lambda matrix: matrix.round(6),
}
# The spec, the columns of the matrix, and the training rows.
LAYOUTS = {
    "whole": ("askf", 60, SHUFFLED),
    "against the training rows": ("askf", 40, SHUFFLED),
    "against landmarks": ("askf-large", 20, SHUFFLED[:30]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", FORMS)
def test_a_rounded_matrix_gives_the_same_scores(form, layout, tmp_path):
    spec, width, rows = LAYOUTS[layout]
    matrix = FORMS[form][:, :width]
    Classifier(spec, random_state=0).fit(form(matrix)[rows], Y[rows]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    expected = model.decision_function(form(matrix)[NEW])
    for rounded in ROUNDINGS.values():
        np.testing.assert_allclose(model.decision_function(form(rounded(matrix))[NEW]), expected, atol=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_the_training_block_shows_the_order_of_the_columns_around_it(form):
    matrix = FORMS[form]
    model = Classifier(random_state=0).fit(form(matrix[:40, :40])[SHUFFLED], Y[SHUFFLED])
    expected = model.decision_function(form(matrix[:40, :40])[SHUFFLED])
    for view in (
        form(matrix[np.ix_(SHUFFLED, SHUFFLED)].round(6)),
        form(matrix[SHUFFLED, :40]),
        form(matrix[:, SHUFFLED])[SHUFFLED],
        form(matrix)[SHUFFLED],
    ):
        np.testing.assert_allclose(model.decision_function(view), expected, atol=1e-3)


def test_a_rounded_matrix_cannot_be_both_plain_and_squared():
    model = Classifier().fit(Dissimilarity(D)[SHUFFLED], Y[SHUFFLED])
    with pytest.raises(DataError, match="squared=False"):
        model.predict(Dissimilarity(D.round(6), squared=True)[NEW])


def awkward_matrices():
    points = np.random.default_rng(0).normal(size=(300, 6))
    distances, centred = cdist(points, points), points - points.mean(axis=0)
    far = np.where(np.arange(300)[:, None] == 0, 1000, points)
    return {
        "nearly diagonal": np.exp(-2 * distances**2),
        "neighbours": (distances < 1.5) / (1 + distances),
        "centred": centred @ centred.T,
        "offset": 100 + distances,
        "outlier": cdist(far, far),
        "tiny": 1e-30 * distances,
    }


@pytest.mark.parametrize("matrix", awkward_matrices().values(), ids=awkward_matrices())
def test_the_sketch_tells_rounding_from_two_rows_that_changed_places(matrix):
    every = np.arange(300)
    sketch, swapped = BlockSketch.learn(matrix, every, every), np.r_[0, 1, 4, 3, 2, 5:300]
    assert sketch.sums.size == 2 * len(matrix)
    assert sketch.is_in(ROUNDINGS["six digits"](matrix), every)
    assert not sketch.is_in(matrix[np.ix_(swapped, swapped)], every)
