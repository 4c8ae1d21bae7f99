"""How long users wait on an omics study, in fits of scikit-learn's forest on the same data."""

import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from common import median_seconds, print_table, start
from convex_speed import data as correlated_rows
from spanfuse import Classifier, Regressor, Survival, Views, evaluate, report, stable_features
from spanfuse_plugins.hardware.numpy_backend import NumpyBackend

SHAPES = {"wide": (200, 10_000), "tall": (2000, 1000)}
# Seconds. In a shorter run, much of the time may go to memory that is touched for the first time.
REPEATED_UNDER = 6


def generated(n_rows, width, seed=0):
    """Three assays of five latent factors plus noise, with classes, a quantity and a time to an event."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(n_rows, 5))
    views = {
        name: pd.DataFrame(factors @ rng.normal(size=(5, width)) / 3 + rng.normal(size=(n_rows, width)))
        for name in ("mrna", "methylation", "protein")
    }
    X = Views({name: table.add_prefix(f"{name}_") for name, table in views.items()})
    quantity = factors[:, 0] + factors[:, 1] / 2 + rng.normal(size=n_rows) / 2
    lifetime, followed = rng.exponential(20 * np.exp(-factors[:, 0])), rng.uniform(0, 40, n_rows)
    survival = pd.DataFrame({"time": np.minimum(lifetime, followed), "event": lifetime < followed})
    return X, (quantity > 0).astype(int), quantity, survival


def side_by_side(X):
    return pd.concat([view.data for _, view in X.items()], axis=1)


def jobs(shape, X, y, quantity, survival):
    yield "default fit", partial(Classifier().fit, X, y)
    yield "auto", partial(Classifier("auto", random_state=0).fit, X, y)
    if shape == "tall":
        yield "Regressor", partial(Regressor().fit, X, quantity)
        yield "Survival", partial(Survival().fit, X, survival)
        return
    model, (new, truth, *_) = Classifier().fit(X, y), generated(*SHAPES[shape], seed=1)
    yield "evaluate", partial(evaluate, "askf", X, y)
    yield "evaluate, by view", partial(evaluate, "askf", X, y, by_view=True)
    yield "evaluate, 19 permutations", partial(evaluate, "askf", X, y, permutations=19)
    yield "importance", partial(model.importance, new, truth)
    yield "report", partial(report, model, X, y)
    yield "stable_features", partial(stable_features, X, y)


def print_waits(shape, data):
    forest, rows = RandomForestClassifier(300, n_jobs=-1, random_state=0), []
    (unit,) = median_seconds(partial(forest.fit, side_by_side(data[0]), data[1]), repeats=2)
    for name, job in jobs(shape, *data):
        started = time.perf_counter()
        job()
        if (seconds := time.perf_counter() - started) < REPEATED_UNDER:
            (seconds,) = median_seconds(job, repeats=3)
        rows.append([name, seconds, seconds / unit])
    print_table(f"{shape}: the forest takes {unit:.1f} s", ["work", "seconds", "ratio"], rows)


def print_use(shape, X, y):
    model, table = Classifier().fit(X, y), side_by_side(X)
    peer, row, their_row = make_pipeline(StandardScaler(), SVC()).fit(table, y), X[:1], table[:1]
    ours, theirs = median_seconds(lambda: model.predict(row), lambda: peer.predict(their_row), repeats=9)
    with tempfile.TemporaryDirectory() as folder:
        model.save(file := Path(folder) / "model")
        size = file.stat().st_size / (8 * table.size)
    print_table(shape, ["one new row, over an SVC's", "the file, over the data"], [[ours / theirs, size]])


def print_manhattan():
    """On one view of the wide study, among its own rows."""
    rng, backend = np.random.default_rng(0), NumpyBackend()
    rows = rng.random(SHAPES["wide"])
    singles, weights = rows.astype(np.float32), rng.random(rows.shape[1])
    ways = {
        "SciPy's pdist": partial(pdist, rows, "cityblock", w=weights),
        "our loop": partial(backend.manhattan, rows, rows, weights),
        "our loop, on singles": partial(backend.manhattan, singles, singles, weights),
        "a Gram product": partial(backend.gram, rows),
    }
    seconds = median_seconds(*ways.values())
    print_table(
        "Weighted Manhattan distances",
        ["way", "over SciPy's time"],
        list(zip(ways, seconds / seconds[0], strict=True)),
    )


def print_lasso():
    try:
        from skglm import Lasso
    except ImportError:
        print("The lasso is left out: pip install skglm\n")
        return
    X, y = correlated_rows(20_000)
    strength = 0.1 * np.abs((y - y.mean()) @ X).max() / len(y)
    head = {"use": "convex", "penalties": [{"use": "l1", "strength": strength}]}
    models = (
        Regressor({"head": head}),
        Regressor({"encoders": ["standardize"], "head": head}),
        Lasso(strength),
    )
    *ours, theirs = median_seconds(*(partial(model.fit, X, y) for model in models))
    print_table("One lasso, over skglm's", ["alone", "after standardize"], [[one / theirs for one in ours]])


def main():
    start(__doc__, needs_data=False)
    warnings.simplefilter("ignore", UserWarning)
    # So that no time includes compiling.
    Classifier("auto").fit(*generated(100, 1000)[:2])
    for shape, size in SHAPES.items():
        data = generated(*size)
        print_waits(shape, data)
        print_use(shape, *data[:2])
    print_manhattan()
    print_lasso()


if __name__ == "__main__":
    main()
