import json

import numpy as np
import pytest

from samples import ALL_SPECS, UNLABELLED_SPECS
from spanfuse.api import SpecError
from spanfuse.specs.build import load_spec
from spanfuse_plugins.heads.kernel.minimax_svm import MinimaxSvm


@pytest.fixture
def written(tmp_path):
    def write(text, name="my.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def test_mappings_merge_and_lists_replace(written):
    spec = load_spec(
        written(
            "extends: askf\n"
            "encoders:\n"
            "  - {use: kernel-spectrum, kernels: [{use: rbf, scale: [0.1, 1, 10]}, tanh]}\n"
            "head: {p: 3, solver: {gap: 1e-3}}\n"
        )
    )
    assert [kernel.name for kernel in spec.encoders[0].kernels] == ["rbf", "tanh"]
    assert (spec.head.name, spec.head.C, spec.head.p) == ("minimax-svm", "auto", 3)
    assert (spec.head.solver.name, spec.head.solver.gap) == ("smo", 0.001)


def test_another_use_starts_afresh_and_the_same_one_merges():
    assert load_spec({"extends": "voaskf", "head": "svm"}).head.C == 10
    assert load_spec({"extends": "askf-ovr", "head": "joint-svm"}).head.spectrum == "separate"


def test_a_file_that_is_edited_is_read_anew(written):
    assert [load_spec(written(f"extends: askf\nhead: {{C: {C}}}")).head.C for C in (1, 2, 1)] == [1, 2, 1]


def test_extends_is_relative_to_the_file(written):
    written("extends: svc\nhead: {C: 2}", "sub/base.yaml")
    assert load_spec(written("extends: base.yaml\ncalibrate: false", "sub/child.yaml")).head.C == 2


@pytest.mark.parametrize("name", ALL_SPECS + UNLABELLED_SPECS)
def test_a_resolved_spec_is_strict_json_and_builds_the_same_spec(name):
    spec = load_spec(name, {"head.p": float("inf")} if name == "askf" else None)
    assert load_spec(json.loads(json.dumps(spec.settings(), allow_nan=False))) == spec


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(written, encoding):
    assert load_spec(written("extends: svc\r\nhead:\r\n  C: 3  # größer\r\n".encode(encoding))).head.C == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("extends: askf\nhead:\n  p: 2\n  c: 1", ["line 4", "head.c", "Did you mean 'C'", "'solver'"]),
        (
            "extends: askf\n\ncodebook: one-vs-on",
            ["line 3", "codebook", "Did you mean 'one-vs-one'", "'simplex'"],
        ),
        ("extends: askff", ["line 1", "Did you mean 'askf'"]),
        ("extends: askf\nencoder: []", ["line 2", "Did you mean 'encoders'"]),
        ("extends: askf\nhead:\n  C: -1", ["line 3", "head.C", "greater than 0", "-1"]),
        ("extends: askf\nhead:\n  C: true", ["line 3", "head.C", "number"]),
        ("extends: askf\nhead:\n  C: .nan", ["line 3", "head.C"]),
        ("extends: voaskf\nhead:\n  norm: nuclaer", ["line 3", "head.norm", "Did you mean 'nuclear'"]),
        ("extends: askf\nhead:\n  solver: fista", ["line 3", "'fista'", "'minimax-svm'", "'clarabel'"]),
        ("extends: askf\nhead:\n  solver: null", ["line 3", "head.solver", "required"]),
        ("extends: askf\nhead: rbf", ["line 2", "no head 'rbf'", "name of a kernel"]),
        (
            "head: svm\nencoders:\n- standardize\n- use: kernel-spectrum\n"
            "  kernels:\n  - use: rbf\n    scale:\n    - 1\n    - 0",
            ["line 9", "encoders.1.kernels.0.scale.1"],
        ),
        (
            "head: svm\nencoders: [{use: kernel-spectrum, rank: row}]",
            ["encoders.0.rank", "Did you mean 'rows'"],
        ),
        ("head: null", ["head", "required", "'svm'"]),
        ("head: {C: 1}", ["line 1", "`use`"]),
        ("head: svm\nhead: svm", ["line 2", "duplicate"]),
        ("head: svm\n\tcalibrate: true", ["line 2", "not valid YAML"]),
        ('head: {C: !!int ""}', ["not valid YAML"]),
        ("- svc", ["a spec is a mapping"]),
        ("extends: my.yaml", ["circle", "my.yaml -> my.yaml"]),
        ("extends: gone.yaml", ["no file", "gone.yaml"]),
        ("head: &a [*a]", ["nested"]),
        (
            "a0: &a0 [0, 0]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)),
            ["100,000"],
        ),
    ],
)
def test_an_error_gives_the_file_the_place_and_the_valid_names(written, text, expected):
    with pytest.raises(SpecError) as caught:
        load_spec(written(text))
    assert [part for part in ["my.yaml", *expected] if part not in str(caught.value)] == []


