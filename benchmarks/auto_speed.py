"""The time of `auto` beside an SVC searched over four values of C and five of gamma with five folds.

On wide tables, beside a forest of 300 trees.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

from auto_rivals import grid_search
from common import median_seconds, print_table, standardised, start, verdict
from spanfuse import Classifier
from spanfuse.datasets import make_swiss_roll

LIMIT, WIDE_LIMIT = 5, 2


def tables(folder):
    """Easy and narrow ones too, on which an SVC is at its quickest."""
    vehicle = pd.read_csv(folder / "uci" / "vehicle.csv")
    isolet = np.load(folder / "isolet.npz")
    yield "Swiss roll", *make_swiss_roll(500, random_state=0)
    yield "breast cancer", *load_breast_cancer(return_X_y=True)
    yield "vehicle", vehicle.drop(columns="label").to_numpy(float), vehicle["label"].to_numpy()
    yield (
        "ISOLET",
        *train_test_split(isolet["X_train"], isolet["y_train"], train_size=1000, random_state=0)[::2],
    )
    yield "digits", *load_digits(return_X_y=True)
    yield "Swiss roll", *make_swiss_roll(2000, random_state=0)
    yield "make_classification", *make_classification(2000, 20, n_informative=8, random_state=0)


def word_counts(n_rows, n_words, n_classes=4):
    """Texts of 200 words, whose frequencies follow Zipf's law and differ a little by class."""
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_rows)
    chances = np.exp(0.3 * rng.normal(size=(n_classes, n_words))) / np.arange(1, n_words + 1)
    return rng.multinomial(200, (chances / chances.sum(axis=1, keepdims=True))[y]).astype(float), y


def wide():
    sets = {
        "make_classification": make_classification(200, 40_000, n_informative=20, random_state=0),
        "word counts": word_counts(400, 10_000),
    }
    rows = []
    for name, (X, y) in sets.items():
        models = Classifier("auto", random_state=0), RandomForestClassifier(300, random_state=0)
        ours, theirs = median_seconds(*(partial(model.fit, X, y) for model in models), repeats=3)
        met = f": {verdict(ours <= WIDE_LIMIT * theirs)}" if name == "make_classification" else ""
        rows.append(
            [name, f"{len(X)} x {X.shape[1]:,}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}{met}"]
        )
    print_table(
        "Wide tables", ["data", "shape", "auto seconds", "forest seconds", f"ratio, limit {WIDE_LIMIT}"], rows
    )


def main():
    rows = []
    for name, X, y in tables(start(__doc__)):
        models = Classifier("auto", random_state=0), grid_search(X.shape[1])
        jobs = (partial(model.fit, standardised(X), y) for model in models)
        ours, theirs = median_seconds(*jobs, repeats=3 if len(X) < 1000 else 1)
        ratio = f"{ours / theirs:.2f}: {verdict(ours <= LIMIT * theirs)}"
        rows.append([name, f"{len(X):,} x {X.shape[1]}", f"{ours:.1f}", f"{theirs:.1f}", ratio])
    print_table(
        "Speed of auto", ["data", "shape", "auto seconds", "SVC seconds", f"ratio, limit {LIMIT}"], rows
    )
    wide()


if __name__ == "__main__":
    main()
