"""The default on series and graphs, beside the nearest neighbour under warping and GraKeL's kernel."""

import networkx as nx
import numpy as np
from dtaidistance import dtw
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from common import median_seconds, print_table, start, verdict
from spanfuse import Classifier, Sequences, evaluate

SERIES = ("arrowhead", "gunpoint", "japanesevowels", "pickupgesturewiimotez")


def nearest_neighbour(training, y, new):
    """Under free warping, with dtaidistance's compiled code on all cores."""
    both = [one if one.shape[1] > 1 else one[:, 0] for one in (*training, *new)]
    block, has_channels = ((0, len(training)), (len(training), len(both))), both[0].ndim > 1
    found = dtw.distance_matrix(both, block, compact=True, parallel=True, use_c=True, use_ndim=has_channels)
    return y[np.reshape(found, (len(training), -1)).argmin(axis=0)]


def series_figures(data):
    """The accuracies of askf, auto and the neighbour, and the times of the first two over the neighbour's."""
    series = np.fromiter(np.split(data["values"].astype(float), data["offsets"][1:-1]), object)
    y, test = data["y"], data["is_test"]

    def ours(spec):
        model = Classifier(spec, random_state=0).fit(Sequences(series[~test]), y[~test])
        return model.predict(Sequences(series[test]))

    jobs = (
        lambda: ours("askf"),
        lambda: ours("auto"),
        lambda: nearest_neighbour(series[~test], y[~test], series[test]),
    )
    seconds = median_seconds(*jobs, repeats=3)
    return [*(np.mean(job() == y[test]) for job in jobs), *(seconds[:2] / seconds[2])]


def molecules(data):
    whole = nx.Graph()
    whole.add_nodes_from((at, {"label": label}) for at, label in enumerate(data["node_labels"].tolist()))
    whole.add_edges_from(data["edges"].tolist())
    owners = data["graph_of_node"]
    return [whole.subgraph(np.flatnonzero(owners == one).tolist()).copy() for one in np.unique(owners)]


def grakel_accuracy(graphs, y, folds):
    """With five rounds, its default, and C chosen on five inner folds."""
    from grakel import WeisfeilerLehman, graph_from_networkx

    kernel = WeisfeilerLehman(normalize=True).fit_transform(graph_from_networkx(graphs, "label"))
    searched = GridSearchCV(SVC(kernel="precomputed"), {"C": np.logspace(-2, 4, 7)})
    return cross_val_score(searched, kernel, y, cv=folds).mean()


def main():
    folder = start(__doc__) / "structured"
    figures = np.array([series_figures(np.load(folder / f"{name}.npz")) for name in SERIES])
    means = figures.mean(axis=0)
    rows = [[name, *row] for name, row in zip((*SERIES, "mean"), (*figures, means), strict=True)]
    print_table("Series", ["data", "askf", "auto", "neighbour", "askf's time", "auto's time"], rows)
    print(
        f"0.06 ahead: {verdict(means[0] - means[2] >= 0.06)}; 3 times: {verdict(figures[:, 3].max() <= 3)}\n"
    )
    data, folds = (
        np.load(folder / "mutag.npz"),
        RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0),
    )
    graphs, y = molecules(data), data["y"]
    found = evaluate(["askf", "auto"], Sequences(graphs), y, cv=folds).to_frame()["mean"][:2]
    print_table("mutag", ["askf", "auto", "GraKeL"], [[*found, grakel_accuracy(graphs, y, folds)]])


if __name__ == "__main__":
    main()
