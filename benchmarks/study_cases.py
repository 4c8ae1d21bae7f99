"""The real studies, and their splits."""

from dataclasses import dataclass

import numpy as np
from sklearn.model_selection import GroupKFold, ShuffleSplit, StratifiedShuffleSplit

CLASSES = (
    *("breast_tcga", "rosmap", "franzosa_ibd", "cll_ighv", "ihmp_ibd", "prism_ibd", "stabl_ssi"),
    *("metabric_5year", "three_sources", "bbcsport", "webkb", "msrc_v1", "prokaryotic"),
)
QUANTITIES = ("pregnancy", "emulsions", "potato", "plums", "peach")


@dataclass(frozen=True)
class Study:
    name: str
    views: dict
    y: np.ndarray
    groups: np.ndarray | None
    splits: list


def views_of(data, rows=slice(None)):
    return {key.removeprefix("view_"): data[key][rows] for key in data if key.startswith("view_")}


def load_study(folder, name, most_rows=600, test_share=0.35, n_splits=3):
    """The source's own test rows if it has any; else four folds of whole groups; else random splits."""
    (file,) = folder.glob(f"s*/{name}.npz")
    data = np.load(file)
    rows = np.arange(len(data["y"]))
    rows = np.random.default_rng(0).permutation(len(rows))[:most_rows] if len(rows) > most_rows else rows
    y, groups = data["y"][rows], data["groups"][rows] if "groups" in data else None
    if "is_test" in data:
        splits = [(np.flatnonzero(~data["is_test"][rows]), np.flatnonzero(data["is_test"][rows]))]
    elif groups is not None:
        splits = GroupKFold(4).split(y, y, groups)
    else:
        splitter = ShuffleSplit if y.dtype.kind == "f" else StratifiedShuffleSplit
        splits = splitter(n_splits, test_size=test_share, random_state=0).split(y, y)
    return Study(name, views_of(data, rows), y, groups, list(splits))
