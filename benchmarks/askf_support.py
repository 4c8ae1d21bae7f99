"""The indefiniteness and the support vectors in Tables 4 and 5 of "Multiclass Adaptive Subspace Learning"."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from common import print_table, standardised, start, uncalibrated

# The paper's tau, and its support vectors of voASKF and of one-vs-rest.
PUBLISHED = {
    "image_segmentation": (0.18, 72.8, 100.6),
    "wholesale": (0.19, 164.8, 219.2),
    "vertebral": (0.15, 123.2, 85.4),
    "glass": (0.16, 83.6, 105.8),
    "vehicle": (0.18, 370.8, 401.0),
    "user_knowledge": (0.04, 178.2, 200.8),
}


def figures(path):
    """Means over five half splits."""
    frame = pd.read_csv(path)
    labels, rows, found = frame.pop("label").to_numpy(), standardised(frame.to_numpy(float)), []
    for seed in range(5):
        train, _, y, _ = train_test_split(rows, labels, test_size=0.5, random_state=seed)
        models = (
            uncalibrated(spec).set_params(encoders__standardize=None) for spec in ("voaskf", "askf-ovr")
        )
        reports = [model.fit(train, y).report_ for model in models]
        found.append([reports[0]["indefiniteness"], *(report["n_support"] for report in reports)])
    return np.mean(found, axis=0)


def main():
    folder, rows = start(__doc__), []
    for name, published in PUBLISHED.items():
        pairs = zip(figures(folder / "uci" / f"{name}.csv"), published, strict=True)
        rows.append([name, *(f"{ours:.4g} ({theirs})" for ours, theirs in pairs)])
    print_table("The paper's figures are in brackets", ["set", "tau", "voaskf", "askf-ovr"], rows)


if __name__ == "__main__":
    main()
