"""The kernels on series, strings and graphs, against their definitions."""

from collections import Counter
from functools import cache
from itertools import product

import networkx as nx
import numpy as np
import pytest

from samples import component
from spanfuse import Sequences
from spanfuse.api import DataError
from spanfuse.testing import check_component

RNG = np.random.default_rng(0)
WORDS = ["".join(RNG.choice(list("ab c"), size)) for size in RNG.integers(0, 9, 24)]
GRAPHS = [nx.gnp_random_graph(size, 0.4, seed=size) for size in range(2, 26)]
for _graph in GRAPHS:
    nx.set_node_attributes(_graph, {node: "CNO"[node * len(_graph) % 3] for node in _graph}, "atom")


def series(n_channels, size=24):
    return [RNG.normal(size=(length, n_channels)) for length in RNG.integers(1, 25, size)]


def require_matrices(settings, items, compare):
    """Among the items, and from a few of them to the others."""
    kernel, expected = (
        component("kernel", settings),
        np.array([[compare(a, b) for b in items] for a in items]),
    )
    np.testing.assert_allclose(kernel.compare_all(items, items), expected, atol=1e-12)
    np.testing.assert_allclose(kernel.compare_all(items[:4], items[4:]), expected[:4, 4:], atol=1e-12)
    assert kernel.compare(items[0], items[1]) == pytest.approx(expected[0, 1])


def cosine(first, second):
    first, second = (Counter(one) or Counter([None]) for one in (first, second))
    dot = lambda a, b: sum(a[key] * b[key] for key in a)  # noqa: E731
    return dot(first, second) / np.sqrt(dot(first, first) * dot(second, second))


@pytest.mark.parametrize(("n_channels", "window"), [(1, 1), (1, 0.1), (3, 1), (3, 0.2), (2, 0)])
def test_warping_is_the_cheapest_path_within_the_band(n_channels, window):
    def distance(a, b):
        a, b = sorted((a, b), key=len)
        reach, cost = np.ceil(window * len(b)), np.full((len(a) + 1, len(b) + 1), np.inf)
        cost[0, 0] = 0
        for i, j in product(range(len(a)), range(len(b))):
            if -reach <= j - i <= reach + len(b) - len(a):
                cost[i + 1, j + 1] = np.sum((a[i] - b[j]) ** 2) + min(
                    cost[i, j], cost[i + 1, j], cost[i, j + 1]
                )
        return np.sqrt(cost[-1, -1])

    require_matrices({"use": "warping", "window": window}, series(n_channels, 10), distance)


@pytest.mark.parametrize(("setting", "factors"), [("slopes", [1, 1]), ("standardize", [1e-3, 50])])
def test_slopes_ignore_the_level_and_standardising_also_the_units(setting, factors):
    kernel, items = component("kernel", {"use": "warping", setting: True}), series(2, 6)
    moved = [one * factors + 7 * at for at, one in enumerate(items)]
    np.testing.assert_allclose(kernel.compare_all(moved, moved), kernel.compare_all(items, items), atol=1e-7)


def test_the_edit_distance_is_levenshteins_over_the_longer_length():
    @cache
    def edits(a, b):
        if not (a and b):
            return len(a + b)
        return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))

    require_matrices("edit-distance", WORDS, lambda a, b: edits(a, b) / max(len(a), len(b), 1))


def test_k_mers_are_counted_with_their_overlaps():
    pairs = lambda word: zip(word, word[1:], strict=False)  # noqa: E731, RUF007
    require_matrices({"use": "k-mer", "k": 2}, WORDS, lambda a, b: cosine(pairs(a), pairs(b)))


def test_weisfeiler_lehman_counts_the_unfolded_subtrees():
    def tree(graph, node, depth):
        below = sorted(tree(graph, one, depth - 1) for one in graph[node]) if depth else []
        return depth, graph.nodes[node]["atom"], tuple(below)

    def trees(graph):
        return [tree(graph, node, depth) for node in graph for depth in range(3)]

    require_matrices(
        {"use": "weisfeiler-lehman", "depth": 2}, GRAPHS[:8], lambda a, b: cosine(trees(a), trees(b))
    )


def test_labels_of_edges_count_and_several_attributes_need_a_label():
    kernel, (single, double) = component("kernel", "weisfeiler-lehman"), (nx.path_graph(3) for _ in "ab")
    nx.set_edge_attributes(double, 2, "label")
    assert kernel.compare(single, double) < kernel.compare(single, nx.relabel_nodes(single, str)) - 0.5
    single.nodes[0].update(atom="C", charge=1)
    with pytest.raises(DataError, match=r"atom, charge.*`label`"):
        kernel.compare(single, double)


@pytest.mark.parametrize(
    ("name", "items"),
    [("warping", series(2)), ("edit-distance", WORDS), ("k-mer", WORDS), ("weisfeiler-lehman", GRAPHS)],
)
def test_it_conforms_and_refuses_another_kind(name, items):
    check_component(component("kernel", name), x=Sequences(items))
    with pytest.raises(DataError, match=f"'{name}' needs a"):
        component("kernel", name).compare(*(GRAPHS[:2] if items is WORDS else WORDS[:2]))


def test_whole_numbers_are_one_label_in_any_type_and_measurements_are_refused():
    def labelled(label):
        graph = nx.path_graph(3)
        nx.set_node_attributes(graph, label, "label")
        return graph

    kernel = component("kernel", "weisfeiler-lehman")
    assert kernel.compare(labelled(6), labelled(np.float32(6))) == pytest.approx(1)
    with pytest.raises(DataError, match=r"not 0\.3"):
        kernel.compare(labelled(6), labelled(0.3))
