"""A whole `bls` fit beside the one product that it cannot do without, and what calibration adds to `ahse`."""

from functools import partial

import numpy as np
from scipy.linalg.blas import ssyrk

from common import median_seconds, print_table, start, uncalibrated, verdict
from images import load_images
from spanfuse import Classifier

N_ROWS, N_NODES, LIMIT = 54_000, 8000, 1.3
CALIBRATION_LIMIT = 2


def calibration(folder):
    genes = np.load(folder / "genes" / "tox171.npz")
    models = Classifier("ahse", random_state=0), uncalibrated("ahse", random_state=0)
    whole, bare = median_seconds(*(partial(model.fit, genes["X"], genes["y"]) for model in models), repeats=3)
    met = f"{CALIBRATION_LIMIT}: {verdict(whole <= CALIBRATION_LIMIT * bare)}"
    row = [f"{whole:.1f}", f"{bare:.1f}", f"{whole / bare:.2f}", met]
    print_table("ahse on tox171", ["seconds", "uncalibrated", "ratio", "limit"], [row])


def one_network(folder):
    X, _, y, _ = load_images(folder, "MNIST", N_ROWS)
    model = Classifier(
        "bls", {"encoders.enhance.width": N_NODES, "head.ridge": 1e-4, "calibrate": False}, random_state=0
    )
    # Transposed, it is in Fortran's order, so the call copies nothing.
    nodes = np.random.default_rng(0).random((N_ROWS, N_NODES), np.float32).T
    ours, bare = median_seconds(lambda: model.fit(X, y), lambda: ssyrk(1.0, nodes), repeats=3)
    row = [f"{ours:.1f}", f"{bare:.1f}", f"{ours / bare:.2f}", f"{LIMIT}: {verdict(ours <= LIMIT * bare)}"]
    print_table(
        f"{N_ROWS:,} rows, {N_NODES:,} nodes", ["bls seconds", "syrk seconds", "ratio", "limit"], [row]
    )


def main():
    folder = start(__doc__)
    one_network(folder)
    calibration(folder)


if __name__ == "__main__":
    main()
