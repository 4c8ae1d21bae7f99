import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import spanfuse
from samples import FIXTURES, SPECS, blobs, wave
from spanfuse import Classifier, Dissimilarity, Regressor, Similarity, Views, load
from spanfuse.api import ModelFileError
from spanfuse.persistence.state import flatten, restore


@pytest.fixture
def saved(tmp_path):
    Classifier().fit(*blobs()).save(tmp_path / "m.spanfuse")
    return tmp_path / "m.spanfuse"


def metadata_of(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()


@pytest.mark.slow
def test_every_spec_gives_identical_predictions_in_a_fresh_process(tmp_path):
    (X, y), expected = blobs(250), {}
    np.save(tmp_path / "new.npy", X + 0.5)
    for spec in [*SPECS, "auto"]:
        for cls, method, truth in ((Classifier, "predict_proba", y), (Regressor, "predict", X[:, :2])):
            model = cls(spec).fit(X, truth)
            model.save(tmp_path / f"{spec}.{method}")
            expected[f"{spec}.{method}"] = getattr(model, method)(X + 0.5)
    code = (
        "import sys, numpy as np, spanfuse\n"
        "found = {n: getattr(spanfuse.load(n), n.split('.')[1])(np.load('new.npy')) for n in sys.argv[1:]}\n"
        "np.savez('found.npz', **found)"
    )
    subprocess.run([sys.executable, "-c", code, *expected], cwd=tmp_path, check=True)
    with np.load(tmp_path / "found.npz") as found:
        for name, predictions in expected.items():
            np.testing.assert_array_equal(found[name], predictions, name)


def test_a_loaded_model_is_whole_without_its_yaml(tmp_path, backend):
    (tmp_path / "my.yaml").write_text("extends: askf\nhead: {p: .inf}")
    X, y = blobs()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = Classifier(
        tmp_path / "my.yaml", {"head.C": 2}, class_weight={0: 2}, random_state=4, backend=backend
    )
    model.fit(frame, y).set_params(head__C=99).save(tmp_path / "m")
    (tmp_path / "my.yaml").unlink()
    loaded = load(tmp_path / "m")
    assert (loaded.report_, loaded.feature_names_in_.tolist()) == (model.report_, list("abcd"))
    np.testing.assert_array_equal(
        clone(loaded).fit(frame, y).predict_proba(frame), model.predict_proba(frame)
    )


def test_the_header_holds_the_format_the_spec_and_the_plugins(saved):
    header = json.loads(metadata_of(saved)["spanfuse"])
    assert (header["format"], header["spec"]["head"]["use"]) == (2, "minimax-svm")
    assert header["plugins"]["spanfuse"]["version"] == spanfuse.__version__


def fixture_views():
    X, y = blobs(24, spread=3)
    distances = cdist(X, X)
    names = [f"s{at}" for at in range(24)]
    x = Views(
        table=pd.DataFrame(X, columns=list("abcd")),
        near=Similarity(np.exp(-distances / 8), rows=names, columns=names),
        far=Dissimilarity(distances[:, :16]),
    )
    return x, np.array(["ash", "elm", "oak"])[y]


@pytest.mark.parametrize("name", ["askf", "voaskf", "svc"])
def test_files_of_format_1_still_open(name):
    expected = json.loads((FIXTURES / "format-1.json").read_text())[name]
    x = fixture_views()[0]
    new = Views(table=x["table"][16:], near=x["near"][16:], far=Dissimilarity(x["far"].matrix.values[16:]))
    model = load(FIXTURES / f"format-1-{name}.spanfuse")
    np.testing.assert_allclose(model.predict_proba(new), expected, atol=1e-8)
    assert clone(model).fit(x[:16], fixture_views()[1][:16]).classes_.tolist() == model.classes_.tolist()


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_a_truncated_file_says_so(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(ModelFileError, match="truncated"):
        load(saved)


def test_a_changed_byte_is_noticed(saved):
    content = bytearray(saved.read_bytes())
    content[-100] ^= 1
    saved.write_bytes(content)
    with pytest.raises(ModelFileError, match="checksum"):
        load(saved)


def test_a_newer_format_says_so(saved):
    save_file(load_file(saved), saved.with_suffix(".new"), {"spanfuse": json.dumps({"format": 3})})
    with pytest.raises(ModelFileError, match=r"newer format 3.*Upgrade"):
        load(saved.with_suffix(".new"))


def test_other_files_are_not_models(tmp_path):
    (tmp_path / "table.csv").write_text("a,b,c\n1,2,3\n")
    save_file({"a": np.ones(2)}, tmp_path / "weights")
    for name in ("table.csv", "weights"):
        with pytest.raises(ModelFileError, match="not a spanfuse model file"):
            load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        load(tmp_path / "gone")


def test_a_missing_plugin_is_named_with_its_version(toys, tmp_path):
    Classifier({"head": "least-squares"}).fit(*blobs()).save(tmp_path / "m")
    toys()
    with pytest.raises(ModelFileError, match=r"'least-squares' from the plugin 'toys'.*Install toys 1\.2"):
        load(tmp_path / "m")


def test_a_file_cannot_name_code_to_run():
    with pytest.raises(ModelFileError, match="no installed plugin defines"):
        restore({"fitted": "subprocess.Popen", "fields": {"args": "true"}}, {})


def test_a_failed_save_leaves_the_old_file_and_no_other(saved, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match=r"No space.*m\.spanfuse"):
        Regressor("svc").fit(*wave()).save(saved)
    with pytest.raises(NotFittedError):
        Regressor().save(saved)
    assert (saved.read_bytes(), list(saved.parent.iterdir())) == (before, [saved])


def test_state_keeps_its_types_and_stores_a_shared_array_once():
    matrix = np.arange(6).reshape(2, 3).T
    state = {"array": "mine", 1: (matrix, matrix, [np.inf, None]), "names": np.array([["a", "bc"]])}
    flat, arrays = flatten(state)
    np.testing.assert_equal(restore(json.loads(json.dumps(flat, allow_nan=False)), arrays), state)
    assert [array.flags.c_contiguous for array in arrays.values()] == [True]
    with pytest.raises(ModelFileError, match="Cannot save the function"):
        flatten([lambda: 0])
