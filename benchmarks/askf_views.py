"""The shipped specs on data with real views and real proximities."""

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, train_test_split

from common import print_table, start, uncalibrated
from spanfuse import Dissimilarity, Similarity, Views

SPECS = ("askf", "voaskf", "askf-ovr", "svc")


def cases(folder):
    """Name, views, labels and splits."""
    mfeat = dict(np.load(folder / "multiview" / "mfeat.npz"))
    y = mfeat.pop("y")
    splits = [
        train_test_split(np.arange(len(y)), train_size=200, stratify=y, random_state=seed)
        for seed in range(3)
    ]
    yield "mfeat, 200 training rows, 3 splits", Views(mfeat), y, splits

    fold = np.load(folder / "proximity" / "protein_fold.npz")
    splits = [(fold["is_train"], ~fold["is_train"])]
    tables = {name: fold[name] for name in fold["view_names"]}
    alignments = {name: Similarity(fold[name]) for name in ("SWblosum62", "SWpam50")}
    yield "protein fold, alignments as similarities", Views(tables | alignments), fold["y"], splits
    yield "protein fold, alignments as features", Views(tables), fold["y"], splits

    for name, form, key in (("aural_sonar", Similarity, "S"), ("protein_globins", Dissimilarity, "D")):
        data = np.load(folder / "proximity" / f"{name}.npz")
        splits = list(
            RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0).split(data[key], data["y"])
        )
        yield f"{name.replace('_', ' ')}, 5 folds x 3", Views(given=form(data[key])), data["y"], splits


def main():
    rows = []
    for name, x, y, splits in cases(start(__doc__)):
        scores = [
            [uncalibrated(spec).fit(x[train], y[train]).score(x[test], y[test]) for spec in SPECS]
            for train, test in splits
        ]
        rows.append([name, *np.mean(scores, axis=0)])
    print_table("Real views", ["data", *SPECS], rows)


if __name__ == "__main__":
    main()
