"""The specs with the head `convex` on the real studies, and what `stable_features` finds."""

from functools import partial
from itertools import combinations

import numpy as np
from sklearn.metrics import r2_score

import study_rivals
from common import print_table, start, verdict
from spanfuse import Views, stable_features
from studies import class_figures, ours, outputs
from study_cases import CLASSES, QUANTITIES, load_study

MODELS = {spec: partial(ours, spec) for spec in ("sparse", "cooperative", "askf-logistic", "askf")}
SIGNS, N_DRAWS = np.array([1, -1] * 4), 30


def print_studies(folder):
    models = MODELS | {"lasso": study_rivals.lasso}
    studies = [load_study(folder, name) for name in CLASSES]
    figures = np.array([[class_figures(model, study) for model in models.values()] for study in studies])
    rows = [[name, *row] for name, row in zip(CLASSES, figures[..., 0], strict=True)]
    means = zip(("mean", "mean log loss", "mean seconds a split"), figures.mean(axis=0).T, strict=True)
    print_table("Balanced accuracy", ["study", *models], rows + [[name, *row] for name, row in means])
    rows = []
    for study in (load_study(folder, name) for name in QUANTITIES):
        found = (zip(*outputs(model, study)[0], strict=True) for model in models.values())
        rows.append([study.name, *(r2_score(*map(np.concatenate, pair)) for pair in found)])
    print_table("R2 of the pooled test predictions", ["study", *models], rows)


def true_and_false(target, seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(200, 1000))
    found = stable_features(rows, target(rows[:, :8] @ SIGNS, rng), random_state=seed).query("selected")
    return (found["column"] < 8).sum(), (found["column"] >= 8).sum()


def print_planted():
    targets = {
        "a quantity, noise 1": lambda signal, rng: signal + rng.normal(size=200),
        "a quantity, noise 2": lambda signal, rng: signal + rng.normal(0, 2, 200),
        "two classes, no noise": lambda signal, rng: signal > 0,
        "two classes, noise 1": lambda signal, rng: signal + rng.normal(size=200) > 0,
        "shuffled classes": lambda signal, rng: rng.permutation(signal > 0),
    }
    rows = []
    for name, target in targets.items():
        true, false = np.transpose([true_and_false(target, seed) for seed in range(N_DRAWS)])
        rate = np.mean(false / np.maximum(true + false, 1))
        rows.append([name, true.mean(), np.sum(true >= 6), false.mean(), rate])
    header = ["target", "planted found", f"of {N_DRAWS} draws, with 6 or more", "others found", "false share"]
    print_table("8 planted among 1,000 columns of 200 rows", header, rows)


def print_overlap(folder):
    study = load_study(folder, "breast_tcga")
    rows = study.splits[0][0]
    views = Views(study.views)[rows]
    tops = [stable_features(views, study.y[rows], random_state=seed)[:20] for seed in range(3)]
    tops = [set(zip(top["view"], top["column"], strict=True)) for top in tops]
    shared = len(set.intersection(*tops))
    row = [shared, [len(one & other) for one, other in combinations(tops, 2)], verdict(shared >= 15)]
    print_table("The top 20 of three seeds on breast_tcga", ["in all", "in each pair", "at least 15"], [row])


def main():
    folder = start(__doc__)
    # So that no study's time includes compiling.
    for model in MODELS.values():
        outputs(model, load_study(folder, "cll_ighv", n_splits=1))
    print_studies(folder)
    print_planted()
    print_overlap(folder)


if __name__ == "__main__":
    main()
