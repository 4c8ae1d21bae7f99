"""`show` and `list`."""

import pytest

from spanfuse.specs.build import load_spec
from spanfuse.specs.nodes import parse_yaml
from spanfuse.specs.space import Space


@pytest.mark.parametrize("spec", ["voaskf", "ahse", "wbsnn"])
def test_the_paths_are_those_that_set_takes(run, spec):
    lines = [line.partition("=") for line in run(f"show {spec} --format paths").out.splitlines()]
    assert load_spec(spec, {path: parse_yaml(value, path) for path, _, value in lines}) == load_spec(spec)
    assert {"head", "calibrate", "encoders.standardize.scale"} <= {path for path, _, _ in lines}


def test_entries_of_one_name_go_by_position(run):
    lines = run(
        "show svc --format paths --set encoders=[pca,standardize,pca] --set encoders.2.whiten=true"
    ).out
    assert {"encoders.0=pca", "encoders.2.whiten=true", "encoders.standardize.views=null"} <= {*lines.split()}


def test_the_tree_has_the_parts_and_what_is_not_a_default(run):
    assert run("show askf --format tree --set head.C=3 --set head.solver=scs").out.splitlines() == [
        "askf  keep_rows=auto",
        "├─ encoders.standardize  scale=auto",
        "├─ encoders.kernel-spectrum  normalize=variance",
        "│  ├─ kernels.rbf  scale=auto",
        "│  │  └─ encoders.derivatives",
        "│  └─ kernels.laplacian  scale=[0.5]",
        "│     ├─ encoders.derivatives",
        "│     ├─ encoders.quantiles",
        "│     └─ encoders.screen",
        "├─ codebook: one-vs-rest",
        "└─ head: minimax-svm  C=3.0  error=squared",
        "   └─ solver: scs",
    ]


def test_the_yaml_keeps_a_declared_search(run, tmp_path):
    (tmp_path / "a.yaml").write_text(
        "extends: svc\nsearch: {head.C: {low: 1e-3, high: 9}, codebook: [dense]}"
    )
    (tmp_path / "b.yaml").write_text(run("show a.yaml").out)
    assert Space.of("b.yaml", {}).written() == Space.of("a.yaml", {}).written()
    assert "search" not in run("show svc").out


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("svm", "accepts: table, similarity, dissimilarity, series, string, graph"),
        ("ridge", "accepts: table"),
        ("pad", "accepts: table, sequence, series, string, graph"),
        ("svm", "  C: 10.0  (number > 0)"),
        ("svm", "  solver: smo  (admm | clarabel | scs | smo)"),
        ("rbf", "  scale: [1.0]  (number > 0 | list of them | auto)"),
        ("smo", "solves: MarginDual, SpectralFusion"),
        ("flame", "goes in: parallel.prune, pruned.prune"),
        ("select", "  members.NAME.each_view: false  (true | false | blend)"),
    ],
)
def test_list_says_what_a_component_accepts(run, name, line):
    assert line in run(f"list {name}").out.splitlines()
