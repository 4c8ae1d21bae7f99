"""The data sets on which `auto` meets its rivals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import KFold, RepeatedStratifiedKFold, StratifiedKFold, train_test_split

import askf_views
from askf_support import PUBLISHED
from common import standardised
from spanfuse import Views

GENES = ("allaml", "glioma", "tox171")


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    x: Any
    y: np.ndarray
    splits: list

    @property
    def has_views(self):
        return isinstance(self.x, Views)

    @property
    def is_regression(self):
        return self.y.dtype.kind == "f"


def cases(folder):
    for name in PUBLISHED:
        frame = pd.read_csv(folder / "uci" / f"{name}.csv")
        y, X = pd.factorize(frame.pop("label"), sort=True)[0], standardised(frame.to_numpy(float))
        splits = [train_test_split(np.arange(len(y)), test_size=0.5, random_state=seed) for seed in range(5)]
        yield Case(name, "UCI", X, y, splits)
    for name, views, y, splits in askf_views.cases(folder):
        if "as features" not in name:
            short = name.partition(",")[0]
            yield Case(short, short, views, y.astype(int), [list(map(positions, split)) for split in splits])
    for name in GENES:
        data = np.load(folder / "genes" / f"{name}.npz")
        folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0)
        yield Case(name, "genes", data["X"], data["y"].astype(int), list(folds.split(data["X"], data["y"])))
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        folds = (KFold if name == "diabetes" else StratifiedKFold)(5, shuffle=True, random_state=0)
        yield Case(name, "bundled", X, y, list(folds.split(X, y)))


def positions(rows):
    return np.flatnonzero(rows) if rows.dtype == bool else rows
