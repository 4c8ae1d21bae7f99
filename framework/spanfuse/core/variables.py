"""Give a context variable a value for the length of a block."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Value = TypeVar("Value")


@contextmanager
def assigned(variable: ContextVar[Value], value: Value) -> Iterator[None]:
    """Set the variable, and give it its earlier value back at the end."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
