"""AEOF's three searches."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from samples import component, digits
from spanfuse import Classifier
from spanfuse.api import Pilot
from spanfuse_plugins.codebooks.adaptive import Adaptive, best_length, relaxed_loss

RNG = np.random.default_rng(0)
LABELS = np.arange(1600) % 8


def pilot(seed=0):
    """Scores from a model that mistakes each even class for the next."""
    rng = np.random.default_rng(seed)
    scores = rng.normal(np.eye(8)[LABELS], 0.2)
    scores[:, 1::2] += 0.8 * np.eye(8)[LABELS][:, ::2]
    return Pilot(scores, LABELS, np.ones(1600))


def accuracy(code, rows):
    return np.mean((rows.scores @ code @ code.T).argmax(axis=1) == rows.labels)


def test_the_gradient_equals_finite_differences():
    angles, rows = RNG.standard_normal((8, 5)), pilot()
    numeric = approx_fprime(angles.ravel(), lambda flat: relaxed_loss(flat.reshape(8, 5), rows, 0.3)[0])
    np.testing.assert_allclose(relaxed_loss(angles, rows, 0.3)[1].ravel(), numeric, atol=1e-6)


@pytest.mark.parametrize("peak", [4, 11, 37, 90])
def test_the_length_search_finds_a_peak_in_few_trials(peak):
    tried = []
    found = best_length(
        lambda length: tried.append(length) or -(np.log(length / peak) ** 2), range(4, 91), 10
    )
    assert len(set(tried)) == len(tried) == 10
    assert found == pytest.approx(peak, rel=0.2)


def test_refinement_alone_improves_a_short_code(ctx):
    code, rows = component("codebook", {"use": "dense", "length": 5}).design(8, ctx, None).matrix, pilot()
    better = Adaptive(steps=100).refine(code, rows, 0.2, lambda one: accuracy(one, rows), ctx)
    assert accuracy(better, pilot(1)) > accuracy(code, pilot(1)) + 0.01


def test_evolution_alone_finds_a_hidden_code(ctx):
    rng = np.random.default_rng(0)

    def drawn():
        return rng.choice([-1.0, 1.0], (4, 6))

    hidden = drawn()
    search = Adaptive(generations=200, patience=50)
    found = search.evolve(drawn(), drawn, lambda code: np.sum(code * hidden), ctx)
    np.testing.assert_array_equal(found, hidden)


@pytest.mark.sweep
def test_the_whole_search_beats_random_codes_on_new_rows_and_pays_for_length(ctx):
    def design(name, draw="a", **settings):
        return component("codebook", {"use": name, **settings}).design(8, ctx.child(draw), pilot).matrix

    searched, drawn = (
        np.mean([accuracy(design(name, draw, length=6), pilot(1)) for draw in "abcde"])
        for name in ("adaptive", "dense")
    )
    assert searched > drawn + 0.01
    assert design("adaptive", length_penalty=0.2).shape[1] < design("adaptive", length_penalty=0).shape[1]


def test_it_serves_as_a_specs_codebook():
    X, new, y, truth = digits()
    overrides = {"codebook": "adaptive", "encoders.enhance.width": 200, "calibrate": False}
    assert Classifier("bls", overrides, random_state=0).fit(X, y).score(new, truth) > 0.93
