"""Time and peak memory on generated word counts, 2,000 x 200,000, beside scikit-learn's TF-IDF and SVC."""

import time

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from common import in_own_process, print_table, start
from spanfuse import Classifier

PEER, N_ROWS, N_WORDS, LENGTH = "TF-IDF + SVC", 2000, 200_000, 200


def counts(n_rows):
    """Zipf's law, with one word in twenty from the class's own vocabulary."""
    rng, y = np.random.default_rng(0), np.arange(n_rows) % 4
    words = (N_WORDS ** rng.random((n_rows, LENGTH))).astype(np.int32) - 1
    words = np.where(rng.random(words.shape) < 0.05, (words + 5000 * (y[:, None] + 1)) % N_WORDS, words)
    places = np.arange(n_rows, dtype=np.int32).repeat(LENGTH), words.ravel().astype(np.int32)
    return sparse.csr_array((np.ones(words.size), places), (n_rows, N_WORDS)), y


def measured(name):
    X, y = counts(N_ROWS + 500)
    model = make_pipeline(TfidfTransformer(), SVC()) if name == PEER else Classifier(name, random_state=0)
    started = time.perf_counter()
    return model.fit(X[:N_ROWS], y[:N_ROWS]).score(X[N_ROWS:], y[N_ROWS:]), time.perf_counter() - started


def main():
    start(__doc__, needs_data=False)
    runs = {name: in_own_process(measured, name) for name in (PEER, "svc", "askf")}
    rows = [
        [name, accuracy, f"{seconds:.0f}", f"{seconds / runs[PEER][0][1]:.1f}", f"{peak:.1f}"]
        for name, ((accuracy, seconds), peak) in runs.items()
    ]
    print_table("Sparse word counts", ["model", "accuracy", "seconds", "ratio", "peak GB"], rows)


if __name__ == "__main__":
    main()
