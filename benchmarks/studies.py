"""The untouched `askf` and `auto` on real studies with several views, beside scikit-learn in the same run."""

import time
import warnings
from functools import partial

import numpy as np
from sklearn.metrics import accuracy_score, balanced_accuracy_score, log_loss, r2_score

import study_rivals
from common import print_table, start
from spanfuse import Classifier, Regressor, Views
from spanfuse.api import UnfamiliarRowsWarning
from study_cases import CLASSES, QUANTITIES, load_study

# Accuracy, and by whom.
PUBLISHED = {
    "rosmap": "0.815 (MOGONET); 0.882 (the best found)",
    "scene15": "0.762 (ECML)",
    "pie": "0.947 (ECML)",
}


def ours(spec, study, train, test):
    X, groups = Views(study.views), None if study.groups is None else study.groups[train]
    model = (Regressor if study.y.dtype.kind == "f" else Classifier)(spec, random_state=0)
    model.fit(X[train], study.y[train], groups=groups)
    with warnings.catch_warnings(action="ignore", category=UnfamiliarRowsWarning):
        return model.predict_proba(X[test]) if isinstance(model, Classifier) else model.predict(X[test])


OURS = {spec: partial(ours, spec) for spec in ("askf", "auto")}


def outputs(model, study):
    """The truth and the model's output on each split, and the mean seconds."""
    started = time.perf_counter()
    found = [(study.y[test], model(study, train, test)) for train, test in study.splits]
    return found, (time.perf_counter() - started) / len(found)


def class_figures(model, study, metric=balanced_accuracy_score):
    (found, seconds), classes = outputs(model, study), np.unique(study.y)
    figures = [
        (metric(truth, classes[odds.argmax(axis=1)]), log_loss(truth, odds, labels=classes))
        for truth, odds in found
    ]
    return *np.mean(figures, axis=0), seconds


def print_classes(folder):
    models = OURS | {name: getattr(study_rivals, name) for name in ("forest", "logistic", "late")}
    studies = [load_study(folder, name) for name in CLASSES]
    figures = np.array([[class_figures(model, study) for model in models.values()] for study in studies])
    for title, table in zip(
        ("Balanced accuracy", "Log loss", "Seconds"), figures.transpose(2, 0, 1), strict=True
    ):
        rows = [
            [name, *row] for name, row in zip([*CLASSES, "mean"], [*table, table.mean(axis=0)], strict=True)
        ]
        print_table(title, ["study", *models], rows)


def print_quantities(folder):
    models, rows = OURS | {"PLS": study_rivals.pls}, []
    for name in QUANTITIES:
        study = load_study(folder, name)
        pooled = [
            map(np.concatenate, zip(*outputs(model, study)[0], strict=True)) for model in models.values()
        ]
        rows.append([name, *(r2_score(*pair) for pair in pooled)])
    print_table("R2 of the pooled test predictions", ["study", *models], rows)


def print_published(folder):
    rows = []
    for name, published in PUBLISHED.items():
        study = load_study(folder, name, most_rows=10_000, test_share=0.2, n_splits=1)
        rows.append(
            [name, *(class_figures(model, study, accuracy_score)[0] for model in OURS.values()), published]
        )
    print_table("Accuracy beside published figures", ["study", *OURS, "published"], rows)


def main():
    folder = start(__doc__)
    # So that no study's time includes compiling.
    for model in OURS.values():
        outputs(model, load_study(folder, "cll_ighv", n_splits=1))
    print_classes(folder)
    print_quantities(folder)
    print_published(folder)


if __name__ == "__main__":
    main()
