"""`towers` beside `mlp` on the real studies, as they are and with half their views struck out."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np

from absent_views import struck
from common import print_table, start_parts, verdict
from parts import PARTS
from studies import class_figures, ours
from study_cases import CLASSES, load_study

SPECS = {
    "towers": "towers",
    "mlp": "mlp",
    "mlp, tuned scales": {"extends": "mlp", "encoders": [{"use": "standardize", "scale": "tuned"}]},
}
FUSIONS = {
    one: {"extends": "towers", "head": {"network": {"fusion": one}}} for one in ("concatenation", "evidence")
}


def main():
    folder, chosen = start_parts(__doc__, PARTS["towers"])
    warnings.filterwarnings("ignore", "Some training rows lack a view|Some rows lack")
    for part in chosen:
        studies, specs = (
            [load_study(folder, name) for name in CLASSES],
            FUSIONS if part == "fusions" else SPECS,
        )
        if part == "absent":
            studies = [replace(one, views=struck(one.views, np.random.default_rng(0))) for one in studies]
        figures = np.array(
            [[class_figures(partial(ours, spec), one) for spec in specs.values()] for one in studies]
        )
        means = figures.mean(axis=0).T
        rows = [[name, *row] for name, row in zip(CLASSES, figures[..., 0], strict=True)]
        rows += [[name, *row] for name, row in zip(("mean", "log loss", "seconds"), means, strict=True)]
        print_table(f"Balanced accuracy: {part}", ["study", *specs], rows)
        if part == "whole":
            print(f"0.03 ahead of mlp: {verdict(means[0, 0] - means[0, 1] >= 0.03)}\n")


if __name__ == "__main__":
    main()
