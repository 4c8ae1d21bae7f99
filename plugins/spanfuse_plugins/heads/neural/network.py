"""Dense layers as functions of named arrays, so that one definition trains in torch and runs anywhere."""

from collections.abc import Mapping, Sequence
from itertools import count, pairwise
from typing import Any

import numpy as np

from spanfuse.api import Array, Floats

Arrays = Mapping[str, Array]
"""A network's parameters or constants, by name."""


def drawn_layer(name: str, n_in: int, n_out: int, rng: np.random.Generator) -> dict[str, Floats]:
    reach = n_in**-0.5
    return {
        f"{name} matrix": rng.uniform(-reach, reach, (n_in, n_out)),
        f"{name} bias": rng.uniform(-reach, reach, n_out),
    }


def drawn_trunk(widths: Sequence[int], rng: np.random.Generator) -> dict[str, Floats]:
    layers = [drawn_layer(f"hidden {at}", *sides, rng) for at, sides in enumerate(pairwise(widths), 1)]
    return {name: array for layer in layers for name, array in layer.items()}


def layer(name: str, arrays: Mapping[str, Array], inputs: Array, xp: Any) -> Array:
    matrix, bias = arrays[f"{name} matrix"], arrays[f"{name} bias"]
    # torch's fused kernels save a good share of a training step.
    return xp.addmm(bias, inputs, matrix) if hasattr(xp, "addmm") else inputs @ matrix + bias


def trunk(arrays: Mapping[str, Array], inputs: Array, xp: Any) -> Array:
    """The hidden layers, each followed by SiLU."""
    for at in count(1):
        if f"hidden {at} matrix" not in arrays:
            break
        inner = layer(f"hidden {at}", arrays, inputs, xp)
        inputs = xp.nn.functional.silu(inner) if hasattr(xp, "nn") else inner / 2 * (1 + xp.tanh(inner / 2))
    return inputs
