"""MNIST and Fashion-MNIST as flattened pixels from 0 to 1."""

import gzip

import numpy as np

NAMES = ("MNIST", "Fashion-MNIST")


def load_images(folder, name, n_rows=None):
    """The first `n_rows` training rows, the test rows, and the labels of each."""
    if name == "MNIST":
        data = np.load(folder / "mnist.npz")
        X, new, y, truth = (data[key] for key in ("X_train", "X_test", "y_train", "y_test"))
    else:
        files = folder / "fashion-mnist"
        X, new = (
            _idx(files / f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784) for part in ("train", "t10k")
        )
        y, truth = (_idx(files / f"{part}-labels-idx1-ubyte.gz", 8) for part in ("train", "t10k"))
    return X[:n_rows] / 255, new / 255, y[:n_rows], truth


def _idx(path, header_bytes):
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)
