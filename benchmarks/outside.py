"""The untouched `askf` and `auto` on four public suites, on their sources' folds, beside rivals."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import studies
import study_rivals
from common import print_table, start_parts
from parts import PARTS
from spanfuse import Survival, Views, evaluate
from study_cases import Study, views_of

CLASSIFIERS = studies.OURS | {"forest": study_rivals.forest}
RIDGE_COX = {"encoders": ["standardize"], "head": "ridge"}


def splits_of(masks):
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks.astype(bool)]


def calibration_slope(truth, chances):
    """1 if the probabilities are as sure as they should be, and less if they are too sure."""
    chances = chances.clip(1e-4, 1 - 1e-4)[:, None]
    return LogisticRegression(C=1e6).fit(np.log(chances / (1 - chances)), truth).coef_.item()


def score_classes(file):
    data, suite = np.load(file), file.parent.name
    y = np.unique(data["y"], return_inverse=True)[1]
    folds = StratifiedKFold(10, shuffle=True, random_state=0).split(y, y)
    splits = splits_of(data["test_masks"]) if "test_masks" in data else list(folds)
    study, rows = Study(file.stem, views_of(data), y, None, splits), []
    for name, model in CLASSIFIERS.items():
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            by_fold = [(truth, odds[:, 1]) for truth, odds in studies.outputs(model, study)[0]]
        pooled = tuple(map(np.concatenate, zip(*by_fold, strict=True)))
        auc = np.mean([roc_auc_score(*pair) for pair in ([pooled] if suite == "radiomics" else by_fold)])
        rows.append([suite, file.stem, name, auc, log_loss(*pooled), calibration_slope(*pooled)])
    return pd.DataFrame(rows, columns=["suite", "set", "model", "AUC", "log loss", "slope"])


def score_survival(file):
    data = np.load(file)
    y = pd.DataFrame({"time": data["time"].clip(0), "event": data["event"] > 0})
    models = {"askf": "askf", "auto": "auto", "ridge Cox": Survival(RIDGE_COX)}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        found = evaluate(models, Views(views_of(data)), y, cv=splits_of(data["test_masks"][:6]))
    return found.to_frame().set_index("model")["mean"][list(models)].rename(file.stem)


def print_classes(folder):
    suites = ("radiomics", "tabmini", "microbiome")
    files = [file for suite in suites for file in sorted(folder.glob(f"{suite}/*.npz"))]
    frame = pd.concat(Parallel(-1)(map(delayed(score_classes), files)))
    aucs = frame.pivot_table("AUC", ["suite", "set"], "model", sort=False)
    print_table("AUC", ["set", *aucs], aucs.droplevel("suite").itertuples())
    summary = aucs.groupby("suite", sort=False).mean()
    summary.loc["mean AUC"] = aucs.mean()
    summary.loc["mean log loss"] = frame.groupby("model")["log loss"].mean()
    summary.loc["median calibration slope"] = frame.groupby("model")["slope"].median()
    wins = ["sets ahead of the forest", *aucs.gt(aucs["forest"], axis=0).sum()]
    print_table(f"{len(files)} sets", ["", *summary], [*summary.itertuples(), wins])


def print_survival(folder):
    table = pd.DataFrame(Parallel(-1)(map(delayed(score_survival), sorted(folder.glob("burk/*.npz")))))
    table.loc["mean"] = table.mean()
    print_table("Harrell's C", ["set", *table], table.itertuples())


def main():
    folder, parts = start_parts(__doc__, PARTS["outside"])
    for part in parts:
        {"classes": print_classes, "survival": print_survival}[part](folder / "outside")


if __name__ == "__main__":
    main()
