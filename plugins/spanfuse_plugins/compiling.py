"""Compile a loop, and keep the result on disk for later processes. Importing this module loads numba."""

from collections.abc import Callable
from typing import TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def compiled(function: Function) -> Function:
    try:
        result: Function = numba.njit(cache=True, nogil=True)(function)
    except RuntimeError:  # there is no writable folder for the cache
        result = numba.njit(nogil=True)(function)
    return result
