"""`askf-large`: beside scikit-learn's Nystroem on all of MNIST, and with ten times the rows. Needs Linux."""

import time

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from common import in_own_process, print_table, start, verdict
from images import load_images
from spanfuse import Classifier

N_FEATURES = 2000
OURS = {"askf-large": {}, "askf-large, calibrate: false": {"calibrate": False}}
PEER = "Nystroem + LinearSVC"


def timed(model, X, new, y, truth):
    started = time.perf_counter()
    return 100 * model.fit(X, y).score(new, truth), time.perf_counter() - started


def ours(name):
    """Each of its two kernels gives a feature for each landmark."""
    landmarks = {"encoders.nystrom.landmarks": N_FEATURES // 2}
    return Classifier("askf-large", OURS[name] | landmarks, random_state=0)


def on_mnist(folder, name):
    X, *rest = load_images(folder, "MNIST")
    # SVC's "scale". Nystroem's own default, one over the columns, is ten times too wide for pixels.
    features = Nystroem(gamma=1 / (X.shape[1] * X.var()), n_components=N_FEATURES, random_state=0)
    return timed(make_pipeline(features, LinearSVC()) if name == PEER else ours(name), X, *rest)


def on_shifted_mnist(folder, n_rows):
    """The training images, and the same one pixel to the right, in a random order."""
    X, new, y, truth = load_images(folder, "MNIST")
    rows = np.random.default_rng(0).permutation(2 * len(X))[:n_rows]
    X, y, is_shifted = X[rows % len(X)], y[rows % len(X)], rows >= len(X)
    X[is_shifted] = np.roll(X[is_shifted], 1, axis=1)
    return timed(ours("askf-large"), X, new, y, truth)


def cells(run):
    (accuracy, seconds), peak = run
    return [f"{accuracy:.2f}", f"{seconds:.0f}", f"{peak:.1f}"]


def main():
    folder, header = start(__doc__), ["test %", "seconds", "peak GB"]
    runs = {name: in_own_process(on_mnist, folder, name) for name in (PEER, *OURS)}
    (to_reach, allowed), rows = runs[PEER][0], []
    for name, run in runs.items():
        accuracy, seconds = run[0]
        goals = f"as accurate: {verdict(accuracy >= to_reach)}; no slower: {verdict(seconds <= allowed)}"
        rows.append([name, *cells(run), f"{seconds / allowed:.2f}", "" if name == PEER else goals])
    print_table(f"MNIST, {N_FEATURES:,} features", ["model", *header, "ratio", "goals"], rows)

    few, many = (in_own_process(on_shifted_mnist, folder, n_rows) for n_rows in (10_000, 100_000))
    ratio = many[0][1] / few[0][1]
    goals = f"4 GB: {verdict(many[1] <= 4)}; {ratio:.1f} times the time (13: {verdict(ratio <= 13)})"
    rows = [["10,000", *cells(few), ""], ["100,000", *cells(many), goals]]
    print_table("Ten times the rows", ["rows", *header, "goals"], rows)


if __name__ == "__main__":
    main()
