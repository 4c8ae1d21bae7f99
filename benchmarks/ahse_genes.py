"""AHSE on gene expression: a few dozen rows and thousands of columns."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from common import print_table, start, uncalibrated, verdict

SETS = ("allaml", "glioma", "tox171")


def main():
    folder = start(__doc__)
    sets = [np.load(folder / "genes" / f"{name}.npz") for name in SETS]
    models = {spec: uncalibrated(spec, random_state=0) for spec in ("ahse", "ahse-paper", "bls")} | {
        "linear SVM": make_pipeline(StandardScaler(), SVC(kernel="linear")),
        "random forest": RandomForestClassifier(random_state=0),
    }
    folds, rows = RepeatedStratifiedKFold(n_splits=5, n_repeats=3, random_state=0), []
    for name, model in models.items():
        runs = [cross_validate(model, data["X"], data["y"], cv=folds, error_score="raise") for data in sets]
        means = [run["test_score"].mean() for run in runs]
        seconds = max(np.median(run["fit_time"] + run["score_time"]) for run in runs)
        goal = f"0.895: {verdict(np.mean(means) >= 0.895)}; 2 s: {verdict(seconds < 2)}"
        rows.append([name, *means, np.mean(means), f"{seconds:.2f}", goal if name == "ahse" else ""])
    print_table(
        "Gene sets, 5 folds x 3", ["model", *SETS, "mean", "seconds a fold, slowest set", "goals"], rows
    )


if __name__ == "__main__":
    main()
