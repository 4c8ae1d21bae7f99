"""Tables 2 to 5 of "Multiclass Adaptive Subspace Learning" beside ours: means over five splits."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

from common import as_views, blob_kernels, print_table, searched, standardised, start, uncalibrated

SEEDS = range(5)
MARGIN = 0.02

# The paper's accuracies: voASKF, then one-vs-rest (the better of its CPU and GPU runs).
BY_SIZE = {
    100: (0.86, 0.89),
    200: (0.85, 0.86),
    400: (0.90, 0.92),
    600: (0.93, 0.91),
    800: (0.93, 0.93),
    1000: (0.91, 0.94),
    1500: (0.89, 0.81),
    2000: (0.83, 0.64),
}
BY_CLASSES = {
    5: (0.92, 0.94),
    10: (0.92, 0.94),
    15: (0.88, 0.90),
    20: (0.78, 0.83),
    25: (0.74, 0.78),
    30: (0.70, 0.73),
}
# tau; accuracy of voASKF, one-vs-rest and 5-NN; support vectors of voASKF and one-vs-rest.
UCI = {
    "image_segmentation": (0.18, 0.86, 0.85, 0.83, 72.8, 100.6),
    "wholesale": (0.19, 0.71, 0.72, 0.62, 164.8, 219.2),
    "vertebral": (0.15, 0.79, 0.82, 0.76, 123.2, 85.4),
    "glass": (0.16, 0.68, 0.70, 0.64, 83.6, 105.8),
    "vehicle": (0.18, 0.74, 0.76, 0.69, 370.8, 401.0),
    "user_knowledge": (0.04, 0.87, 0.86, 0.80, 178.2, 200.8),
}
SPECS = ("voaskf", "askf-ovr", "askf", "svc")
ACCURACY_HEADER = ["voaskf", "paper", "askf-ovr", "searched", "paper", "askf", "svc"]


def models():
    """The shipped specs, then askf-ovr with a small search."""
    return [*map(uncalibrated, SPECS), searched("askf-ovr", gamma=[1, 100], C=[0.1, 1])]


def accuracy_cells(ours, paper):
    def marked(mine, theirs):
        return f"{mine:.3f}" if mine >= theirs - MARGIN - 1e-9 else f"**{mine:.3f}**"

    vector, rest, convex, svc, tuned = ours[:5]
    one_vs_rest = [marked(rest, paper[1]), marked(tuned, paper[1]), f"{paper[1]:.2f}"]
    return [marked(vector, paper[0]), f"{paper[0]:.2f}", *one_vs_rest, convex, svc]


def blob_accuracies(n_rows, n_classes):
    scores = []
    for seed in SEEDS:
        train, test, y, truth = blob_kernels(n_rows, n_classes, seed)
        scores.append([model.fit(as_views(train), y).score(as_views(test), truth) for model in models()])
    return np.mean(scores, axis=0)


def uci_figures(path):
    """The accuracy of each model and of 5-NN, the support vectors of the published specs, and tau."""
    frame = pd.read_csv(path)
    labels, rows = frame.pop("label").to_numpy(), standardised(frame.to_numpy(float))
    figures = []
    for seed in SEEDS:
        train, test, y, truth = train_test_split(rows, labels, test_size=0.5, random_state=seed)
        fitted = [*models(), KNeighborsClassifier(5)]
        # The published specs take the rows as the paper scaled them. `askf` and `svc` run untouched.
        for model in (*fitted[:2], fitted[-2]):
            getattr(model, "estimator", model).set_params(encoders__standardize=None)
        scores = [model.fit(train, y).score(test, truth) for model in fitted]
        support = [model.report_["n_support"] for model in fitted[:2]]
        figures.append([*scores, *support, fitted[0].report_["indefiniteness"]])
    return np.mean(figures, axis=0)


def main():
    folder = start(__doc__)
    print(f"Bold is more than {MARGIN} below the paper.\n")
    accuracies, others = [], []
    for name, paper in UCI.items():
        *ours, neighbours, vector, rest, tau = uci_figures(folder / "uci" / f"{name}.csv")
        accuracies.append([name, *accuracy_cells(ours, paper[1:3])])
        support = [f"{vector:.1f} ({paper[4]})", f"{rest:.1f} ({paper[5]})"]
        others.append([name, f"{tau:.2f} ({paper[0]:.2f})", f"{neighbours:.2f} ({paper[3]:.2f})", *support])
    print_table("Table 4: UCI sets", ["set", *ACCURACY_HEADER], accuracies)
    header = ["set", "tau", "5-NN accuracy", "support vectors, voaskf", "support vectors, askf-ovr"]
    print_table("Tables 4 and 5, with the paper's figures in brackets", header, others)
    rows = [[n, *accuracy_cells(blob_accuracies(750, n), paper)] for n, paper in BY_CLASSES.items()]
    print_table("Table 3: blobs of 750 rows", ["classes", *ACCURACY_HEADER], rows)
    rows = [[n, *accuracy_cells(blob_accuracies(n, 10), paper)] for n, paper in BY_SIZE.items()]
    print_table("Table 2: blobs of 10 classes", ["n", *ACCURACY_HEADER], rows)


if __name__ == "__main__":
    main()
