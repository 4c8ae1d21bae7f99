"""How often prediction sets and intervals hold the truth on the real studies, at a level of 0.9."""

import warnings

import numpy as np

from common import print_table, start
from spanfuse import Classifier, Regressor, Views
from spanfuse.api import UnfamiliarRowsWarning
from study_cases import CLASSES, QUANTITIES, load_study

SPECS = ("askf", "auto")


def covered(spec, study, train, test):
    X, truth = Views(study.views), study.y[test]
    model = (Regressor if study.name in QUANTITIES else Classifier)(spec, random_state=0)
    model.fit(X[train], study.y[train], groups=None if study.groups is None else study.groups[train])
    if isinstance(model, Classifier):
        return model.predict_set(X[test])[truth[:, None] == model.classes_]
    low, high = model.predict_interval(X[test]).T
    return (low <= truth) & (truth <= high)


def main():
    folder, rows = start(__doc__), []
    warnings.simplefilter("ignore", UnfamiliarRowsWarning)
    for study in (load_study(folder, name) for name in (*CLASSES, *QUANTITIES)):
        found = [np.concatenate([covered(spec, study, *split) for split in study.splits]) for spec in SPECS]
        rows.append([study.name, len(found[0]), *(one.mean() for one in found)])
    print_table(
        "Coverage",
        ["study", "test rows", *SPECS],
        [*rows, ["mean", "", *np.mean([row[2:] for row in rows], axis=0)]],
    )


if __name__ == "__main__":
    main()
