"""Compile a loop, and keep the result on disk for later processes. Importing this module loads numba."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core import caching, serialize

Function = TypeVar("Function", bound=Callable[..., object])


class _CheckedCode(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Machine code under zlib's checksum, since running damaged code would crash the process."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(result)))

    def rebuild(self, context: Any, payload: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(payload)))


class _OptionalCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so a loop is compiled anew where its files cannot be read or written."""

    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:
            # An empty index lets the next save mend the cache.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, result)


def compiled(function: Function, fastmath: set[str] | bool = False) -> Function:
    result: Any = numba.njit(nogil=True, fastmath=fastmath)(function)
    with suppress(RuntimeError, OSError):  # There is no writable folder for the cache.
        result._cache = _OptionalCache(function)
    return result  # type: ignore[no-any-return]


def vectorised(function: Function) -> Function:
    """Free to reorder its sums, without which they cannot use the processor's vector units."""
    return compiled(function, {"reassoc", "contract"})
