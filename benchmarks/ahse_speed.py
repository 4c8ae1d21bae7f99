"""A whole `bls` fit beside the one product that it cannot do without."""

import numpy as np
from scipy.linalg.blas import ssyrk

from common import median_seconds, print_table, start, verdict
from images import load_images
from spanfuse import Classifier

N_ROWS, N_NODES, LIMIT = 54_000, 8000, 1.35


def main():
    X, _, y, _ = load_images(start(__doc__), "MNIST", N_ROWS)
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


if __name__ == "__main__":
    main()
