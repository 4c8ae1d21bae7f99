"""Compile a loop, and keep the result on disk for later processes. Importing this module loads numba."""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function, fastmath: set[str] | bool = False) -> Function:
    try:
        result: Function = numba.njit(cache=True, nogil=True, fastmath=fastmath)(function)
    except RuntimeError:  # there is no writable folder for the cache
        result = numba.njit(nogil=True, fastmath=fastmath)(function)
    return result


def vectorised(function: Function) -> Function:
    """Free to reorder its sums, without which they cannot use the processor's vector units."""
    return compiled(function, {"reassoc", "contract"})
