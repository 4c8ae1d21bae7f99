"""Search spaces, and `spanfuse tune`."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import toy_plugin
from samples import ALL_SPECS, TABLE, blobs, swept, wave
from spanfuse import Classifier, load
from spanfuse.api import SpecError
from spanfuse.evaluation.comparison import Comparison
from spanfuse.specs.build import load_spec
from spanfuse.specs.nodes import parse_yaml
from spanfuse.specs.search import points
from spanfuse.specs.space import Space
from spanfuse.tuning import search

LINEAR = "head: {use: ridge, ridge: 0.1}\n"
RANGE = "search: {head.ridge: {low: 1e-3, high: 100, log: true}}\n"
QUICK = "tune my.yaml table.csv --cv 2"

PICKY = '''
    from typing import ClassVar

    from spanfuse import api
    from spanfuse_plugins.heads.broad.ridge import RidgeHead

    class Picky(api.Head):
        """Fails above a level."""

        name: ClassVar[str] = "picky"
        search_space: ClassVar = {"level": [1, 2, 3, 4]}
        level: int = 1

        def fit(self, x, y, ctx):
            print("fitting")
            if self.level > 2:
                raise ZeroDivisionError("too high")
            return RidgeHead(ridge=self.level).fit(x, y, ctx)

    @api.hookimpl
    def spanfuse_components():
        return [Picky]
'''


@pytest.fixture
def spec(run):
    def write(text, name="my.yaml"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        return name

    write(LINEAR + RANGE)
    return write


@pytest.fixture
def tune(run, spec):
    return lambda options="", command=QUICK: json.loads(run(f"{command} --json {options}").out)


def space_of(source, overrides=None):
    return Space.of(source, overrides or {}).written()


def kept(file="my-tuned.study.json"):
    return json.loads(Path(file).read_text())["trials"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("head.c: [1, 2]", r"no setting 'c'. Did you mean 'C'\? Valid names"),
        ("head.c: null", "no setting 'c'"),
        ("head.C: {low: 0, high: 1}", "should be greater than 0; got 0"),
        ("hold_out: {low: 0.1, high: 0.9}", "less than or equal to 0.5"),
        ("head.C: [1, big]", "valid number; got 'big'"),
        ("head: [svm, rigde]", "Did you mean 'ridge'"),
        ("head.solver: [smo, cholesky]", "cannot solve"),
        ("head.C: {low: 2, high: 1}", "below `high`"),
        ("head.epsilon: {low: 0, high: 1, log: true}", "above 0"),
        ("head.C: {low: 0.5, high: 2, integer: true}", "whole"),
        ("head.C: {low: 1, high: .inf}", "finite number"),
        ("head.C: {low: 1, high: 2, log: yes please}", "log: should be a valid boolean"),
        ("head.C: {low: 1, hihg: 2}", "Did you mean 'high'"),
        ("head.C: {low: 1}", "high: this setting is required"),
        ("head.solver.max_iter: {low: 1, high: 9, integer: false}", "valid integer"),
        ("head.C: 3", "a list of choices, or a range"),
        ("head.C: []", "a list of choices, or a range"),
        ("defaults: 3", "true or false"),
    ],
)
def test_a_bad_space_is_refused_on_loading_with_its_line(spec, entry, message):
    with pytest.raises(SpecError, match=rf"^my.yaml, line 4: .*{message}"):
        load_spec(spec(f"extends: svc\nsearch:\n  head.bias: [optimal, support]\n  {entry}\n"))


def test_a_search_in_the_wrong_place_is_refused():
    with pytest.raises(SpecError, match="only the outermost spec"):
        load_spec({"head": {"use": "vote", "members": {"a": {"extends": "svc", "search": {"head.C": [1]}}}}})
    with pytest.raises(SpecError, match="cannot be overridden"):
        load_spec("svc", {"search": {"head.C": [1]}})
    with pytest.raises(SpecError, match="Did you mean 'search'"):
        load_spec({"extends": "svc", "serach": {}})


def test_a_fit_and_its_model_file_know_nothing_of_the_search(spec, run):
    assert load_spec("my.yaml") == load_spec(spec(LINEAR, "plain.yaml"))
    assert load_spec("my.yaml", {"head": "svm"}).head.name == "svm"
    run("fit my.yaml table.csv -o model")
    assert "search" not in load("model").report_["spec"]
    assert b"search" not in Path("model").read_bytes()


def test_a_declared_space_replaces_the_defaults_unless_it_asks_for_them():
    usual = space_of("svc")
    assert list(usual) == ["head.C", "head.kernel.scale"]
    assert space_of({"extends": "svc", "search": {"head.C": [1, 2]}}) == {"head.C": [1, 2]}
    both = {"defaults": True, "head.C": [1, 2]}
    assert space_of({"extends": "svc", "search": both}) == usual | {"head.C": [1, 2]}
    assert list(space_of({"extends": "svc", "search": {"head.kernel": None}})) == ["head.C"]


def test_spaces_merge_under_extends_by_path(spec):
    spec(
        "extends: svc\nsearch: {head.C: [1, 2], head.kernel.scale: [1, 3], encoders.0.scale: [auto]}",
        "a.yaml",
    )
    child = {"head.C": None, "encoders.standardize.scale": ["columns"], "head.bias": ["support"]}
    assert space_of({"extends": "a.yaml", "search": child}) == {
        "head.bias": ["support"],
        "head.kernel.scale": [1, 3],
        "encoders.standardize.scale": ["columns"],
    }
    assert list(space_of({"extends": "a.yaml", "head": "minimax-svm"})) == ["head.C", "encoders.0.scale"]
    assert space_of({"extends": "a.yaml", "search": None}) == space_of("svc")


def test_a_setting_given_to_set_is_not_searched_even_in_a_swapped_part():
    left = space_of("askf", {"encoders.1.kernels.0.scale": 2, "encoders.1.kernels.1.scale": 2})
    assert list(left) == ["head.C", "encoders.kernel-spectrum.kernels.laplacian.encoders.screen.power"]
    assert list(space_of("svc", {"head": {"C": 2}})) == ["head.kernel.scale"]
    space = Space.of({"extends": "svc", "search": {"head": ["minimax-svm", "ridge"]}}, {"head.C": 2})
    grid = [point for point, _ in points(space.tree, space.dimensions)]
    assert [getattr(space.spec_at(point).head, "C", None) for point in grid] == [2, None]


@pytest.mark.parametrize("name", swept([name for name in ALL_SPECS if name != "auto"]))
def test_every_shipped_spec_has_a_space_that_starts_from_itself(name):
    space = Space.of(name, {})
    assert space.dimensions
    assert space.spec_at(space.untouched) == load_spec(name)


def test_the_defaults_leave_banks_of_kernels_and_helper_parts_alone():
    assert not any("scale" in path for path in space_of("voaskf"))
    assert not any("circuit" in path or "schedule" in path for path in space_of("ahse"))


def test_the_space_is_shown_as_it_would_be_declared(run):
    shown = parse_yaml(run("tune mlp --show-space").out, "shown")
    assert space_of({"extends": "mlp", **shown}) == space_of("mlp") == shown["search"]
    assert "C: {low: 0.1, high: 1000, log: true}" in run("list svm").out


def test_nothing_to_search_and_no_optuna_are_messages(run, spec, monkeypatch):
    spec(LINEAR + "search: {defaults: false}", "none.yaml")
    assert "none.yaml has nothing to search" in run("tune none.yaml table.csv", 2).err
    monkeypatch.setitem(sys.modules, "optuna", None)
    for name in [name for name in sys.modules if name.startswith("spanfuse.tuning.proposals")]:
        monkeypatch.delitem(sys.modules, name)
    assert "install the extra `tune`" in run(QUICK, 2).err


def test_the_winner_is_a_plain_spec_that_beats_a_poor_start(spec, tune, monkeypatch):
    X, y = wave()
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("table.csv", index=False)
    spec("head: {use: ridge, ridge: 100}", "specs/base.yaml")
    spec("extends: specs/base.yaml\n" + RANGE)
    found = tune("--trials 12 --metric rmse -o best.yaml")
    trials, held = found["trials"], found["held_out"]
    assert trials[0]["params"] == {"head.ridge": 100}
    assert found["search"]["optimistic_score"] == min(trial["score"] for trial in trials)
    assert held["tuned"]["mean"] < held["untouched"]["mean"] / 2
    assert held["difference"]["interval"][1] < 0
    assert (held["n_rows"], found["search"]["n_rows"]) == (24, 96)
    Path("specs/base.yaml").unlink()
    monkeypatch.chdir("specs")
    assert "search" not in Path("../best.yaml").read_text()
    assert load_spec("../best.yaml").head.ridge == found["best_params"]["head.ridge"]


@pytest.mark.parametrize("metric", swept(["accuracy", "log_loss"], ["accuracy"]))
def test_the_text_says_which_is_better_and_which_score_to_distrust(run, spec, metric):
    X, y = blobs(200)
    pd.DataFrame({"noise": np.sin(np.arange(200)) * 1e3, "a": X[:, 0], "b": X[:, 1], "y": y}).to_csv(
        "table.csv"
    )
    spec("encoders: [{use: pca, n_components: 1}]\n" + LINEAR + "search: {encoders.pca.n_components: [1, 3]}")
    text = run(f"{QUICK} --metric {metric}").out
    assert text.splitlines()[1].split() == ["encoders.pca.n_components", "3", "1"]
    assert "the tuned spec is better" in text
    assert "Trial 2 is the best of 2" in text
    assert "optimistic" in text


def test_choices_swap_components_and_each_point_is_tried_once(spec, tune):
    spec(
        "encoders: [pca]\n" + LINEAR + "search:\n  encoders.0: [pca, standardize, null]\n"
        "  encoders.pca.n_components: {low: 1, high: 3}\n  head.ridge: [1, 2]"
    )
    found = tune("--trials 50")
    tried = [tuple(trial["params"].values()) for trial in found["trials"]]
    expected = [("pca", ridge, width) for ridge in (1, 2) for width in (1, 2, 3)]
    expected += [(other, ridge) for other in ("standardize", None) for ridge in (1, 2)]
    assert sorted(tried, key=str) == sorted(expected, key=str)
    # The untouched spec lies outside this space, so it is only compared.
    assert found["held_out"]["untouched"]["mean"] > 0.5


@pytest.mark.parametrize("flag", ["", "--groups patient", "--time day", "--split part"])
def test_the_held_out_rows_never_reach_the_search(toys, spec, tune, monkeypatch, flag):
    X, y = blobs(60)
    rows = np.arange(60)
    roles = {"patient": rows % 15, "day": (rows * 7 % 60) // 2, "part": np.where(rows % 5, "train", "test")}
    role = {name: values for name, values in roles.items() if name in flag}
    pd.DataFrame({"row": rows + 0.5, "a": X[:, 0], **role, "y": y}).to_csv("table.csv", index=False)
    spec("encoders: [spy]\n" + LINEAR + RANGE)
    passed = []
    monkeypatch.setattr(toy_plugin.Unchanged, "transform", lambda _, x, backend: passed.append(x) or x)

    def rows_in(views):
        return {int(row) for x in views for row in x["X"].dense()[:, 0]}

    searched, fill = set(), search.Searcher.fill

    def watched(*arguments):
        fill(*arguments)
        searched.update(rows_in([*passed, *(x for x, *_ in toy_plugin.SEEN)]))
        passed.clear()

    monkeypatch.setattr(search.Searcher, "fill", watched)
    found = tune(f"--trials 3 {flag}")
    held = rows_in(passed)
    assert held == set(rows) - searched
    assert len(held) == found["held_out"]["n_rows"] == 12
    assert rows_in(x for x, *_ in toy_plugin.SEEN) == searched
    held, searched = list(held), list(searched)
    assert "groups" not in flag or set(roles["patient"][held]).isdisjoint(roles["patient"][searched])
    assert "time" not in flag or roles["day"][held].min() > roles["day"][searched].max()
    assert "split" not in flag or set(roles["part"][held]) == {"test"}


def test_a_failing_trial_is_recorded_and_if_all_fail_the_cause_is_shown(install_plugin, run, spec, tune):
    install_plugin("picky", PICKY)
    spec("head: picky")
    errors = {trial["params"]["head.level"]: trial["error"] for trial in tune()["trials"]}
    assert [errors[level] and errors[level].partition(": ")[2] for level in range(1, 5)] == [
        None,
        None,
        *["ZeroDivisionError: too high"] * 2,
    ]
    spec("head: picky\nsearch: {head.level: [3, 4]}")
    assert "Every trial failed, 2 of the 2 with: my.yaml, on the" in run(f"{QUICK} -o b", 2).err
    assert not Path("b").exists()


def test_an_interrupted_search_goes_on_as_if_it_never_was(run, tune, monkeypatch):
    whole, calls, fit = tune("--trials 13 -o whole.yaml"), [], Comparison._predict_fold

    def interrupted(comparer, attempt, fold):
        calls.append(attempt.title)
        if len(calls) == 24:
            raise KeyboardInterrupt
        return fit(comparer, attempt, fold)

    monkeypatch.setattr(Comparison, "_predict_fold", interrupted)
    assert "Interrupted after 11 finished trials" in run(f"{QUICK} --trials 13", 130).err
    assert not Path("my-tuned.yaml").exists()
    assert tune("--trials 13")["trials"] == whole["trials"]
    assert calls[24:].count("my.yaml") == 4


def test_the_time_limit_counts_earlier_runs(tune):
    assert len(tune("--time-limit 0")["trials"]) == len(tune("--time-limit 0")["trials"]) == 1
    assert len(tune("--time-limit 1000 --trials 3")["trials"]) == 3


def test_a_study_of_another_search_is_refused_by_name(run, spec, tune):
    tune("--trials 1")
    before = Path("my-tuned.study.json").read_bytes()
    spec(LINEAR + "search: {head.ridge: [1, 2]}", "other/my.yaml")
    for command, name in {
        f"{QUICK} --drop a": "data",
        f"{QUICK} --set encoders=[standardize]": "spec",
        QUICK.replace("my", "other/my"): "search space",
        f"{QUICK} --cv 3": "folds (2 there, 3 here)",
        f"{QUICK} --seed 1": "seed (0 there, 1 here)",
        f"{QUICK} --metric mcc": "metric (accuracy there, mcc here)",
        f"{QUICK} --class-weight balanced": "class weights (None there, balanced here)",
        f"{QUICK} --hold-out 0.4": "held-out rows (9 there, 18 here)",
    }.items():
        assert f"It differs in: {name}. " in run(command, 2).err
    assert Path("my-tuned.study.json").read_bytes() == before
    Path("notes.json").write_text("{}")
    assert "not a study" in run(f"{QUICK} --study notes.json", 2).err


def test_a_study_of_another_release_is_refused_and_left_as_it_is(run, tune, monkeypatch):
    tune("--trials 1")
    before = Path("my-tuned.study.json").read_bytes()
    monkeypatch.setattr("spanfuse.tuning.store.version", lambda _: "99")
    assert "It differs in: release (" in run(QUICK, 2).err
    assert Path("my-tuned.study.json").read_bytes() == before


def test_a_study_with_an_infinite_setting_resumes(spec, tune):
    spec("head: {use: minimax-svm, p: .inf}\nsearch: {head.C: [1, 10]}")
    first = tune("--trials 1")["trials"]
    assert tune("--trials 2")["trials"][:1] == first


def test_no_output_goes_over_an_input(run, spec):
    spec("extends: my.yaml", "middle.yaml")
    spec("extends: middle.yaml", "top.yaml")
    for option in ("-o top.yaml", "-o middle.yaml", "-o my.yaml", "-o table.csv", "--study table.csv"):
        assert "over the input" in run(f"tune top.yaml table.csv {option}", 2).err
    assert "Two outputs" in run(f"{QUICK} -o same --study same", 2).err


def test_rows_that_cannot_be_held_out_are_a_message(run, spec):
    TABLE.assign(part=np.arange(45) % 2, site=pd.factorize(TABLE.kind)[0]).to_csv("table.csv", index=False)
    assert "Cannot hold out 20% of 45 rows" in run(f"{QUICK} --target kind --groups site", 2).err
    assert "Give only one" in run(f"{QUICK} --target kind --split part --hold-out 0.3", 2).err


@pytest.mark.slow
def test_matrices_are_tuned_without_the_kernels_that_they_do_not_use(tune):
    X, y = blobs(60)
    np.save("d.npy", cdist(X, X))
    np.save("y.npy", y)
    found = tune("--metric log_loss --trials 3", "tune askf --dissimilarity d=d.npy --target y.npy --cv 2")
    assert [path.split(".")[-2] for path in found["search"]["space"]] == ["head", "rbf", "laplacian"]
    assert found["held_out"]["tuned"]["mean"] < 0.5
    np.save("s.npy", np.exp(-cdist(X, X)))
    found = tune("--trials 2 --study s.json", "tune askf --similarity s=s.npy --target y.npy --cv 2")
    assert list(found["search"]["space"]) == ["head.C"]


@pytest.mark.slow
@pytest.mark.filterwarnings("default::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "name", ["askf", "voaskf", "askf-ovr", "askf-large", "svc", "bls", "seed", "path", "ahse", "mlp", "wbsnn"]
)
def test_a_shipped_spec_is_tuned_untouched(tune, name):
    found = tune("--trials 3", f"tune {name} table.csv --cv 2")
    assert [trial["error"] for trial in found["trials"]] == [None] * 3
    X, y = TABLE[list("abcd")], TABLE.kind
    assert Classifier(found["output"], {"calibrate": False}, random_state=0).fit(X, y).score(X, y) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_search_loses_no_finished_trial(tune, ending, status):
    command = "tune my.yaml wine --cv 10 --trials 40"
    arguments = [sys.executable, "-m", "spanfuse", *command.split()]
    with subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(line.startswith("trial 12 ") for line in process.stderr)
        time.sleep(0.02)
        process.send_signal(ending)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == status
    finished = kept()
    assert 12 <= len(finished) < 40
    resumed = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert resumed.stderr.count("\ntrial ") == 40 - len(finished)
    assert kept()[: len(finished)] == finished
    tune("-o whole.yaml", command)
    assert kept() == kept("whole.study.json")
    assert Path("my-tuned.yaml").read_text() == Path("whole.yaml").read_text()
