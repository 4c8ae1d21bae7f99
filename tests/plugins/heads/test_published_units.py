"""The published ASKF specs do not depend on the unit of a similarity or a dissimilarity."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from samples import blobs
from spanfuse import Classifier, Dissimilarity, Similarity, Views

X, Y = blobs(90)
D = cdist(X, X)
S = np.exp(-(D**2) / np.mean(D**2))
VIEWS = {
    "similarity": lambda unit: Views(near=Similarity(unit * S)),
    "dissimilarity": lambda unit: Views(far=Dissimilarity(unit * D)),
    "beside others": lambda unit: Views(table=X, near=Similarity(unit * S), far=Dissimilarity(D / unit)),
}


def scores(spec, views, overrides=None):
    return Classifier(spec, overrides).fit(views[::2], Y[::2]).decision_function(views[1::2])


@pytest.mark.sweep
@pytest.mark.parametrize("spec", ["voaskf", "askf-ovr"])
@pytest.mark.parametrize("kind", VIEWS)
def test_the_scores_are_the_same_in_any_unit(spec, kind):
    expected = scores(spec, VIEWS[kind](1))
    assert np.mean(expected.argmax(axis=1) == Y[1::2]) > 0.9
    for unit in (1e-40, 1e-3, 1e6):
        np.testing.assert_allclose(scores(spec, VIEWS[kind](unit)), expected, atol=0.01)


def test_the_kernels_of_the_paper_stay_unscaled():
    views = Views(table=X, near=Similarity(S))
    unscaled = scores("voaskf", views, {"encoders.kernel-spectrum.normalize": "none"})
    np.testing.assert_allclose(scores("voaskf", views), unscaled, atol=1e-3)


@pytest.mark.parametrize("spec", ["voaskf", "askf-ovr"])
def test_the_rounding_of_a_matrix_of_low_rank_is_not_learned(spec):
    exact, rounded = (scores(spec, Views(far=Dissimilarity(one))) for one in (D, D.round(4)))
    np.testing.assert_allclose(rounded, exact, atol=0.01)
