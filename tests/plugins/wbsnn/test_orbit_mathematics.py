"""WBSNN's phases 1 and 2 against the paper's statements, and its operators written out as matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from samples import component, target
from spanfuse.api import Context, Target
from spanfuse.specs.build import load_backend
from spanfuse.tasks.registry import REGRESSION
from spanfuse_plugins.wbsnn.dictionary import Dictionary, sum_gated_terms
from spanfuse_plugins.wbsnn.discovery import Powers, descend_weights, mismatch, partition

SEEDS, WIDTHS = st.integers(0, 10**6), st.integers(1, 9)
SHIFTS, EXACT = ["cyclic", "backward"], ["rank-one", "pseudoinverse"]
CTX = Context(load_backend("numpy"))


def powers_of(shift, width, n_depths):
    return Powers.of(component("shift", shift).successors(width), n_depths)


def orbit(shift, weights, x, n_depths):
    powers = powers_of(shift, len(x), n_depths)
    return np.exp(powers.log_gains(np.log(weights))) * x[powers.sources]


def as_matrix(shift, weights):
    """Definition 3.1, or Eq. 1."""
    return (
        np.roll(np.eye(len(weights)), 1, axis=1) if shift == "cyclic" else np.eye(len(weights), k=1)
    ) * weights


def test_the_shift_gives_the_papers_example():
    found = orbit("cyclic", np.array([2, 3, 5, 7]), np.array([1, 10, 100, 1000]), 3)
    np.testing.assert_allclose(found[2], [1500, 35000, 14, 60])


@given(st.sampled_from(SHIFTS), WIDTHS, SEEDS)
def test_the_tables_are_the_operators_powers(shift, width, seed):
    weights, x = np.random.default_rng(seed).uniform(0.3, 2, (2, width))
    expected = [np.linalg.matrix_power(as_matrix(shift, weights), depth) @ x for depth in range(2 * width)]
    np.testing.assert_allclose(orbit(shift, weights, x, 2 * width), expected)


@given(WIDTHS, st.integers(1, 40), SEEDS)
def test_lemma_3_6_whole_turns_only_rescale(width, depth, seed):
    rng = np.random.default_rng(seed)
    weights, (turns, rest) = rng.uniform(0.3, 2, width), divmod(depth, width)
    points = orbit("cyclic", weights, rng.standard_normal(width), depth + 1)
    np.testing.assert_allclose(points[depth], weights.prod() ** turns * points[rest])


@given(st.sampled_from(EXACT), WIDTHS, SEEDS)
def test_theorem_3_7_each_subset_is_interpolated_exactly(name, width, seed):
    rng = np.random.default_rng(seed)
    weights, (X, Y) = rng.uniform(0.5, 1.5, width), rng.standard_normal((2, 3 * width, width))
    points = np.array([orbit("cyclic", weights, x, width)[rng.integers(width)] for x in X])
    subsets = partition(points, width, len(X), 1e-3)
    assert sorted(np.concatenate(subsets)) == list(range(len(X)))
    for own in subsets:
        matrix = component("interpolator", name).interpolate(points[own], Y[own])
        np.testing.assert_allclose(points[own] @ matrix, Y[own], atol=1e-8)


@given(st.sampled_from(EXACT), st.integers(1, 8), SEEDS)
def test_theorem_a_1_holds_for_sequences_however_far_they_are_padded(name, n_rows, seed):
    rng = np.random.default_rng(seed)
    sequences = [rng.standard_normal(length) for length in rng.integers(12, 20, n_rows)]
    weights, depths, Y = (
        rng.uniform(0.5, 1.5, 60),
        rng.integers(1, 4, n_rows),
        rng.standard_normal((n_rows, 3)),
    )
    maps = []
    for width in (20, 60):
        padded = [np.pad(x, (0, width - len(x))) for x in sequences]
        points = np.array(
            [orbit("backward", weights[:width], x, 4)[at] for x, at in zip(padded, depths, strict=True)]
        )
        maps.append(component("interpolator", name).interpolate(points, Y))
        np.testing.assert_allclose(points @ maps[-1], Y, atol=1e-9)
    # The operator is bounded: more room changes nothing in it.
    np.testing.assert_allclose(maps[1], np.pad(maps[0], ((0, 40), (0, 0))), atol=1e-9)


@given(WIDTHS, SEEDS)
def test_lemma_3_10_noise_decays_in_the_vanishing_regime(width, seed):
    rng = np.random.default_rng(seed)
    weights, product = rng.uniform(0.3, 2, width), rng.uniform(0.1, 0.8)
    weights *= (product / weights.prod()) ** (1 / width)
    lengths = np.linalg.norm(orbit("cyclic", weights, rng.standard_normal(width), 100 * width), axis=1)
    bounds = product ** (np.arange(len(lengths)) // width) * lengths[:width].max()
    assert (lengths <= bounds * (1 + 1e-9)).all()
    assert lengths[-1] < 1e-8 * lengths[:width].max()


@pytest.mark.parametrize("weight", [1e-3, 0.8, 50])
def test_every_depth_keeps_its_size_where_the_products_leave_the_floats(weight):
    gains = powers_of("cyclic", 500, 500).unit_gains(np.full(500, np.log(weight)), np.full(500, 4.0))
    np.testing.assert_allclose(gains, 0.5)


@pytest.mark.parametrize("shift", SHIFTS)
def test_delta_and_its_gradient_match_the_brute_force_form(shift):
    rng = np.random.default_rng(0)
    rows, aims, start = rng.standard_normal((40, 6)) / 2, rng.uniform(-1, 1, 40), rng.normal(0, 0.2, 6)
    powers = powers_of(shift, 6, 5)

    def misses(log_weights):
        matrices = [np.linalg.matrix_power(as_matrix(shift, np.exp(log_weights)), at) for at in range(5)]
        return np.array([(np.tanh((rows @ matrix.T).sum(axis=1)) - aims) ** 2 for matrix in matrices])

    delta, slope, depths = mismatch(powers, start, rows, aims)
    assert delta == pytest.approx(misses(start).min(axis=0).mean())
    np.testing.assert_array_equal(depths, misses(start).argmin(axis=0))
    np.testing.assert_allclose(
        slope, approx_fprime(start, lambda at: misses(at).min(axis=0).mean()), atol=1e-6
    )
    assert (
        mismatch(powers, descend_weights(powers, start, rows, aims, 100, 0.01), rows, aims)[0] < 0.9 * delta
    )


@given(st.integers(1, 6), st.integers(1, 6), SEEDS)
def test_the_partition_is_the_greedy_one_by_rank(cap, most, seed):
    # Few directions, so that zeros, copies and dependent points abound.
    points = np.random.default_rng(seed).integers(-1, 2, (80, 4)) * np.array([1.0, 1, 1, seed % 2])
    left, expected = [at for at in range(80) if points[at].any()], []
    while left and len(expected) < most:
        expected.append([])
        for at in list(left):
            own = [*expected[-1], at]
            if len(own) <= cap and np.linalg.matrix_rank(points[own]) == len(own):
                expected[-1].append(at)
                left.remove(at)
    assert [own.tolist() for own in partition(points, cap, most, 1e-3)] == expected


def test_the_ridge_interpolator_is_scikit_learns_ridge():
    rng = np.random.default_rng(0)
    points, targets = rng.standard_normal((4, 9)), rng.standard_normal((4, 2))
    expected = Ridge(0.1 * np.sum(points**2) / 4, fit_intercept=False).fit(points, targets).coef_.T
    found = component("interpolator", {"use": "ridge", "penalty": 0.1}).interpolate(points, targets)
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("shift", SHIFTS)
@pytest.mark.parametrize("n_rows", [3, 20])
def test_the_contraction_and_the_sizes_match_eq_5_term_by_term(shift, n_rows):
    rng, powers = np.random.default_rng(0), powers_of(shift, 5, 4)
    weights, rows, maps = (
        rng.uniform(0.5, 2, 5),
        rng.standard_normal((n_rows, 5)),
        rng.standard_normal((6, 5, 2)),
    )
    gates, scales = rng.standard_normal((n_rows, 6, 4)), rng.random((6, 4))
    dictionary = Dictionary(powers.sources % 5, np.exp(powers.log_gains(np.log(weights))), maps, scales)
    matrices = [np.linalg.matrix_power(as_matrix(shift, weights), depth) for depth in range(4)]
    terms = np.einsum("lij,nj,kic->nklc", matrices, rows, maps)
    expected = np.einsum("nkl,kl,nklc->nc", gates, scales, terms)
    np.testing.assert_allclose(sum_gated_terms(dictionary.arrays(), gates, rows, np), expected)
    np.testing.assert_allclose(dictionary.sizes(rows), np.sqrt(np.mean(terms**2, axis=(0, 3))))


@pytest.mark.parametrize("name", ["stratified", "k-centre"])
def test_the_samplers_reach_every_class_and_every_tenth_first(name):
    rng, sampler = np.random.default_rng(0), component("sampler", name)
    rows, labels = rng.standard_normal((200, 3)), np.r_[np.zeros(197, int), 1, 1, 2]
    picked = sampler.pick(rows, target(labels), 20, CTX)
    assert (len(set(picked)), sorted(labels[picked[:3]])) == (20, [0, 1, 2])
    values = rng.permutation(200)[:, None] * 1.0
    picked = sampler.pick(rows, Target(values, None, None, np.ones(200), task=REGRESSION), 10, CTX)
    assert sorted(values[picked, 0] // 20) == list(range(10))


def test_k_centre_takes_the_farthest_row_each_time():
    rows = np.random.default_rng(0).standard_normal((60, 3))
    picked = component("sampler", "k-centre").pick(rows, target(np.zeros(60, int)), 12, CTX)
    for at in range(1, 12):
        assert picked[at] == cdist(rows, rows[picked[:at]]).min(axis=1).argmax()
