"""What each part of AHSE adds: the paper's Table 3 and more, on 10,000 training images and three seeds."""

import time

import numpy as np

from common import print_table, start_parts
from images import NAMES, load_images
from parts import PARTS
from spanfuse import Classifier

N_ROWS, SEEDS = 10_000, range(3)
SERIES, PARALLEL = "head.members.seed.head", "head.members.path.head"
SEED, PATH = {"head.only": "seed", f"{SERIES}.reweight": "adaboost"}, {"head.only": "path"}
# The spec, its overrides, and the paper's figures on all the rows.
SEED_VARIANTS = {
    "SEED without FPFE": ("ahse", SEED | {"encoders.feature-priority.order": "given"}, "98.85 / 91.89"),
    "SEED without SA": ("ahse", SEED | {f"{SERIES}.align": None}, "98.84 / 92.02"),
    "SEED without SWE": ("ahse", SEED | {f"{SERIES}.reweight": None}, "98.87 / 92.00"),
    "SEED": ("ahse", SEED, "98.91 / 92.22"),
}
PATH_VARIANTS = {
    "PATH without SEED": ("ahse", PATH | {f"{PARALLEL}.guide": None}, "98.99 / 92.67"),
    "PATH without SS": ("ahse", PATH | {f"{PARALLEL}.sampling": None}, "99.03 / 92.78"),
    "PATH without CS": ("ahse", PATH | {f"{PARALLEL}.confidence": False}, "99.08 / 93.06"),
    "PATH without Flame": ("ahse", PATH | {f"{PARALLEL}.prune": None}, "99.02 / 92.59"),
}
WHOLE_MODELS = {
    "PATH": ("ahse", PATH, "99.12 / 93.19"),
    "PATH with AEOF": ("ahse", PATH | {f"{PARALLEL}.pool": "adaptive"}, ""),
    "ahse": ("ahse", {}, "99.33 / 93.72"),
    "ahse-paper": ("ahse-paper", {}, "99.33 / 93.72"),
    "bls": ("bls", {}, "98.74 / 91.39"),
    "bls, 7,000 nodes": ("bls", {"encoders.enhance.width": 7000}, ""),
}
VARIANTS = dict(zip(PARTS["ahse_ablation"], (SEED_VARIANTS, PATH_VARIANTS, WHOLE_MODELS), strict=True))


def main():
    folder, chosen = start_parts(__doc__, PARTS["ahse_ablation"])
    variants = {title: variant for part in chosen for title, variant in VARIANTS[part].items()}
    sets, rows = [load_images(folder, name, N_ROWS) for name in NAMES], []
    for title, (spec, overrides, paper) in variants.items():
        models = [Classifier(spec, overrides | {"calibrate": False}, random_state=seed) for seed in SEEDS]
        started = time.perf_counter()
        scores = [[100 * model.fit(X, y).score(new, truth) for model in models] for X, new, y, truth in sets]
        seconds = (time.perf_counter() - started) / np.size(scores)
        cells = [f"{np.mean(runs):.2f} ± {np.std(runs, ddof=1):.2f}" for runs in scores]
        rows.append([title, *cells, f"{seconds:.1f}", paper])
    print_table("Test accuracy in %", ["model", *NAMES, "seconds", "paper"], rows)


if __name__ == "__main__":
    main()