def test_an_inherited_fault_is_placed_in_the_file_that_has_it(written):
    written("extends: askf\nhead: {C: 0}", "base.yaml")
    with pytest.raises(SpecError, match=r"base\.yaml, line 2: head\.C"):
        load_spec(written("extends: base.yaml"))


@pytest.mark.parametrize(
    "text", ["head: !!python/object/apply:os.mkdir ['{}']", "head: {{use: os.mkdir, path: '{}'}}"]
)
def test_loading_a_spec_runs_no_code(written, tmp_path, text):
    with pytest.raises(SpecError):
        load_spec(written(text.format(tmp_path / "made")))
    assert not (tmp_path / "made").exists()


def test_overrides_reach_defaults_and_list_entries():
    spec = load_spec(
        "voaskf",
        {
            "head.solver.tol": np.float64(1e-6),
            "encoders.kernel-spectrum.kernels.rbf.scale": 2,
            "encoders.1.kernels.1.slope": 0.5,
            "encoders.kernel_spectrum.rank": np.int64(7),
        },
    )
    spectrum = spec.encoders[1]
    assert (spec.head.solver.tol, spectrum.rank) == (1e-6, 7)
    assert (spectrum.kernels[0].scale, spectrum.kernels[1].slope) == ([2], 0.5)


@pytest.mark.parametrize("swap", ["head", "head.use"])
def test_a_part_is_swapped_before_its_settings_change(swap):
    head = load_spec("askf", {"head.beta": 3, swap: "joint-svm"}).head
    assert (head.name, head.beta, head.C) == ("joint-svm", 3, 0.1)


def test_null_switches_a_part_off_and_keeps_positions():
    spec = load_spec("askf", {"encoders.standardize": None, "encoders.1.rank": 5, "codebook": None})
    assert ([(part.name, part.rank) for part in spec.encoders], spec.codebook) == (
        [("kernel-spectrum", 5)],
        None,
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"head.c": 1}, "Did you mean 'C'"),
        ({"head__C": 1}, "Did you mean 'head.C'"),
        ({"haed.C": 1}, "Did you mean 'head'"),
        ({"encoders.5.rank": 1}, "no entry '5'"),
        ({"encoders.standardise.views": "a"}, "Did you mean 'standardize'"),
        ({"head.C.x": 1}, "set as a whole"),
        ({"codebook": None, "codebook.length": 3}, "switched off"),
        ({"encoders": ["standardize"] * 2, "encoders.standardize.views": "a"}, "by its position"),
        (["head.C"], "must be a dict"),
    ],
)
def test_an_unknown_path_is_an_error(overrides, message):
    with pytest.raises(SpecError, match=message):
        load_spec("askf", overrides)


@pytest.mark.usefixtures("toys")
def test_members_extend_specs_merge_by_name_and_switch_off(written):
    written(
        "head:\n  use: average\n  members:\n    a: svc\n    b: {extends: askf, head: {C: 2}}\n    c: svc",
        "base.yaml",
    )
    child = written("extends: base.yaml\nhead: {members: {a: null, b: {head: {p: 4}}}}")
    members = load_spec(child, {"head.members.c.head.C": 3}).head.members
    assert list(members) == ["b", "c"]
    assert (members["b"].head.C, members["b"].head.p, members["c"].head.C) == (2, 4, 3)


def test_a_component_built_in_python_takes_names_and_goes_into_a_spec():
    assert load_spec({"head": MinimaxSvm(solver="scs", C=2)}).head == MinimaxSvm(solver={"use": "scs"}, C=2)


def test_a_path_object_is_taken_as_its_text(tmp_path):
    spec = {"encoders": [{"use": "pretrained", "model": tmp_path}], "head": "ridge"}
    assert load_spec(spec).encoders[0].model == str(tmp_path)
