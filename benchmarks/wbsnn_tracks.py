"""The data of WBSNN's paper, or its like. Each track gives training rows, test rows and their targets."""

from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import pandas as pd

from images import load_images
from spanfuse import Classifier, Regressor, Views
from spanfuse.datasets import make_noisy_classes, make_ragged_waves, make_swiss_roll

N_TEST = 5000


@dataclass
class Track:
    title: str
    draw: object
    """`draw(folder, seed)`: the training rows, the test rows, and the targets of each."""
    encoders: list
    paper: str
    goal: float | None = None
    estimator: type = Classifier
    head: dict = field(default_factory=dict)

    def model(self, spec, seed, **head):
        """The shipped spec, behind this track's encoders."""
        settings = (self.head if spec == "wbsnn" else {}) | head
        overrides = {f"head.{name}": value for name, value in settings.items()}
        return self.estimator(
            spec, {"encoders": self.encoders, "calibrate": False} | overrides, random_state=seed
        )


@cache
def mnist(folder):
    return load_images(folder, "MNIST")


def _isolet(folder):
    data = np.load(folder / "isolet.npz")
    return [data[key] for key in ("X_train", "X_test", "y_train", "y_test")]


@cache
def _pm25(folder):
    frame = pd.read_csv(folder / "beijing/prsa_12_stations.csv.gz")[["TEMP", "PRES", "DEWP", "WSPM", "PM2.5"]]
    past, future = np.split(frame.dropna().to_numpy(), [round(0.8 * len(frame.dropna()))])
    return past[:, :-1], future[:, :-1], past[:, -1], future[:, -1]


def sampled(load, n_rows=None):
    def draw(folder, seed):
        X, new, y, truth = load(folder)
        rows = np.random.default_rng(seed).permutation(len(X))[:n_rows]
        return X[rows], new, y[rows], truth

    return draw


def generated(make, n_rows, **options):
    def draw(_, seed):
        X, y = make(n_rows + N_TEST, **options, random_state=seed)
        return X[:n_rows], X[n_rows:], y[:n_rows], y[n_rows:]

    return draw


def _roll_beside_noise(n_rows, random_state):
    X, y = make_swiss_roll(n_rows, n_classes=10, n_spurious=6, random_state=random_state)
    return Views(roll=X[:, :3], spurious=X[:, 3:]), y


def pca(n_components):
    return {"use": "pca", "n_components": n_components, "whiten": True}


roll = partial(generated, make_swiss_roll)
RAW, FOURIER = ["standardize"], [{"use": "random-fourier", "width": 20, "bandwidth": 5}, pca(10)]
POLYNOMIAL = [{"use": "polynomial", "views": "roll"}, pca(10) | {"pool": True}]
TRACKS = [
    Track("MNIST, d = 15, n = 5000", sampled(mnist, 5000), [pca(15)], "0.947 to 0.955", 0.947),
    Track("MNIST, d = 30, n = 10000", sampled(mnist, 10_000), [pca(30)], "0.955 to 0.961", 0.97),
    Track("ISOLET, d = 20", sampled(_isolet), [*RAW, pca(20)], "0.888 to 0.900", 0.895),
    Track("Roll in thirds, n = 10000", roll(10_000), RAW, "0.9935", 0.99),
    Track(
        "Roll's angle, n = 2000, R²",
        roll(2000, n_classes=None, noise=0.1),
        RAW,
        "0.969 to 0.986",
        0.99,
        Regressor,
    ),
    Track("PM2.5, n = 3000, R²", sampled(_pm25, 3000), RAW, "0.293 to 0.300", 0.30, Regressor),
    Track(
        "Ragged waves, n = 2000, R²",
        generated(make_ragged_waves, 2000),
        ["pad"],
        "",
        0.98,
        Regressor,
        {"shift": "backward", "gate": "alpha_kL"},
    ),
    Track("RFF, 5 classes, n = 800", roll(800, n_classes=5), FOURIER, "0.950"),
    Track("RFF, 20% label noise, n = 800", roll(800, n_classes=10, label_noise=0.2), FOURIER, "0.731"),
    Track("RFF, 4 rolls, n = 2000", roll(2000, n_classes=10, n_rolls=4), FOURIER, "0.945"),
    Track("Polynomial, d = 10, n = 5000", generated(_roll_beside_noise, 5000), POLYNOMIAL, "0.953"),
    Track("10% label noise, n = 1000", roll(1000, n_classes=10, label_noise=0.1), RAW, "0.915"),
    Track("3 rolls, n = 20000", roll(20_000, n_classes=10, n_rolls=3), RAW, "0.987"),
    Track(
        "Noisy classes, d = 20, n = 12000", generated(make_noisy_classes, 12_000), [*RAW, pca(20)], "0.767"
    ),
]
