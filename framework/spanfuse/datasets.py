"""Generated data for trying WBSNN. Each function returns `X` and `y`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spanfuse.core.arrays import Floats
from spanfuse.errors import DataError

__all__ = ["make_noisy_classes", "make_ragged_waves", "make_swiss_roll"]

# A roll is about 22 wide.
_ROLL_SPACING = 30.0
_INFORMATIVE, _NUISANCE, _SPURIOUS_CORRELATION = 5, 44, 0.6


def make_swiss_roll(
    n_samples: int = 2000,
    *,
    n_classes: int | None = 3,
    noise: float = 0.5,
    label_noise: float = 0.0,
    n_rolls: int = 1,
    n_spurious: int = 0,
    random_state: Any = None,
) -> tuple[Floats, NDArray[Any]]:
    """Points on scikit-learn's Swiss roll, labelled by their angle t along it.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    random_state : int or NumPy generator, optional
        The same integer gives the same rows.
    n_classes : int or None
        The range of t is cut into this many equal parts. With None, `y` is t over its largest value.
    noise : float
        The deviation of normal noise on the coordinates.
    label_noise : float
        The chance that a label is replaced by another. Without classes, the deviation of noise on `y`.
    n_rolls : int
        How many rolls stand side by side. They share their classes.
    n_spurious : int
        Further columns of normal noise, of deviation 0.1.

    Returns
    -------
    X, y : array
    """
    _require(1, n_samples=n_samples, n_rolls=n_rolls)
    _require(0, noise=noise, label_noise=label_noise, n_spurious=n_spurious)
    rng = np.random.default_rng(random_state)
    along = rng.random(n_samples)
    angle = 1.5 * np.pi * (1 + 2 * along)
    offset = _ROLL_SPACING * rng.integers(n_rolls, size=n_samples)
    X = np.c_[angle * np.cos(angle) + offset, 21 * rng.random(n_samples), angle * np.sin(angle)]
    X = np.c_[rng.normal(X, noise), rng.normal(0, 0.1, (n_samples, n_spurious))]
    if n_classes is None:
        return X, rng.normal(angle / (4.5 * np.pi), label_noise)
    _require(2, n_classes=n_classes)
    if label_noise > 1:
        raise DataError(f"label_noise is a chance, and so at most 1; got {label_noise!r}.")
    moves = (rng.random(n_samples) < label_noise) * rng.integers(1, n_classes, n_samples)
    return X, ((along * n_classes).astype(np.intp) + moves) % n_classes


def make_noisy_classes(n_samples: int = 15_000, *, random_state: Any = None) -> tuple[Floats, NDArray[Any]]:
    """Two classes in 50 columns, with heavy tails, flipped labels and a shortcut.

    The class is the sign of a linear function of five hidden values, flipped most often near its zero.
    Columns 0 to 4 are those values with Student's t noise (2.5 degrees of freedom) that grows with their
    size, 5 to 48 are noisy mixtures of those columns, and 49 has a correlation of 0.6 with the function.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    random_state : int or NumPy generator, optional
        The same integer gives the same rows.

    Returns
    -------
    X, y : array
    """
    _require(1, n_samples=n_samples)
    rng = np.random.default_rng(random_state)
    hidden = rng.standard_normal((n_samples, _INFORMATIVE))
    slope = np.linspace(1, 0.4, _INFORMATIVE) * (-1) ** np.arange(_INFORMATIVE)
    margin = hidden @ slope / np.linalg.norm(slope)
    is_flipped = rng.random(n_samples) < 0.05 + 0.35 * np.exp(-2 * margin**2)
    seen = hidden + 0.2 * (1 + np.abs(hidden)) * rng.standard_t(2.5, hidden.shape)
    # The same mixtures for every seed, so that two draws are samples of one population.
    mixing = np.random.default_rng(0).standard_normal((_INFORMATIVE, _NUISANCE))
    shortcut = rng.normal(_SPURIOUS_CORRELATION * margin, np.sqrt(1 - _SPURIOUS_CORRELATION**2))
    return np.c_[seen, rng.normal(seen @ mixing, 0.7), shortcut], ((margin > 0) ^ is_flipped).astype(np.intp)


def make_ragged_waves(
    n_samples: int = 2000, *, noise: float = 0.05, random_state: Any = None
) -> tuple[NDArray[np.object_], Floats]:
    """The last 8 to 32 values of a noisy sine wave, the most recent first, and its true next value.

    Parameters
    ----------
    n_samples : int
        The number of rows.
    random_state : int or NumPy generator, optional
        The same integer gives the same rows.
    noise : float
        The deviation of normal noise on the values.

    Returns
    -------
    X : array of arrays
    y : array
    """
    _require(1, n_samples=n_samples)
    _require(0, noise=noise)
    rng = np.random.default_rng(random_state)
    size, speed, phase = rng.uniform((0.5, 0.3, 0), (1.5, 1.5, 2 * np.pi), (n_samples, 3)).T
    waves = rng.normal(size[:, None] * np.sin(phase[:, None] - speed[:, None] * np.arange(32)), noise)
    cut = (wave[:length] for wave, length in zip(waves, rng.integers(8, 33, n_samples), strict=True))
    return np.fromiter(cut, dtype=object), size * np.sin(phase + speed)


def _require(least: int, **given: Any) -> None:
    for name, value in given.items():
        kinds, what = ("iu", "whole number") if name.startswith("n_") else ("iuf", "number")
        if np.ndim(value) or np.asarray(value).dtype.kind not in kinds or not least <= value < np.inf:
            raise DataError(f"{name} must be a {what}, at least {least}; got {value!r}.")
