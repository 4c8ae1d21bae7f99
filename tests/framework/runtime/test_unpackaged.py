"""Components from a notebook cell, a script or --plugin, here and on workers."""

import json
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from samples import blobs
from spanfuse import Classifier, load
from spanfuse.api import Code, Codebook, Encoder, PluginError, SpecError, register
from spanfuse.runtime.registry import installed
from spanfuse.runtime.unpackaged import load_plugin_file

SOURCE = '''
from __future__ import annotations
from dataclasses import dataclass
import numpy as np
from pydantic import PositiveFloat
from spanfuse.api import DenseTable, Encoder, Map, Views, hookimpl, register

FACTOR = 1.0

@dataclass(frozen=True)
class Damped(Map):
    factor: float

    def transform(self, x, backend):
        return Views({name: DenseTable(self.factor * view.dense()) for name, view in x.items()})

@register
class Damp(Encoder):
    """Scale every column."""

    name = "damp"
    by: PositiveFloat = 1.0

    def fit(self, x, y, ctx):
        fitted = Damped(FACTOR * self.by)
        return fitted, fitted.transform(x, ctx.backend)
'''
HOOKS = """
from pathlib import Path

@hookimpl
def spanfuse_components():
    return [Damp]

@hookimpl
def spanfuse_specs():
    return [Path(__file__).with_name("damped.yaml")]
"""
USING = "svc iris --set encoders=[damp]"


@pytest.fixture(autouse=True)
def forgotten():
    yield
    installed.cache_clear()
    for name in ("my", "json_plugin"):
        sys.modules.pop(name, None)


def repeating(times, name="repeat", held=None):
    class Repeat(Codebook):
        def design(self, n_classes, ctx, pilot):
            return held or Code(np.tile(np.eye(n_classes), times))

    Repeat.name = name
    return Repeat


def code_length(model):
    return model.fit(*blobs()).report_["code_length"]


def test_registering_again_replaces():
    model = Classifier("svc", {"codebook": "repeat"})
    for times in (2, 3):
        register(repeating(times))
        assert code_length(model) == 3 * times


@pytest.mark.parametrize(
    ("item", "cause"),
    [(repeating(1, "simplex"), "'spanfuse' has the codebook"), (Encoder, "a `name`"), (3, "not a subclass")],
)
def test_what_cannot_be_registered(item, cause):
    with pytest.raises(PluginError, match=cause):
        register(item)


def test_a_pickle_brings_its_components_and_yields_to_local_ones():
    sent = []
    for times in (2, 3):
        register(repeating(times))
        sent.append(pickle.dumps(Classifier("svc", {"codebook": "repeat"})))
    assert code_length(pickle.loads(sent[0])) == 9
    installed.cache_clear()
    assert [code_length(pickle.loads(one)) for one in sent] == [6, 9]


def test_one_that_cannot_be_pickled_troubles_only_those_who_need_it():
    register(repeating(2, held=threading.Lock()))
    sent = pickle.dumps(Classifier("svc"))
    installed.cache_clear()
    model = pickle.loads(sent)
    assert code_length(model) == 3
    with pytest.raises(SpecError, match="cannot be pickled"):
        code_length(model.set_params(codebook="repeat"))


def test_a_file_is_used_saved_and_asked_for_again(run):
    Path("my.py").write_text(SOURCE)
    assert "Scale every column. [my]" in run("--plugin my.py list encoders").out
    run(f"fit {USING} -o m --plugin my.py")
    installed.cache_clear()
    assert "from the module 'my'. A model file holds no code" in run("predict m iris", 2).err
    assert run("predict m iris --plugin my.py").out.count("\n0") == 50


@pytest.mark.slow
def test_a_model_opens_after_its_code_has_moved(tmp_path):
    (tmp_path / "my.py").write_text(SOURCE)
    fit = "from spanfuse import *\nClassifier('svc', {'encoders': 'damp'}).fit([[0], [1]], [0, 1]).save('m')"
    output_of("-c", SOURCE + fit, cwd=tmp_path)
    load_plugin_file(tmp_path / "my.py")
    assert load(tmp_path / "m").predict([[0], [1]]).tolist() == [0, 1]


def test_two_files_with_one_name_clash(run):
    for name in ("my.py", "json.py"):
        Path(name).write_text(SOURCE)
    assert "both offer the encoder 'damp'" in run("list --plugin my.py --plugin json.py", 2).err


def test_the_habits_of_scikit_learn_get_a_remedy():
    part = repeating(1)()
    with pytest.raises(AttributeError, match="frozen dataclass"):
        part.code_ = 1
    with pytest.raises(SpecError, match="one part of a spec"):
        code_length(Classifier(part))
    with pytest.raises(SpecError, match="needs @register"):
        code_length(Classifier("svc", {"codebook": part}))


def test_a_file_may_use_the_hooks_and_hides_no_module(run):
    Path("json.py").write_text(SOURCE.replace("@register", "") + HOOKS)
    Path("damped.yaml").write_text("{encoders: [damp], head: svm}")
    assert "damped is valid" in run("check damped --plugin json.py").out
    assert sys.modules["json"] is json


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (None, "takes a Python file"),
        ("x = 1\n1 / 0", "my.py, line 2: ZeroDivisionError"),
        ("def f(:", "SyntaxError"),
        (SOURCE.replace("@register", ""), "offers nothing"),
        (SOURCE.replace('"damp"', '"pca"'), "has the encoder 'pca' already"),
    ],
)
def test_a_bad_file_is_named(run, source, cause):
    if source:
        Path("my.py").write_text(source)
    assert cause in run("list --plugin my.py", 2).err


def output_of(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


SEARCH = """
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_validate
from spanfuse import Classifier, load

X, y = load_iris(return_X_y=True)
search = GridSearchCV(Classifier("svc"), {"encoders": [["damp"]]}, cv=2, n_jobs=2, error_score="raise")
print(search.fit(X, y).best_score_)
for FACTOR in (1.0, 5.0):
    model = Classifier("svc", {"encoders": ["damp"]})
    back = cross_validate(model, X, y, cv=2, n_jobs=2, return_estimator=True, error_score="raise")
    back["estimator"][0].save("m")
    print((load("m").transform(X) / X).mean())
"""


@pytest.mark.slow
def test_a_script_reaches_joblib_workers_as_it_is_now(tmp_path):
    score, *factors = map(float, output_of("-c", SOURCE + SEARCH, cwd=tmp_path).split())
    assert score > 0.9
    assert factors == pytest.approx([1, 5])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_file_reaches_dask_workers_that_do_not_have_it(tmp_path):
    from distributed import LocalCluster

    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "beside.py").write_text("def one(): return 1.0")
    source = SOURCE.replace("FACTOR = 1.0", "from beside import one").replace("FACTOR", "one()")
    (tmp_path / "code" / "my.py").write_text(source)
    member = {"encoders": ["damp"], "head": "svm", "grid": {"encoders.damp.by": [1, 2]}}
    (tmp_path / "s.yaml").write_text(json.dumps({"head": {"use": "select", "members": {"a": member}}}))

    def spanfuse(command):
        return output_of("-m", "spanfuse", *command.split(), "--plugin", "code/my.py", cwd=tmp_path)

    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        there = f"--scheduler {cluster.scheduler_address}"
        far, near = (json.loads(spanfuse(f"evaluate {USING} --cv 2 --json {where}")) for where in (there, ""))
        spanfuse(f"fit s.yaml iris -o m {there}")
        assert cluster.scheduler.n_tasks > 0
    assert far[0]["scores"] == near[0]["scores"]
    assert spanfuse("predict m iris").count("\n0") == 50
