"""Small data sets for the tests."""

import numpy as np
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import train_test_split

from spanfuse import Similarity, Views
from spanfuse.api import Code, Target
from spanfuse.registry import installed

SPECS = installed().names("spec")
CODEBOOKS = installed().names("codebook")


def blobs(n_rows=90, n_classes=3, n_columns=4, spread=1.5, seed=0):
    return make_blobs(n_rows, n_columns, centers=n_classes, cluster_std=spread, random_state=seed)


def wine():
    """Training rows, test rows, training labels, test labels."""
    X, y = load_wine(return_X_y=True)
    return train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)


def wave(n_rows=120, seed=0):
    X = np.random.default_rng(seed).uniform(-2, 2, (n_rows, 2))
    return X, 100 + 20 * np.sin(X[:, 0]) + 5 * X[:, 1]


def paper_blobs(n_rows):
    """The five training kernels and the labels of the paper's first table."""
    X, y = make_blobs(n_rows, 2, centers=10, random_state=0)
    X, _, y, _ = train_test_split((X - X.mean(0)) / X.std(0), y, test_size=0.3, random_state=0)
    gammas = np.array([0.01, 0.1, 1, 10, 100]) / (2 * X.var())
    return Views({f"k{at}": Similarity(rbf_kernel(X, gamma=gamma)) for at, gamma in enumerate(gammas)}), y


def target(labels, **known):
    code = Code(np.eye(labels.max() + 1))
    return Target(code.matrix[labels], labels, code, np.ones(len(labels)), **known)
