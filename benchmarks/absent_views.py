"""Rows that lack views: struck out at random, absent only from new rows, and among twelve views."""

import time
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
from sklearn.metrics import accuracy_score

import study_rivals
from common import print_table, start
from spanfuse import Classifier, Views
from studies import OURS, class_figures
from study_cases import load_study

STUDIES = ("rosmap", "metabric_5year", "three_sources", "webkb", "msrc_v1", "prokaryotic")


def struck(views, rng):
    """Each view is NaN in half the rows, but every row keeps one."""
    draws = np.column_stack(
        [np.where(np.isnan(one).all(axis=1), -1, rng.random(len(one))) for one in views.values()]
    )
    absent = draws < np.minimum(0.5, draws.max(axis=1, keepdims=True))
    return {
        name: np.where(own[:, None], np.nan, view)
        for (name, view), own in zip(views.items(), absent.T, strict=True)
    }


def print_struck(folder):
    models = OURS | {"late": study_rivals.late}
    studies = [load_study(folder, name) for name in STUDIES]
    studies = [replace(one, views=struck(one.views, np.random.default_rng(0))) for one in studies]
    figures = np.array(
        [[class_figures(model, one, accuracy_score) for model in models.values()] for one in studies]
    )
    rows = [[name, *row] for name, row in zip(STUDIES, figures[..., 0], strict=True)]
    means = zip(("mean", "mean log loss"), figures.mean(axis=0).T, strict=False)
    print_table(
        "Accuracy with half the views struck out",
        ["study", *models],
        rows + [[name, *row] for name, row in means],
    )


def print_breast(folder):
    study = load_study(folder, "breast_tcga")
    ((train, test),) = study.splits
    classes = np.unique(study.y)
    right = [
        np.sum(classes[model(study, train, test).argmax(axis=1)] == study.y[test]) for model in OURS.values()
    ]
    print_table("Right among the 70 test rows of breast_tcga", [*OURS, "DIABLO"], [[*right, 65]])


def print_twelve():
    rng, rows = np.random.default_rng(0), []
    y = np.arange(400) % 3
    whole = {f"v{at}": rng.normal(size=(400, 50)) + 0.15 * rng.normal(size=(3, 50))[y] for at in range(12)}
    gappy = struck(whole, rng)
    # The first fit loads libraries and compiled loops.
    Classifier("askf").fit(Views(whole)[:300], y[:300])
    for title, training, new in (
        ("none", whole, whole),
        ("everywhere", gappy, gappy),
        ("in new rows only", whole, gappy),
    ):
        times = [time.perf_counter()]
        model = Classifier("askf").fit(Views(training)[:300], y[:300])
        times.append(time.perf_counter())
        accuracy = model.score(Views(new)[300:], y[300:])
        times.append(time.perf_counter())
        # Again for the memory, since tracing slows some steps far more than others.
        tracemalloc.start()
        Classifier("askf").fit(Views(training)[:300], y[:300]).predict(Views(new)[300:])
        n_patterns = len(np.unique([np.isnan(view[300:, 0]) for view in new.values()], axis=1).T)
        rows.append(
            [title, n_patterns, *np.diff(times), round(tracemalloc.get_traced_memory()[1] / 1e6), accuracy]
        )
        tracemalloc.stop()
    header = ["gaps", "patterns in the new rows", "fit, seconds", "predict, seconds", "peak MB", "accuracy"]
    print_table("askf on twelve views, 300 training rows and 100 new ones", header, rows)


def main():
    folder = start(__doc__)
    warnings.filterwarnings("ignore", "New rows lack views")
    print_struck(folder)
    print_breast(folder)
    print_twelve()


if __name__ == "__main__":
    main()
