"""A setting that the user wrote acts, or is refused."""

import numpy as np
import pytest
from sklearn.base import clone

from spanfuse import Classifier, Regressor, Similarity, Views, evaluate, load
from spanfuse.errors import SpecError
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_spec
from spanfuse.specs.idle import refuse_idle
from spanfuse.tasks.registry import TASKS

TABLE, PAIRS = {"X": "table"}, {"X": "similarity"}
FIXED = {"head.penalties": [{"use": "l1", "strength": 0.1}]}
X = np.random.default_rng(0).normal(size=(40, 4))
y = X[:, 0]


def vet(spec, overrides, task="regression", forms=TABLE, n_rows=100):
    refuse_idle(spec, overrides, [(TASKS[task], forms)], n_rows)


@pytest.mark.parametrize(
    ("spec", "setting", "value", "idle", "acting"),
    [
        ("sparse", "head.penalties.0.share", 20, {"overrides": FIXED}, {}),
        ("sparse", "head.fraction", 0.9, {"overrides": FIXED}, {}),
        ("sparse", "head.path", 5, {"overrides": {"head.fraction": 0.5}}, {}),
        ("cooperative", "head.penalties.1.strength", 1, {}, {"forms": {"a": "table", "b": "table"}}),
        ("askf-hinge", "head.epsilon", 0.5, {"task": "classification"}, {}),
        ("askf", "head.regression_factor", 1, {"task": "classification"}, {"task": "survival"}),
        ("askf", "encoders.0.scale", "ranks", {"forms": PAIRS}, {}),
        ("askf", "encoders.1.kernels.0.scale", 2, {"forms": PAIRS}, {}),
        ("svc", "head.kernel.scale", 2, {"forms": PAIRS}, {}),
        ("svc", "head.kernel.use", "laplacian", {"forms": PAIRS}, {}),
        ("mlp", "head.smoothing", 0.3, {}, {"task": "classification"}),
        ("bls", "encoders.2.share", 2, {"overrides": {"encoders.2.width": 50}}, {}),
        ("bls", "encoders.1.solver.max_iter", 5, {}, {"overrides": {"encoders.1.norm": "l1"}}),
        ("bls", "hold_out", 0.3, {}, {"n_rows": 1000}),
        ("seed", "head.stop.tol", 0.1, {}, {"overrides": {"hold_out_from": 0}}),
        ("voaskf", "head.nuclear_solver.tol", 0.1, {}, {"overrides": {"head.norm": "nuclear"}}),
    ],
)
def test_a_setting_is_refused_only_where_it_cannot_act(spec, setting, value, idle, acting):
    def attempt(case):
        vet(spec, **case | {"overrides": case.get("overrides", {}) | {setting: value}})

    attempt(acting)
    with pytest.raises(SpecError, match=rf"^overrides: {setting.removesuffix('.use')}: this has no effect"):
        attempt(idle)


def test_the_refusal_names_the_file_and_the_line(tmp_path):
    file = tmp_path / "mine.yaml"
    file.write_text("extends: sparse\nhead:\n  penalties: [{use: l1, strength: 0.1}]\n  fraction: 0.5\n")
    for attempt in (lambda: Regressor(file).fit(X, y), lambda: evaluate(file, X, y)):
        with pytest.raises(SpecError, match=r"mine.yaml, line 4: head.fraction: .*`strength` is `auto`"):
            attempt()


def test_a_later_layer_may_switch_off_a_setting_that_acts_in_its_own_spec(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: sparse\nhead: {path: 7}")
    (tmp_path / "fixed.yaml").write_text("extends: base.yaml\nhead: {fraction: 0.5}")
    (tmp_path / "both.yaml").write_text("extends: sparse\nhead: {path: 7, fraction: 0.5}")
    vet(tmp_path / "base.yaml", FIXED)
    vet({"extends": "sparse", "head": {"path": 7}}, FIXED)
    vet(tmp_path / "fixed.yaml", None)
    with pytest.raises(SpecError, match=r"both\.yaml, line 2: head\.path"):
        vet({"extends": str(tmp_path / "both.yaml")}, {"calibrate": False})


def test_a_listed_part_that_gets_no_view_is_refused():
    def spec(*encoders):
        return {"extends": "askf", "encoders": encoders}

    vet(spec("standardize", "kernel-spectrum"), None, forms=PAIRS)
    with pytest.raises(SpecError, match=r"encoders.0: .*'pca' takes none of the views"):
        vet(spec("pca", "kernel-spectrum"), None, forms=PAIRS)
    with pytest.raises(SpecError, match=r"kernels.1: .*'precomputed' takes none of the views"):
        vet(spec({"use": "kernel-spectrum", "kernels": ["rbf", "precomputed"]}), None)


def test_a_setting_that_acts_on_one_of_several_data_sets_stays():
    cases = [(TASKS["classification"], TABLE), (TASKS["regression"], TABLE)]
    refuse_idle("svc", {"head.epsilon": 0.5}, cases)


def test_a_member_of_select_may_be_meant_for_another_task():
    def spec(head):
        return {"head": {"use": "select", "members": {"one": {"head": head, "task": "regression"}}}}

    vet(spec({"use": "svm", "epsilon": 0.5}), None, "classification")
    with pytest.raises(SpecError, match=r"members.one.head.path"):
        vet(spec({"use": "convex", "path": 5, "fraction": 0.1}), None)


def test_defaults_shipped_values_and_a_codebook_in_regression_are_not_refused():
    vet("sparse", {"head.penalties.l2.strength": 0.1})
    vet("sparse", {"head.penalties": [{"use": "l1", "strength": 0.1, "share": 1}]})
    vet("svc", {"codebook": {"use": "adaptive", "length": 5, "length_trials": 4}})


@pytest.mark.parametrize("name", installed().names("spec"))
def test_a_shipped_spec_passes_by_name_and_written_out(name):
    for source in (name, load_spec(name).settings()):
        vet(source, None, "classification")


def test_an_override_of_a_written_out_spec_is_the_users():
    with pytest.raises(SpecError, match=r"head.epsilon"):
        vet(load_spec("askf").settings(), {"head.epsilon": 0.5}, "classification")


def test_a_loaded_model_and_a_fits_own_choices_can_be_fitted_again(tmp_path):
    views, labels = Views(table=X, pairs=Similarity(X @ X.T)), y > 0
    model = Classifier("askf", random_state=0).fit(views, labels)
    model.save(tmp_path / "model")
    assert clone(load(tmp_path / "model")).fit(Similarity(X @ X.T), labels).classes_.tolist() == [False, True]
    again = Classifier("askf", model.report_["chosen"], random_state=0).fit(views, labels)
    np.testing.assert_array_equal(again.predict(views), model.predict(views))


def test_a_default_that_replaces_the_specs_own_value_is_refused_too():
    for spec, overrides in (
        ("askf", {"head.error": "hinge"}),
        ({"extends": "askf", "head": {"error": "hinge"}}, None),
    ):
        with pytest.raises(SpecError, match="has no effect"):
            refuse_idle(spec, overrides, [(TASKS["survival"], TABLE)])
    refuse_idle("askf-hinge", None, [(TASKS["survival"], TABLE)])
