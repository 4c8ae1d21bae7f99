"""Files that were changed on purpose, and given a right checksum again."""

import contextlib
import copy
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, SVR

from samples import blobs
from spanfuse import Classifier, Regressor, SpanfuseError, Survival, Views, load
from spanfuse.api import ModelFileError
from spanfuse.persistence.migration import migrate_spec
from spanfuse.persistence.model_file import _checksum

X, Y = blobs(45)
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(e=np.array(["u", "v", "w"])[Y])
VIEWS = Views(a=X[:, :2], b=X[:, 2:])
SPARSE = csr_array(np.where(np.arange(40) == np.arange(45)[:, None] % 40, 1.0 + Y[:, None], 0))
FOLLOW_UP = pd.DataFrame({"time": np.exp(X[:, 0] / 9), "event": Y > 0})
MANHATTAN = {"extends": "svc", "encoders": ["quantiles"], "head": {"kernel": "laplacian"}}
CASES = {
    "askf": (Classifier("askf"), FRAME, np.array(["ash", "elm", "oak"])[Y], FRAME),
    "manhattan": (Classifier(MANHATTAN), X, Y, X),
    "sparse rows": (Classifier("svc"), SPARSE, Y, SPARSE),
    "trees": (Regressor({"head": {"use": "trees", "trees": 3}}), X, X[:, 0], X),
    "nodes": (Classifier({"encoders": [{"use": "enhance", "width": 8}], "head": "ridge"}), X, Y, X),
    "refit": (Classifier("svc", {"keep_rows": True}), VIEWS, Y, Views(a=X[:, :2], b=X[:, 2:] * np.nan)),
    "survival": (Survival({"head": "ridge"}), X, FOLLOW_UP, X),
    "svc": (Classifier(SVC()), X, Y, X),
    "svr": (Regressor(SVR()), X, X[:, 0], X),
    "neighbours": (Classifier(KNeighborsClassifier(p=1)), X, Y, X),
}
VALUES = [None, True, -1, 0, 3, 10**9, 2**70, 1e308, "", "save", [], [[0]], {}, {"dict": []}, {"array": "0"}]


class Opened:
    """The header and the arrays of a saved model, to change and write back."""

    def __init__(self, model, path):
        model.save(path)
        with safe_open(path, "numpy") as file:
            self.header = json.loads(file.metadata()["spanfuse"])
        self.path, self.arrays = path, {key: one.copy() for key, one in load_file(path).items()}

    def fields(self, name):
        nodes = (holder[key] for holder, key in places(self.header["state"]))
        return next(one["fields"] for one in nodes if isinstance(one, dict) and one.get("fitted") == name)

    def estimator_key(self):
        return self.fields("spanfuse_plugins.SklearnScorer")["estimator"]["skops"]

    @contextlib.contextmanager
    def estimator(self):
        estimator = skops.io.loads(self.arrays[self.estimator_key()].tobytes())
        yield estimator
        self.arrays[self.estimator_key()] = np.frombuffer(skops.io.dumps(estimator), np.uint8)

    def load(self):
        text = json.dumps(self.header)
        save_file(self.arrays, self.path, {"spanfuse": text, "sha256": _checksum(text, self.arrays)})
        return load(self.path)


def opened(case, folder):
    model, x, y, _ = CASES[case]
    return Opened(copy.deepcopy(model).set_params(random_state=0).fit(x, y), folder / "m")


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def pick(options, rng):
    return options[rng.integers(len(options))]


def distort(array, rng):
    array = np.atleast_1d(array)
    changed = [
        *(
            array[:1],
            array[..., :1],
            array[:0],
            array[None],
            array.ravel(),
            array.T,
            array.repeat(9, axis=-1),
        ),
        *(array.astype(np.int32) + 10**9, -1 - array.astype(np.int32), array * np.nan, np.empty((0, 10**12))),
    ]
    return np.ascontiguousarray(pick(changed, rng))


def mutate(file, rng):
    has_estimator, draw = file.header["spec"]["head"]["use"] == "sklearn", rng.random()
    if has_estimator and draw < 0.7:
        with file.estimator() as estimator:
            state = vars(estimator)
            arrays = [key for key, one in state.items() if isinstance(one, np.ndarray)]
            key = pick(arrays if draw < 0.4 else list(state), rng)
            state[key] = distort(state[key], rng) if draw < 0.4 else pick(VALUES, rng)
    elif draw < 0.5:
        key = pick(sorted(file.arrays), rng)
        file.arrays[key] = distort(file.arrays[key], rng)
    else:
        holder, key = pick(list(places(file.header["state"])), rng)
        holder[key] = pick(VALUES, rng)


