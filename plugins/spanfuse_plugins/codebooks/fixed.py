"""Codes that follow from the number of classes alone."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from spanfuse.api import Code, Codebook, Context, Decoder, Floats, Pilot, require_memory


class FixedCodebook(Codebook):
    coupled: ClassVar[bool] = False

    decoder: Decoder = "dot"
    """How outputs score a class: by inner product with its code word, hinge loss, or least margin."""

    @abstractmethod
    def matrix(self, n_classes: int) -> Floats: ...

    def design(self, n_classes: int, ctx: Context, pilot: Callable[[], Pilot | None]) -> Code:
        return Code(self.matrix(n_classes), self.decoder, self.coupled)


class OneHot(FixedCodebook):
    """1 in the class's column and 0 elsewhere. Margin heads read it as one-vs-rest."""

    name: ClassVar[str] = "one-hot"

    def matrix(self, n_classes: int) -> Floats:
        return np.eye(n_classes)


class OneVsRest(FixedCodebook):
    """+1 in the class's column and -1 elsewhere. Two classes need only one column."""

    name: ClassVar[str] = "one-vs-rest"

    def matrix(self, n_classes: int) -> Floats:
        matrix = 2 * np.eye(n_classes) - 1
        return matrix[:, 1:] if n_classes == 2 else matrix


class OneVsOne(FixedCodebook):
    """A column for each pair of classes, which leaves the others out."""

    name: ClassVar[str] = "one-vs-one"

    decoder: Decoder = "weakest"
    """`weakest` scores a class by its worst duel, so a class that wins them all is chosen."""

    def matrix(self, n_classes: int) -> Floats:
        require_memory(2 * n_classes**3, f"One-vs-one on {n_classes:,} classes", "Use a shorter code.")
        first, second = np.triu_indices(n_classes, 1)
        return np.asarray(np.eye(n_classes)[:, second] - np.eye(n_classes)[:, first])


class Simplex(FixedCodebook):
    """Unit vectors to the corners of a regular simplex. Margin heads solve one dual for all the classes."""

    name: ClassVar[str] = "simplex"
    coupled: ClassVar[bool] = True

    def matrix(self, n_classes: int) -> Floats:
        return np.asarray((np.eye(n_classes) - 1 / n_classes) * np.sqrt(n_classes / (n_classes - 1)))


class Hadamard(FixedCodebook):
    """Rows of a Hadamard matrix without its constant column, so that all classes are equally far apart."""

    name: ClassVar[str] = "hadamard"
    is_arbitrary: ClassVar[bool] = True

    def matrix(self, n_classes: int) -> Floats:
        order = np.arange(1 << (n_classes - 1).bit_length())
        return np.where(np.bitwise_count(order[:n_classes, None] & order[1:]) % 2, -1.0, 1.0)


class Ordinal(Codebook):
    """For ordered classes: a column for each step, +1 for the classes above it and -1 for those below.

    A row's probabilities rise to one class and then fall.
    """

    name: ClassVar[str] = "ordinal"
    needs_order: ClassVar[bool] = True

    def design(self, n_classes: int, ctx: Context, pilot: Callable[[], Pilot | None]) -> Code:
        return Code(2 * np.tri(n_classes, n_classes - 1, -1) - 1, "ordered")
