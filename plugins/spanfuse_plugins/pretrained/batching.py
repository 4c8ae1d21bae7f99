"""Batches of inputs of one shape.

Padding would make a row depend on its batch mates: wav2vec2, for one, normalises over it and takes no mask.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from numpy.typing import NDArray

Inputs = TypeVar("Inputs", bound=Mapping[str, NDArray[Any]])


def unpadded_batches(
    keyed: Iterable[tuple[bytes, Inputs]], size: int, most_values: int
) -> Iterator[dict[bytes, Inputs]]:
    """Inputs wait for `size` of their shape, or until all that wait hold `most_values` numbers."""
    waiting: dict[object, dict[bytes, Inputs]] = {}
    n_values = 0
    for key, inputs in keyed:
        shape = tuple(array.shape for array in inputs.values())
        own_values = sum(array.size for array in inputs.values())
        waiting.setdefault(shape, {})[key] = inputs
        n_values += own_values
        if len(waiting[shape]) == size:
            yield waiting.pop(shape)
            n_values -= size * own_values
        elif n_values >= most_values:
            yield from waiting.values()
            waiting, n_values = {}, 0
    yield from waiting.values()
