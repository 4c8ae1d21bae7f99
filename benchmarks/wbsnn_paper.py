"""WBSNN beside its paper, its own trunk and an SVM, and its gates and interpolators side by side."""

import time

import numpy as np

from common import print_table, start, verdict
from wbsnn_tracks import TRACKS

SEEDS, SPECS = range(3), ("wbsnn", "mlp", "svc")
VARIANTS = {
    "alpha_km, ridge (the default)": {},
    **{gate: {"gate": gate} for gate in ("alpha_kL", "alpha_k_shared", "alpha_k_separate")},
    **{name: {"interpolator": name} for name in ("rank-one", "pseudoinverse")},
    "k-centre anchors": {"anchors": "k-centre"},
    "weights fixed at 1": {"weights": 1},
    "unbounded gates": {"bounded": False},
}


def measured(folder, track, spec, **head):
    """The mean score, and that with its deviation and the median seconds of a fit as a cell."""
    scores, seconds = [], []
    for seed in SEEDS:
        X, new, y, truth = track.draw(folder, seed)
        started = time.perf_counter()
        model = track.model(spec, seed, **head).fit(X, y)
        seconds.append(time.perf_counter() - started)
        scores.append(model.score(new, truth))
    return np.mean(
        scores
    ), f"{np.mean(scores):.4f} ± {np.std(scores, ddof=1):.3f} ({np.median(seconds):.1f} s)"


def main():
    folder, rows = start(__doc__), []
    for track in TRACKS:
        means, cells = zip(*(measured(folder, track, spec) for spec in SPECS), strict=True)
        goal = f"{track.goal}: {verdict(round(means[0], 9) >= track.goal)}" if track.goal else ""
        rows.append([track.title, *cells, track.paper, goal])
    print_table("Test scores", ["data", *SPECS, "paper", "goal"], rows)
    tracks = [TRACKS[0], TRACKS[4]]
    rows = [
        [title, *(measured(folder, track, "wbsnn", **head)[1] for track in tracks)]
        for title, head in VARIANTS.items()
    ]
    print_table("Variants", ["variant", *(track.title for track in tracks)], rows)


if __name__ == "__main__":
    main()
