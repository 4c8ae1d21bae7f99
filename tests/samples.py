"""Small data sets for the tests."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split

from spanfuse import Similarity, Views
from spanfuse.api import Code, DenseTable, Target
from spanfuse.runtime.registry import installed
from spanfuse.specs.build import load_spec
from spanfuse.tasks.registry import CLASSIFICATION

ROOT = Path(__file__).parents[1]
FIXTURES = ROOT / "tests" / "fixtures"

KERNEL_SPECS = ["askf", "askf-ovr", "svc", "voaskf"]
BROAD_SPECS = ["bls", "seed", "path", "ahse", "ahse-paper"]
SPECS = [*KERNEL_SPECS, "askf-large", *BROAD_SPECS]
"""Those for any table that fit quickly, and alike on every backend."""
NEURAL_SPECS = ["mlp", "wbsnn", "ahse-deep"]
CROSSOVERS = ["askf-ecoc", "bls-minimax", "wbsnn-spectrum", "trio"]
BACKENDS = ["numpy", "torch"]
UNLABELLED_SPECS = ["factors", "cca", "sparse-cca", "kernel-factors", "fused-graph"]
ALL_SPECS = [name for name in installed().names("spec") if name not in UNLABELLED_SPECS]
"""Those that learn a target."""
CODEBOOKS = installed().names("codebook")


def swept(names, quick=("askf", "bls")):
    """The cases of a costly test. All but the `quick` ones run with the slow tests."""
    return [name if name in quick else pytest.param(name, marks=pytest.mark.slow) for name in names]


def blobs(n_rows=90, n_classes=3, n_columns=4, spread=1.5, seed=0):
    return make_blobs(n_rows, n_columns, centers=n_classes, cluster_std=spread, random_state=seed)


_ROWS, _CODES = blobs(45, spread=1)
TABLE = pd.DataFrame(_ROWS, columns=list("abcd")).assign(kind=np.array(["007", "NA", "größe, b"])[_CODES])


def wine():
    """Training rows, test rows, training labels, test labels."""
    X, y = load_wine(return_X_y=True)
    return train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)


def digits(n_rows=400):
    """Training rows, 400 test rows, training labels, test labels."""
    X, y = load_digits(return_X_y=True)
    return train_test_split(X, y, train_size=n_rows, test_size=400, stratify=y, random_state=0)


def component(kind, settings):
    """A built component, from its name or its settings."""
    settings = {"use": settings} if isinstance(settings, str) else dict(settings)
    return installed().entries[kind, settings.pop("use")].item(**settings)


def overrides_for(spec, name, **settings):
    """Overrides that give the settings to each of a spec's components of that name."""
    paths = [path for path, part in load_spec(spec).walk() if getattr(part, "name", "") == name]
    return {f"{path}.{key}": value for path in paths for key, value in settings.items()}


def few_trees(spec):
    """Overrides that shrink AHSE's ranking forest, which is half the time of a fit on a small table."""
    return overrides_for(spec, "forest", trees=5)


def briefly(spec, epochs, **solver):
    """Overrides that train every network of a spec for a few epochs, and skip calibration."""
    return {"calibrate": False} | overrides_for(spec, "lightning", epochs=epochs, **solver)


def table(values, ctx):
    return Views(X=DenseTable(ctx.backend.asarray(np.asarray(values))))


def wave(n_rows=120, seed=0):
    X = np.random.default_rng(seed).uniform(-2, 2, (n_rows, 2))
    return X, 100 + 20 * np.sin(X[:, 0]) + 5 * X[:, 1]


def paper_blobs(n_rows):
    """The five training kernels and the labels of the paper's first table."""
    X, y = make_blobs(n_rows, 2, centers=10, random_state=0)
    X, _, y, _ = train_test_split((X - X.mean(0)) / X.std(0), y, test_size=0.3, random_state=0)
    gammas = np.array([0.01, 0.1, 1, 10, 100]) / (2 * X.var())
    return Views({f"k{at}": Similarity(rbf_kernel(X, gamma=gamma)) for at, gamma in enumerate(gammas)}), y


def target(labels, **known):
    code = Code(np.eye(labels.max() + 1))
    return Target(code.matrix[labels], labels, code, np.ones(len(labels)), **known, task=CLASSIFICATION)


def write_anndata(group, table, kind="dense"):
    for name, index in (("obs", table.index), ("var", table.columns)):
        frame = group.create_group(name)
        frame.attrs.update({"encoding-type": "dataframe", "_index": "_index", "column-order": []})
        frame["_index"] = list(index)
    if kind == "dense":
        group["X"] = table.to_numpy()
    else:
        matrix, stored = getattr(sparse, kind)(table.to_numpy()), group.create_group("X")
        stored.attrs.update({"encoding-type": kind, "shape": table.shape})
        stored.update({name: getattr(matrix, name) for name in ("data", "indices", "indptr")})


def lifetimes(n_rows=120, seed=0):
    """Four columns, of which the first raises the hazard and the second lowers it. Many times are tied."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    lifetime, followed = rng.exponential(10 * np.exp(X[:, 1] - 1.5 * X[:, 0])), rng.uniform(0, 40, n_rows)
    return X, pd.DataFrame({"time": np.floor(np.minimum(lifetime, followed)), "event": lifetime < followed})


def peak_of(job):
    """The most bytes that Python and NumPy hold at once for the job."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


# Which of the views a, b and c hold each factor.
HELD = np.array([[1, 1, 1], [1, 1, 0], [0, 0, 1], [1, 0, 0]])


def planted_factors(n_rows, width, held=HELD, seed=0):
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_rows, len(held)))
    loadings = rng.normal(size=(3, len(held), width)) * held.T[:, :, None]
    return dict(zip("abc", factors @ loadings + rng.normal(size=(3, n_rows, width)), strict=True)), factors
