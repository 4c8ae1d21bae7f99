"""The time of `auto` beside an SVC searched over four values of C and five of gamma with five folds."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.model_selection import train_test_split

from auto_rivals import grid_search
from common import median_seconds, print_table, standardised, start, verdict
from spanfuse import Classifier
from spanfuse.datasets import make_swiss_roll

LIMIT = 5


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


if __name__ == "__main__":
    main()
