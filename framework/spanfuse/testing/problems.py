"""A small instance of every problem that the framework defines."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from spanfuse.api import Array, Backend, DenseTable, Design, Problem
from spanfuse.problems import (
    Block,
    CoupledMargins,
    Eigenvectors,
    Examples,
    FrobeniusStep,
    KernelRidge,
    Lasso,
    LinearFit,
    MarginDual,
    NuclearStep,
    Ridge,
    SeparateMargins,
    SpectralFusion,
    Training,
)
from spanfuse.specs.build import load_spec

Pair: TypeAlias = tuple[Problem[Any], Problem[Any]]
"""A problem, and a neighbour with the same constraints whose solution serves as a warm start."""


def sample_problems(backend: Backend) -> dict[str, Pair]:
    return dict(_samples(backend))


def _samples(backend: Backend) -> Iterator[tuple[str, Pair]]:
    rng, n_rows = np.random.default_rng(0), 24
    labels = np.arange(n_rows) % 3
    rows = rng.standard_normal((n_rows, 6)) + np.eye(3, 6)[labels]
    values = rows[:, :2] + rng.standard_normal((n_rows, 2)) / 2 + 1
    kernel, weight = rows @ rows.T, rng.uniform(0.5, 1.5, n_rows)
    shares = weight / weight.sum()

    blocks = tuple(Block((DenseTable(backend.asarray(part)),), shares) for part in np.hsplit(rows, 2))
    ridge = Ridge(blocks, values, 0.1)
    yield "Ridge", (ridge, replace(ridge, penalty=2.0))
    kernel_ridge = KernelRidge(kernel, values, shares, 0.1)
    yield "KernelRidge", (kernel_ridge, replace(kernel_ridge, penalty=2.0))
    lasso = Lasso(rows.T @ rows / n_rows, rows.T @ values / n_rows, 0.1)
    yield "Lasso", (lasso, replace(lasso, penalty=0.5))

    head: Any = load_spec({"head": {"use": "convex", "loss": "huber", "penalties": ["l1", "l2"]}}).head
    design = Design(rows, shares, {"view": np.repeat(["a", "b"], 3)})
    linear = LinearFit(design, values, head.loss, tuple(head.penalties))
    yield "LinearFit", (linear.along(0.1), linear.along(0.3))

    simplex = (np.eye(3) - 1 / 3) * np.sqrt(3 / 2)
    for kind, margins in {
        "classes": SeparateMargins.for_signs(np.array([[1.0, 1], [-1, 0], [-1, -1]])[labels], weight),
        "quantities": SeparateMargins.for_values(values, weight, 0.1),
        "coupled classes": CoupledMargins(simplex[labels], labels, weight),
    }.items():
        dual = MarginDual(kernel, margins)
        yield f"MarginDual of {kind}", (dual, MarginDual(kernel + np.eye(n_rows), margins))
        fusion = SpectralFusion(rows, np.arange(6) // 2, 2.0, margins)
        yield f"SpectralFusion of {kind}", (fusion, replace(fusion, factor=rows / 2))

    vectors = Eigenvectors(rows[:8] / np.linalg.norm(rows[:8], axis=0))
    original, price = np.array([3, 2, 1, 0.5, -0.5, -1]), np.array([-2, 0.5, -1, 1, -0.5, 0.2])
    for cls in (FrobeniusStep, NuclearStep):
        step = cls(vectors, original, price, 1.5, 5.0)
        yield cls.__name__, (step, replace(step, price=-price))

    start = {"weights": np.zeros((6, 3)), "bias": np.zeros(3)}
    examples = Examples(rows, np.eye(3)[labels], n_rows * shares)
    training = Training(_affine, start, {}, "cross-entropy", examples)
    yield "Training", (training, training)


def _affine(arrays: Any, inputs: Array, xp: Any) -> Array:
    return inputs @ arrays["weights"] + arrays["bias"]
