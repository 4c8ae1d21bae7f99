"""Every built-in passes the conformance kit, and the kit takes what its callers give it."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import ClassVar
from unittest import SkipTest

import h5py
import numpy as np
import pyreadstat
import pytest
import rdata
from scipy.io import mmwrite, savemat
from sklearn.datasets import dump_svmlight_file

from samples import TABLE, blobs, component, wave, write_anndata
from spanfuse import Dissimilarity, Views
from spanfuse.api import Component, DataError, PairKernel
from spanfuse.runtime.registry import SPEC, installed
from spanfuse.testing import check_component, parametrize_with_checks
from spanfuse_plugins.hardware.numpy_backend import NumpyBackend

BRIEF = {"use": "lightning", "epochs": 15}
MEMBERS = {"linear": {"head": "ridge"}, "curved": {"head": "kernel-ridge"}}
SETTINGS = {
    **{("encoder", name): {"negative": "zero"} for name in ("log", "clr", "tf-idf")},
    ("encoder", "feature-priority"): {"ranker": {"use": "forest", "trees": 3}},
    ("encoder", "adjust"): {"by": "second"},
    ("encoder", "sparse-cca"): {"n_components": 2},
    ("ranker", "forest"): {"trees": 5},
    ("head", "boost"): {
        "member": {"head": {"use": "ridge", "ridge": 0.1}},
        "rounds": 2,
        "schedule": "linear",
    },
    ("head", "mlp"): {"solver": BRIEF},
    ("head", "neural"): {"solver": BRIEF},
    ("head", "orbit"): {"solver": BRIEF},
    ("head", "select"): {"members": MEMBERS, "folds": 2},
    ("head", "sklearn"): {"estimator": "SGD", "params": {"max_iter": 200, "tol": None}},
    ("head", "spot"): {"members": MEMBERS},
    ("head", "vote"): {"members": MEMBERS},
    ("solver", "lightning"): {"epochs": 15},
}
"""What a built-in has no default for, and what keeps its dozens of fits short."""
QUICK = {
    "encoder": ["standardize", "pca", "enhance"],
    "codebook": ["one-hot", "one-vs-one", "simplex"],
    "head": ["ridge", "kernel-ridge"],
    "network": [],
    "solver": ["cholesky", "fista"],
}
"""The others of these kinds run with the slow tests."""


def built_ins():
    for (kind, name), entry in installed().entries.items():
        # These need a model or items of their own, and are checked beside their other tests.
        if (
            entry.plugin.name == "spanfuse"
            and kind != SPEC
            and name != "pretrained"
            and not issubclass(entry.item, PairKernel)
        ):
            is_slow = kind in QUICK and name not in QUICK[kind]
            yield pytest.param(kind, name, marks=[pytest.mark.slow] if is_slow else [])


def text(content):
    return lambda path: path.write_text(content)


def write_h5ad(path):
    with h5py.File(path, "w") as file:
        write_anndata(file, TABLE.select_dtypes("number").rename(str))


def sample_file(reader, folder):
    X, y = blobs(12)
    suffix, write = {
        "delimited": (".csv", TABLE.to_csv),
        "excel": (".xlsx", TABLE.to_excel),
        "parquet": (".parquet", TABLE.to_parquet),
        "numpy": (".npz", lambda path: np.savez(path, X=X, y=y)),
        "matlab": (".mat", lambda path: savemat(path, {"X": X, "y": y})),
        "libsvm": (".libsvm", lambda path: dump_svmlight_file(X, y, str(path))),
        "arff": (".arff", text("@relation r\n@attribute a real\n@data\n1\n?\n")),
        "anndata": (".h5ad", write_h5ad),
        "gct": (".gct", text("#1.2\n1\t2\nName\tDescription\ts\tt\ng\tna\t1\t2\n")),
        "geo": (".txt", text("!Series_x\n!series_matrix_table_begin\nID\ts\ng\t1\n!series_matrix_table_end")),
        "cbioportal": (".txt", text("PATIENT_ID\tAGE\np\t[Not Available]\n")),
        "biom": (".biom", text("#OTU ID\ts\tt\no\t1\t2\n")),
        "phylip": (".dist", text("3\na\nb\t1\nc\t2\t3\n")),
        "rds": (".rds", lambda path: rdata.write_rds(path, X, compression=None)),
        "spss": (".sav", lambda path: pyreadstat.write_sav(TABLE, path)),
        "sas": (".xpt", lambda path: pyreadstat.write_xport(TABLE, path)),
        "feather": (".feather", TABLE.to_feather),
        "matrix-market": (".mtx", lambda path: mmwrite(path, X)),
        "stata": (".dta", lambda path: pyreadstat.write_dta(TABLE, path)),
    }[reader]
    write(path := folder / f"sample{suffix}")
    return path


@pytest.mark.parametrize(("kind", "name"), list(built_ins()))
def test_a_built_in_conforms(kind, name, tmp_path):
    files = [sample_file(name, tmp_path)] if kind == "reader" else []
    check_component(component(kind, {"use": name, **SETTINGS.get((kind, name), {})}), files=files)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("head", {"use": "mlp", "solver": {**BRIEF, "patience": 3}}),
        ("head", {"use": "ridge", "ridge": 0.1, "solver": "clarabel"}),
        ("head", {"use": "series", "schedule": "linear", "reweight": "adaboost"}),
        ("stopper", {"use": "plateau", "rows": "training"}),
    ],
    ids=["early-stopping", "conic-ridge", "reweighted-series", "training-loss"],
)
def test_a_built_in_conforms_under_settings_that_change_its_path(kind, settings):
    check_component(component(kind, settings))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "name"),
    [("solver", "clarabel"), ("head", "minimax-svm"), ("encoder", "pca"), ("backend", "pretend")],
)
def test_a_built_in_conforms_where_a_device_keeps_its_arrays_apart(kind, name, install_plugin):
    install_plugin("pretend", "from pretend_gpu import spanfuse_components")
    check_component(component(kind, name))


@parametrize_with_checks([component("encoder", "pad")], x=[np.arange(1.0 + at % 5) for at in range(12)])
def test_the_decorator_makes_a_test_of_each_check(component, check):
    check(component)


def test_the_decorator_names_its_tests_and_leaves_out_the_skipped():
    mark = parametrize_with_checks(
        [type(component("shift", "cyclic")), component("kernel", "rbf")], skip=["json"]
    )
    ids = {case.id for case in mark.args[1]}
    assert {"Cyclic-output", "Rbf-row-by-row"} <= ids
    assert not ids & {"Cyclic-row-by-row", "Cyclic-json", "Rbf-json"}


def test_given_rows_may_be_quantities_frames_or_a_pairwise_matrix():
    X, y = wave(24)
    check_component(component("head", "kernel-ridge"), x=X, y=y)
    check_component(component("encoder", "pca"), x=TABLE.drop(columns="kind"), y=TABLE["kind"])
    check_component(component("kernel", "precomputed"), x=Dissimilarity(np.abs(X[:, :1] - X[:, 0])))


def test_the_kits_rows_take_the_names_of_the_views_that_a_component_asks_for():
    check_component(component("encoder", {"use": "standardize", "views": ["genes"]}))


@pytest.mark.parametrize(
    ("subject", "options", "error", "message"),
    [
        ("pca", {}, TypeError, "Expected a Component or its class"),
        (installed().find("head", "vote").item, {}, TypeError, "no default for 'members'. Pass an instance"),
        (component("encoder", "pca"), {"y": [0, 1]}, TypeError, "needs the rows"),
        (component("encoder", "pca"), {"x": np.eye(3), "y": [0, 1, 2]}, DataError, "too few"),
        (component("encoder", "pca"), {"x": np.eye(12), "y": [0, 1]}, DataError, "one value a row"),
        (component("encoder", "pca"), {"x": Views(text=list("abcdefgh"))}, AssertionError, "takes none of"),
        (component("encoder", "pca"), {"skip": ["row-by-rows"]}, ValueError, "Did you mean 'row-by-row'"),
        (component("solver", "fista"), {"problems": [3]}, DataError, "instances of Problem"),
        (component("reader", "arff"), {}, AssertionError, r"as files=\["),
        (component("reader", "arff"), {"files": [Path(__file__).parent]}, DataError, "is not a file"),
    ],
)
def test_what_cannot_be_checked_is_refused(subject, options, error, message):
    with pytest.raises(error, match=message):
        check_component(subject, **options)


def test_an_absent_backend_is_skipped_and_not_passed():
    class Far(NumpyBackend):
        """On hardware that is not here."""

        def absence(self):
            return "no such device"

    with pytest.raises(SkipTest, match="no such device"):
        check_component(Far)


def test_a_kind_that_a_plugin_adds_gets_the_checks_of_its_settings():
    class Flavour(Component):
        """Of a new kind."""

        kind: ClassVar[str] = "flavour"
        name: ClassVar[str] = "mint"

    ids = [case.id for case in parametrize_with_checks([Flavour]).args[1]]
    assert ids == [f"Flavour-{check}" for check in ("declarations", "descriptions", "json", "pickle")]
    check_component(Flavour)


KIND = '''
from spanfuse.api import Component

class Rounder(Component):
    """Rounds down."""
    kind = "rounder"
    name = "down"

    def round(self, value):
        return int(value)
'''
TRIAL = """
from spanfuse.testing import Trial, require
from rounders.kinds import Rounder

