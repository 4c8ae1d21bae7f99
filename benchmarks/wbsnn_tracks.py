"""The data on which WBSNN is timed."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from images import load_images
from spanfuse import Classifier
from spanfuse.datasets import make_swiss_roll


@dataclass
class Track:
    title: str
    draw: object
    """`draw(folder)`: the training rows and their targets."""
    encoders: list

    def model(self, spec):
        """The shipped spec, behind this track's encoders."""
        return Classifier(spec, {"encoders": self.encoders, "calibrate": False}, random_state=0)


@cache
def _mnist(folder):
    return load_images(folder, "MNIST")


def mnist(n_rows):
    def draw(folder):
        X, _, y, _ = _mnist(folder)
        rows = np.random.default_rng(0).permutation(len(X))[:n_rows]
        return X[rows], y[rows]

    return draw


def _isolet(folder):
    data = np.load(folder / "isolet.npz")
    return data["X_train"], data["y_train"]


def pca(n_components):
    return {"use": "pca", "n_components": n_components, "whiten": True}


TRACKS = [
    Track("MNIST, d = 15, n = 5000", mnist(5000), [pca(15)]),
    Track("MNIST, d = 30, n = 10000", mnist(10_000), [pca(30)]),
    Track("ISOLET, d = 20", _isolet, ["standardize", pca(20)]),
    Track("Roll in thirds, n = 10000", lambda _: make_swiss_roll(10_000, random_state=0), ["standardize"]),
]
