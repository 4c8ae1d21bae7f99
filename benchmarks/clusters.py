"""`Clusterer` beside k-means, spectral clustering and similarity network fusion, with the true number.

snfpy is not installed with the project. Without it, its columns are left out.
"""

import time
import warnings
from importlib.util import find_spec

import numpy as np
from sklearn.cluster import KMeans, SpectralClustering, spectral_clustering
from sklearn.datasets import make_blobs
from sklearn.utils import check_array

from common import print_table, standardised, start, verdict
from spanfuse import Clusterer, Views
from spanfuse.tasks.metrics.clustering import matched_accuracy
from study_cases import views_of

SETS = (
    *("leaves100", "webkb203", "msrc_v1", "bbcsport", "three_sources", "prokaryotic", "webkb"),
    *("breast_tcga", "pie", "mfeat"),
)


def load(folder, name):
    (file,) = folder.glob(f"*/{name}.npz")
    data = np.load(file)
    views = views_of(data) or {key: data[key] for key in data if key != "y"}
    return {key: own.astype(float) for key, own in views.items()}, np.unique(data["y"], return_inverse=True)[
        1
    ]


def filled(views):
    return {name: np.where(np.isnan(own), np.nanmean(own, axis=0), own) for name, own in views.items()}


def scaled(views):
    return [standardised(own) for own in filled(views).values()]


def ours(views, count):
    return Clusterer(n_clusters=count, random_state=0).fit_predict(Views(views))


def k_means(views, count):
    return KMeans(count, n_init=10, random_state=0).fit_predict(np.hstack(scaled(views)))


def spectral(views, count):
    model = SpectralClustering(count, affinity="nearest_neighbors", random_state=0)
    return model.fit_predict(np.hstack(scaled(views)))


def network_fusion(views, count):
    from snf import compute

    # It passes an argument that scikit-learn has since renamed.
    compute.check_array = lambda *given, force_all_finite=True, **rest: check_array(
        *given, ensure_all_finite=force_all_finite, **rest
    )
    fused = compute.snf(compute.make_affinity(scaled(views), normalize=False))
    return spectral_clustering(fused, n_clusters=count, random_state=0)


def struck_out(views):
    """Each view goes from half the rows, but a row keeps one that it has."""
    has = np.array([~np.isnan(own).all(axis=1) for own in views.values()])
    draws = np.where(has, np.random.default_rng(0).random(has.shape), np.inf)
    kept = (draws < 0.5) | (draws == draws.min(axis=0))
    return {
        name: np.where(rows[:, None], own, np.nan)
        for (name, own), rows in zip(views.items(), kept, strict=True)
    }


def gaussian_cloud(seed):
    """30 to 300 rows in one to three views of 2 to 500 columns, which share up to five factors."""
    rng = np.random.default_rng(seed)
    factors = rng.normal(size=(rng.integers(30, 301), rng.integers(6)))
    widths = np.geomspace(2, 500, 20).astype(int)[rng.integers(20, size=rng.integers(1, 4))]
    return Views(
        {
            f"view{at}": factors @ rng.normal(size=(factors.shape[1], width))
            + rng.normal(size=(len(factors), width))
            for at, width in enumerate(widths)
        }
    )


def timed(method, views, labels):
    started = time.perf_counter()
    found = method(views, labels.max() + 1)
    return matched_accuracy(labels, found), time.perf_counter() - started


def with_mean(rows):
    return [*rows, ("mean", *np.mean([row[1:] for row in rows], axis=0))]


def main():
    folder = start(__doc__)
    warnings.simplefilter("ignore")
    methods = {"fused-graph": ours, "k-means": k_means, "spectral": spectral}
    methods |= {"SNF": network_fusion} if find_spec("snf") else {}
    sets = {name: load(folder, name) for name in SETS}
    found = {name: np.array([timed(one, *data) for one in methods.values()]) for name, data in sets.items()}
    rows = with_mean([(name, *own[:, 0]) for name, own in found.items()])
    goals = [row[1] > max(row[2:]) - 0.1 for row in rows[:-1]] + [rows[-1][1] >= 0.79]
    print_table(
        "Matched accuracy",
        ["set", *methods, ""],
        [(*row, verdict(met)) for row, met in zip(rows, goals, strict=True)],
    )
    print_table("Seconds", ["set", *methods], [(name, *own[:, 1]) for name, own in found.items()])
    rows = []
    for name, (views, labels) in sets.items():
        struck = struck_out(views)
        cases = (ours, struck), (ours, filled(struck)), (k_means, struck), (spectral, struck)
        rows.append((name, *(timed(*case, labels)[0] for case in cases)))
    print_table(
        "Half the views struck out",
        ["set", "fused-graph", "on means", "k-means", "spectral"],
        with_mean(rows),
    )
    chosen = [
        (name, y.max() + 1, Clusterer(random_state=0).fit(Views(X)).n_clusters_)
        for name, (X, y) in sets.items()
    ]
    print_table("The number chosen", ["set", "classes", "clusters"], chosen)
    divided = sum(Clusterer(random_state=0).fit(gaussian_cloud(seed)).n_clusters_ > 1 for seed in range(100))
    print_table("Of 100 Gaussian clouds", ["divided", ""], [(divided, verdict(divided <= 1))])
    X, labels = make_blobs(50_000, 150, centers=10, cluster_std=20, random_state=0)
    views = dict(zip("abc", np.hsplit(X, 3), strict=True))
    rows = [(name, *timed(methods[name], views, labels)) for name in ("fused-graph", "k-means")]
    print_table("Ten blobs of 50,000 rows in three views", ["method", "accuracy", "seconds"], rows)


if __name__ == "__main__":
    main()
