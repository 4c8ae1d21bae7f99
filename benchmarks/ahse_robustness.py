"""Codes under weight noise, and models under attack beside their certificates, on 10,000 rows of MNIST."""

import numpy as np

from common import print_table, start
from images import load_images
from spanfuse import Classifier, robustness

N_ROWS, N_NOISY_ROWS, N_ATTACKED_ROWS, SEEDS = 10_000, 2000, 500, range(3)
CODES = ("one-hot", "dense", "adaptive")
DEVIATIONS, SHARES = (0.003, 0.01, 0.02), (0.1, 0.2, 0.4)


def percent(values):
    return [f"{100 * value:.1f}" for value in values]


def codes_under_weight_noise(X, new, y, truth):
    rows, noisy = [], (new[:N_NOISY_ROWS], truth[:N_NOISY_ROWS])
    for code in CODES:
        models = [Classifier("bls", {"codebook": code}, random_state=seed).fit(X, y) for seed in SEEDS]
        curves = [
            np.r_[
                robustness.weight_noise(model, *noisy, [0, *DEVIATIONS]),
                robustness.weight_noise(model, *noisy, SHARES, relative=True),
            ]
            for model in models
        ]
        lengths = ", ".join(str(model.explain(new[:1]).scores.shape[1]) for model in models)
        clean = 100 * np.mean([model.score(new, truth) for model in models])
        rows.append([code, lengths, f"{clean:.2f}", *percent(np.mean(curves, axis=0))])
    levels = [f"noise {level}" for level in (0, *DEVIATIONS)] + [f"relative {share}" for share in SHARES]
    print_table("bls by codebook", ["codebook", "columns", "all test rows", *levels], rows)


def inputs_and_certificates(X, new, y, truth):
    new, truth, trials, certificates = new[:N_ATTACKED_ROWS], truth[:N_ATTACKED_ROWS], [], []
    models = {
        "bls": Classifier("bls"),
        "bls, dense code": Classifier("bls", {"codebook": "dense"}),
        "ahse": Classifier("ahse"),
    }
    for name, model in models.items():
        model.set_params(random_state=0).fit(X, y)
        scores = np.r_[
            robustness.input_noise(model, new, truth, [0, 0.3]),
            robustness.masked_features(model, new, truth, 0.5),
            robustness.fgsm(model, new, truth, 0.05, clip=(0, 1)),
            robustness.pgd(model, new, truth, 0.05, clip=(0, 1)),
            robustness.pgd(model, new, truth, [1, 2], norm="euclidean"),
        ]
        trials.append([name, *percent(scores)])
        sure = robustness.certify(model, new)
        radii = [f"{np.median(radius):.2g}" for radius in (sure.input_radius, sure.weight_radius)]
        shares = [np.mean(sure.input_radius > 0), np.mean(sure.uncertainty < sure.distance / 2)]
        certificates.append([name, *radii, *percent(shares)])
    header = ["clean", "noise 0.3", "half masked", "FGSM 0.05", "PGD 0.05", "PGD, length 1", "PGD, length 2"]
    print_table("Disturbed inputs", ["model", *header], trials)
    header = [
        "median input radius",
        "median weight radius",
        "% certified",
        "% that the paper's condition admits",
    ]
    print_table("Certificates", ["model", *header], certificates)


def main():
    data = load_images(start(__doc__), "MNIST", N_ROWS)
    codes_under_weight_noise(*data)
    inputs_and_certificates(*data)


if __name__ == "__main__":
    main()