def use(model, x):
    model.predict(x)
    if isinstance(model, Survival):
        return model.predict_survival_function(x, [1.0])
    return model.predict_set(x) if isinstance(model, Classifier) else model.predict_interval(x)


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_a_mutated_file_predicts_or_is_refused_and_writes_nothing(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sound, refusals = opened(case, tmp_path), 0
    assert len(use(sound.load(), CASES[case][3])) == len(X)
    for seed in range(25):
        file = copy.deepcopy(sound)
        mutate(file, np.random.default_rng(seed))
        try:
            use(file.load(), CASES[case][3])
        except SpanfuseError:
            refusals += 1
    assert refusals > 5
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


@pytest.mark.parametrize(
    ("case", "part", "field", "value"),
    [
        ("nodes", "spanfuse_plugins.Nodes", "activation", "save"),
        ("trees", "spanfuse_plugins.TreeScorer", "depth", 10**12),
        ("askf", "spanfuse.TableColumns", "width", 10**10),
        ("askf", "spanfuse.Model", "classes", {"items": ["a"], "dtype": "<U500000000", "shape": [1]}),
        ("askf", "spanfuse.FittedSpec", "scorer", "scores"),
    ],
)
def test_a_field_cannot_name_a_function_or_an_absurd_size(case, part, field, value, tmp_path):
    file = opened(case, tmp_path)
    file.fields(part)[field] = value
    with pytest.raises(ModelFileError):
        file.load()


@pytest.mark.parametrize(
    ("case", "part", "field", "change"),
    [
        ("manhattan", "Ranks", "slopes", lambda slopes: slopes.repeat(9, axis=0)),
        ("manhattan", "Ranks", "knots", lambda knots: knots[:, :1]),
        ("manhattan", "DistanceKernels", "rows", lambda rows: rows[:, :1]),
        ("sparse rows", "SparseRows", "indices", lambda indices: indices + 10**6),
    ],
)
def test_compiled_loops_get_no_arrays_that_they_would_overrun(case, part, field, change, tmp_path):
    file = opened(case, tmp_path)
    key = file.fields(f"spanfuse_plugins.{part}")[field]["array"]
    file.arrays[key] = np.ascontiguousarray(change(file.arrays[key]))
    with pytest.raises(ModelFileError):
        file.load().predict(CASES[case][3])


@pytest.mark.parametrize(
    ("case", "attribute", "change"),
    [
        ("svc", "_dual_coef_", lambda own: own[:1]),
        ("svc", "_intercept_", lambda own: own[:1]),
        ("svc", "_n_support", lambda own: own + np.array([10**6, -(10**6), 0], np.int32)),
        ("svr", "support_", lambda own: own.repeat(99)),
        ("neighbours", "_y", lambda own: own + 10**6),
        ("neighbours", "_fit_X", lambda own: own[:, :1]),
    ],
)
def test_scikit_learns_compiled_code_gets_none_either(case, attribute, change, tmp_path):
    file = opened(case, tmp_path)
    with file.estimator() as estimator:
        setattr(estimator, attribute, change(getattr(estimator, attribute)))
    with pytest.raises(ModelFileError, match="do not fit each other"):
        file.load()


def test_a_stored_spec_is_held_to_the_allowed_settings(tmp_path):
    file, folder = opened("refit", tmp_path), tmp_path / "cache"
    steps = [["s", {"estimator": "StandardScaler"}], ["a", {"estimator": "SVC"}]]
    pipeline = {"estimator": "Pipeline", "params": {"steps": steps}}
    params = {"estimator": pipeline, "param_grid": {"memory": [str(folder)]}}
    file.header["spec"]["head"] = {"use": "sklearn", "estimator": "GridSearchCV", "params": params}
    with pytest.raises(SpanfuseError, match="memory"):
        file.load().fit(VIEWS, Y)
    with contextlib.suppress(SpanfuseError):
        file.load().predict(CASES["refit"][3])
    assert not folder.exists()


def rewritten(content, change, compression=zipfile.ZIP_STORED):
    new = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(new, "w", compression) as archive:
        for name in old.namelist():
            archive.writestr(name, change(old.read(name)))
    return np.frombuffer(new.getvalue(), np.uint8)


def test_a_compressed_estimator_is_not_unpacked(tmp_path):
    file = opened("svc", tmp_path)
    key = file.estimator_key()
    file.arrays[key] = rewritten(file.arrays[key], lambda own: own + b" " * 10**5, zipfile.ZIP_DEFLATED)
    with pytest.raises(ModelFileError, match="compressed"):
        file.load()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("lost", [b'"intercept_"', b'"LogisticRegression"', b'"support_"'])
def test_an_estimator_that_another_version_cannot_run_names_its_writer(lost, tmp_path, monkeypatch):
    head = SVC() if b"support" in lost else LogisticRegression()
    with monkeypatch.context() as patch:
        patch.setattr("sklearn.base.__version__", "1.2.3")
        file = Opened(Classifier(head).fit(X, Y), tmp_path / "m")
    assert file.load().score(X, Y) > 0.9
    key = file.estimator_key()
    file.arrays[key] = rewritten(file.arrays[key], lambda own: own.replace(lost, b'"renamed"'))
    with pytest.raises(ModelFileError, match=r"written by scikit-learn 1\.2\.3"):
        file.load().predict(X)


def test_a_logger_that_format_1_could_name_is_dropped():
    callbacks = [{"use": "ModelCheckpoint", "monitor": "val_loss"}, "Timer"]
    solver = {"use": "lightning", "validation": False, "loggers": ["CSVLogger"], "callbacks": callbacks}
    found = migrate_spec({"head": {"solver": solver}}, 1)["head"]["solver"]
    assert found == {"use": "lightning", "validation": True, "loggers": None, "callbacks": [{"use": "Timer"}]}


def test_a_linear_svm_of_several_views_saves_no_row(tmp_path):
    Classifier(SVC(kernel="linear")).fit(VIEWS, Y).save(tmp_path / "m")
    content = (tmp_path / "m").read_bytes()
    assert sum(row.tobytes() in content for row in X[:, :2].copy()) == 0
