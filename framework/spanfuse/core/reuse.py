"""Do once what several folds, members or models of one call have in common.

A result is found by the contents of the arguments, and is checked against its own contents before it is
handed out again. So it cannot come from other rows, nor have been changed since. Nothing outlives the call.
"""

import pickle
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np
from xxhash import xxh3_128

from spanfuse.core.memory import free_bytes
from spanfuse.core.progress import Progress
from spanfuse.core.variables import assigned

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

FIT_COPIES = 5
"""The room for one fit: a few encodings of its rows."""

# Room is counted in copies of a wide table, whose columns are the work to share, and of at least this size.
_LEAST_COPY_BYTES = 2**26
_SHARE_OF_FREE = 0.25


class _Contents(pickle.Pickler):
    """The digest of a value, and the memory that it holds. The pickle is only hashed, and never read."""

    def __init__(self, value: object) -> None:
        self._hash, self.n_other_bytes = xxh3_128(), 0
        self.arrays: set[tuple[int, int]] = set()
        """The address and the size of each array, since results may share some."""
        super().__init__(self, protocol=5, buffer_callback=self._add_array)
        # Without its memo, a pickle does not depend on which equal parts are one object.
        self.fast = True
        self.dump(value)
        self.digest = self._hash.digest()

    def write(self, data: bytes) -> None:
        self._hash.update(data)
        self.n_other_bytes += len(data)

    def reducer_override(self, value: object) -> Any:
        if type(value).__module__.startswith("torch"):
            raise pickle.PicklingError("A tensor would have to leave its device.")
        return (Progress, ()) if isinstance(value, Progress) else NotImplemented

    def _add_array(self, buffer: pickle.PickleBuffer) -> None:
        cells = np.asarray(buffer.raw())
        self._hash.update(cells.data)
        self.arrays.add((cells.ctypes.data, len(cells)))


def _read(value: object) -> _Contents | None:
    """Return None for what cannot be pickled, such as a local function. Its own code may raise anything."""
    try:
        return _Contents(value)
    except Exception:
        return None


@dataclass
class _Store:
    """Results in the order of their last use."""

    room: float = 0.0
    entries: dict[object, tuple[Any, _Contents]] = field(default_factory=dict)
    holders: Counter[tuple[int, int]] = field(default_factory=Counter)
    n_bytes: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)

    def get(self, key: object, compute: Callable[[], Any]) -> Any:
        with self.lock:
            known = self._drop(key)
        now = known and _read(known[0])
        if known and now and now.digest == known[1].digest:
            result = known[0]
        else:
            now = _read(result := compute())
        if now and now.n_other_bytes + sum(size for _, size in now.arrays) <= self.room / 2:
            with self.lock:
                self._add(key, result, now)
        return result

    def _add(self, key: object, result: Any, contents: _Contents) -> None:
        self._drop(key)
        self.entries[key] = result, contents
        self.n_bytes += self._unshared_bytes(contents)
        self.holders.update(contents.arrays)
        while self.n_bytes > self.room:
            self._drop(next(iter(self.entries)))

    def _drop(self, key: object) -> tuple[Any, _Contents] | None:
        if known := self.entries.pop(key, None):
            self.holders.subtract(known[1].arrays)
            self.n_bytes -= self._unshared_bytes(known[1])
        return known

    def _unshared_bytes(self, contents: _Contents) -> int:
        return contents.n_other_bytes + sum(array[1] for array in contents.arrays if not self.holders[array])


_store: ContextVar[_Store | None] = ContextVar("store", default=None)


@contextmanager
def reusing(shape: tuple[int, int], n_copies: float) -> Iterator[None]:
    """Keep the results of `reusable` functions until the outermost such block ends.

    They get the room of so many copies of a table of this shape, within a share of the free memory.
    """
    (n_rows, width), store = shape, _store.get() or _Store()
    wanted = n_copies * max(_LEAST_COPY_BYTES, 8 * n_rows * width * (width > n_rows))
    if wanted > store.room:
        store.room = max(store.room, min(wanted, _SHARE_OF_FREE * free_bytes()))
    with assigned(_store, store):
        yield


def reusable(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Let a function run only once for equal arguments, wherever fits share their work.

    They do so under `select`, `tune`, `by_view` and `permutations`, and in a spec with `kernel-spectrum`.

    Parameters
    ----------
    function : callable
        A module's function or a method, whose result follows from its arguments alone. Callers must not
        write to the result. Give it no more than it reads: one that gets the targets runs again for others.

    Returns
    -------
    callable
        It simply runs if the arguments or the result are on a GPU or cannot be pickled, or memory is short.
    """

    @wraps(function)
    def reused(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if (store := _store.get()) is None or (given := _read((args, kwargs))) is None:
            return function(*args, **kwargs)
        result: Result = store.get((function, given.digest), lambda: function(*args, **kwargs))
        return result

    return reused
