"""Random error-correcting output codes."""

import math
from collections.abc import Callable
from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from spanfuse.api import Code, Codebook, Context, Decoder, Floats, Pilot, SpecError


def least_distance(matrix: Floats) -> float:
    """The fewest columns in which two classes have opposite signs."""
    opposed = (np.abs(matrix) @ np.abs(matrix).T - matrix @ matrix.T) / 2
    return float(opposed[np.triu_indices(len(matrix), 1)].min())


class RandomCodebook(Codebook):
    """The best of several random codes: distinct columns with both signs, and every two classes opposed."""

    is_arbitrary: ClassVar[bool] = True
    left_out: ClassVar[float]
    columns_per_bit: ClassVar[int]

    length: PositiveInt | None = None
    """The number of columns, at most as many as are distinct. By default it grows with log2(classes)."""
    trials: PositiveInt = 30
    """How many codes to draw. The one whose closest classes are furthest apart is kept."""
    decoder: Decoder = "hinge"
    """How outputs score a class: by inner product with its code word, hinge loss, or least margin."""

    def design(self, n_classes: int, ctx: Context, pilot: Callable[[], Pilot | None]) -> Code:
        n_bits = (n_classes - 1).bit_length()
        length = self.length or math.ceil(self.columns_per_bit * math.log2(n_classes))
        if length < n_bits:
            raise SpecError(
                f"The codebook {self.name!r} cannot tell {n_classes} classes apart with length {length}; "
                f"it needs at least {n_bits}."
            )
        distinct = (3**n_classes + 1) // 2 - 2**n_classes if self.left_out else 2 ** (n_classes - 1) - 1
        length, rng = min(length, distinct), ctx.rng()
        best = max((self._drawn(n_classes, length, rng, []) for _ in range(self.trials)), key=least_distance)
        if least_distance(best) == 0:
            # Too short to leave to chance: the binary digits of the classes' numbers separate them all.
            numbers = rng.permutation(n_classes)
            digits = [2.0 * (numbers >> bit & 1) - 1 for bit in range(n_bits)]
            best = self._drawn(n_classes, length, rng, digits)
        return Code(best, self.decoder)

    def _drawn(self, n_classes: int, length: int, rng: np.random.Generator, first: list[Floats]) -> Floats:
        columns: dict[bytes, Floats] = {}
        odds = [(1 - self.left_out) / 2, self.left_out, (1 - self.left_out) / 2]
        while len(columns) < length:
            for column in [*first, *rng.choice([-1.0, 0.0, 1.0], size=(length, n_classes), p=odds)]:
                if column.min() < 0 < column.max():
                    # A column and its negative pose the same problem.
                    columns.setdefault((column * column[column != 0][0] + 0.0).tobytes(), column)
        return np.column_stack(list(columns.values())[:length])


class Dense(RandomCodebook):
    """A random code of +1 and -1, by default 10 log2(classes) columns long."""

    name: ClassVar[str] = "dense"
    left_out: ClassVar[float] = 0.0
    columns_per_bit: ClassVar[int] = 10


class Sparse(RandomCodebook):
    """A random code whose columns each leave out about half the classes, by default 15 log2(classes) long."""

    name: ClassVar[str] = "sparse"
    left_out: ClassVar[float] = 0.5
    columns_per_bit: ClassVar[int] = 15
