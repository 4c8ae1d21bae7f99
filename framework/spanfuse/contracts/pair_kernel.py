"""Kernels that are one function of two items, such as two series, strings or graphs."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, combinations_with_replacement, product
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from spanfuse.contracts.backend import Backend
from spanfuse.contracts.context import Context
from spanfuse.contracts.encoder import Kernel, KernelMap
from spanfuse.core.arrays import Array, Floats
from spanfuse.core.pairs import compare_once
from spanfuse.errors import PluginError


class PairKernel(Kernel):
    """A kernel from `compare`, which a fit or an evaluation calls once for each pair of items.

    Examples
    --------
    >>> class SharedLetters(PairKernel):
    ...     name = "shared-letters"
    ...
    ...     def compare(self, first, second):
    ...         return len(set(first) & set(second))
    """

    accepts: ClassVar[frozenset[str]] = frozenset({"sequence"})

    @abstractmethod
    def compare(self, first: Any, second: Any) -> float:
        """Return the value for two items. It must be symmetric, and depend on nothing but the two."""

    def compare_all(self, firsts: list[Any], seconds: list[Any]) -> Floats:
        """Return `compare` for every pair. Override it if a library has a quicker way to the matrix.

        For items among themselves, `firsts is seconds`.
        """
        values, own = np.zeros((len(firsts), len(seconds))), range(len(firsts))
        among_own = (combinations if isinstance(self, PairDistance) else combinations_with_replacement)(
            own, 2
        )
        for row, column in among_own if firsts is seconds else product(own, range(len(seconds))):
            found = self.compare(firsts[row], seconds[column])
            values[row, column] = np.nan if np.ndim(found) else found
        return values + np.triu(values, 1).T if firsts is seconds else values

    def fit(self, view: Any, ctx: Context) -> KernelMap:
        fitted, items = (
            ItemKernel(self, tuple(view.items), None, np.zeros(0)),
            view.items[_present(view.items)],
        )
        values = fitted.compared(items, items) if len(items) else np.zeros((1, 0))
        if isinstance(self, PairDistance):
            fitted = replace(fitted, gamma=self.scale / (float(values.mean()) if values.any() else 1))
        return replace(fitted, means=fitted.as_kernel(values).mean(axis=0))


class PairDistance(PairKernel):
    """A kernel whose `compare` gives a distance d between two items. It is exp(-scale d / mean d)."""

    search_space: ClassVar = {"scale": {"low": 0.1, "high": 10, "log": True}}

    scale: PositiveFloat = 1.0
    """The factor on the distance over its mean among the training rows. `compare` must not read it."""


@dataclass(frozen=True)
class ItemKernel(KernelMap):
    """A `PairKernel` against the training items."""

    kernel: PairKernel
    items: tuple[Any, ...]
    gamma: float | None
    """The factor on a distance. A similarity has none."""
    means: Floats
    """The kernel's column means among those that are present. An absent item sits at their centre."""

    def labels(self) -> list[str]:
        own = self.kernel.model_dump(exclude_defaults=True, exclude={"views", "encoders"})
        return [self.kernel.name + f"({', '.join(f'{key}={own[key]}' for key in own)})" * bool(own)]

    def matrices(self, view: Any, backend: Backend) -> Iterator[Array]:
        rows, columns = _present(view.items), _present(self.items)
        known = np.tile(self.means, (len(view), 1))
        known[rows] = self.as_kernel(self.compared(view.items[rows], [self.items[at] for at in columns]))
        values = np.tile(known.sum(axis=1, keepdims=True) / (len(columns) or 1), len(self.items))
        values[:, columns] = known
        yield backend.asarray(values)

    def diagonals(self, view: Any, backend: Backend) -> Iterator[Array]:
        values = np.full(len(view), self.means.sum() / (len(self.means) or 1))
        for at in _present(view.items):
            values[at] = 1 if self.gamma else self.compared([view.items[at]], [view.items[at]])[0, 0]
        yield backend.asarray(values)

    def as_kernel(self, values: Floats) -> Floats:
        """Turn what `compare` gave into the kernel's values."""
        return np.exp(-self.gamma * values) if self.gamma else values

    def compared(self, firsts: Sequence[Any], seconds: Sequence[Any]) -> Floats:
        """Return `compare` for every pair, of which only the new ones are computed."""
        if not len(firsts) * len(seconds):
            return np.zeros((len(firsts), len(seconds)))
        unread = ["views", "encoders", *["scale"] * isinstance(self.kernel, PairDistance)]
        settings = self.kernel.settings() | dict.fromkeys(unread)
        return compare_once((type(self.kernel), repr(settings)), firsts, seconds, self._checked)

    def _checked(self, firsts: list[Any], seconds: list[Any]) -> Floats:
        values = np.asarray(self.kernel.compare_all(firsts, seconds), np.float64)
        is_distance = isinstance(self.kernel, PairDistance)
        is_negative = is_distance and (values < 0).any()
        if values.shape != (len(firsts), len(seconds)) or not np.isfinite(values).all() or is_negative:
            wanted = "distance of at least 0" if is_distance else "number"
            raise PluginError(f"The kernel {self.kernel.name!r} must give each pair one finite {wanted}.")
        return values


def _present(items: Sequence[Any]) -> list[int]:
    return [at for at, item in enumerate(items) if item is not None]