class RounderTrial(Trial[Rounder]):
    @classmethod
    def examples(cls, component, given):
        return [(f"on {value}", {"value": value}) for value in (1.2, 1.9)]

    def call(self, value):
        return self.component.round(value)

    def verify(self, result):
        require(abs(result - self.example["value"]) <= 0.5, f"it gives {result}", "Take the nearest")
"""


def test_a_kind_that_a_plugin_adds_brings_its_trial_in_a_module_beside_it(tmp_path, monkeypatch):
    (tmp_path / "rounders").mkdir()
    for module, source in {"__init__": "", "kinds": KIND, "trials": TRIAL}.items():
        (tmp_path / "rounders" / f"{module}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(AssertionError, match=r"rounder 'down' fails the check 'output' on 1\.9: it gives 1"):
        check_component(import_module("rounders.kinds").Rounder)


@pytest.mark.slow
def test_the_kit_runs_without_pytest_on_a_class_whose_source_is_gone():
    script = '''
import sys
sys.modules["pytest"] = None
from typing import ClassVar
import numpy as np
from spanfuse_plugins.wbsnn import Shift
from spanfuse.testing import check_component

class Stay(Shift):
    """Nothing moves."""
    name: ClassVar[str] = "stay"
    size: int = 1
    """This cannot be read from a prompt."""
    def successors(self, n):
        return np.arange(n)

check_component(Stay)
'''
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
