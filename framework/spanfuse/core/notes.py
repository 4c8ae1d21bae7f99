"""What was assumed and what is doubtful, on their way to the user. Logic never prints.

Messages name options as the command line does. For a caller in Python they are reworded as arguments.
"""

import inspect
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile

from spanfuse.errors import DataWarning, SpanfuseError

WARNING = "warning: "
_FLAG = re.compile(r"(?<![^\s(])--([a-z][a-z-]*[a-z])\b")
_ARGUMENTS = {
    "view": "views",
    "test-view": "test_views",
    "metric": "metrics",
    "seed": "random_state",
    "seeds": "repeats",
    "set": "overrides",
}

_terminal: ContextVar[Callable[[str], None] | None] = ContextVar("terminal", default=None)
_collectors: ContextVar[tuple[list[str], ...]] = ContextVar("collectors", default=())


def note(message: str) -> None:
    """Say what was assumed."""
    show = _terminal.get()
    for notes in _collectors.get():
        notes.append(message if show else _as_arguments(message))
    if show:
        show(message)


def warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Say what may be wrong."""
    note(WARNING + message)
    _raise_warning(message, category)


def remind(message: str) -> None:
    """Say what the user must know, though nothing is wrong. In Python, that takes a warning."""
    note(message)
    _raise_warning(message, DataWarning)


def _raise_warning(message: str, category: type[Warning]) -> None:
    if not _terminal.get():
        # At the user's own line, however deep inside the library this is.
        modules = (one.frame.f_globals.get("__name__", "") for one in inspect.stack(0))
        depth = sum(1 for _ in takewhile(lambda name: name.startswith("spanfuse."), modules))
        warnings.warn(_as_arguments(message), category, stacklevel=depth + 1)


@contextmanager
def shown_by(show: Callable[[str], None]) -> Iterator[None]:
    """For the command line, which shows each message as it comes."""
    token = _terminal.set(show)
    try:
        yield
    finally:
        _terminal.reset(token)


@contextmanager
def collected() -> Iterator[list[str]]:
    """For a public function, which returns the messages with its result."""
    notes: list[str] = []
    token = _collectors.set((*_collectors.get(), notes))
    try:
        yield notes
    except SpanfuseError as error:
        if not _terminal.get() and len(error.args) == 1:
            error.args = (_as_arguments(str(error)),)
        raise
    finally:
        _collectors.reset(token)


def _as_arguments(message: str) -> str:
    def argument(flag: re.Match[str]) -> str:
        name = _ARGUMENTS.get(flag[1], flag[1].replace("-", "_"))
        return "`header=False`" if name == "no_header" else f"`{name}`"

    message = re.sub(r"--(view|similarity|dissimilarity) ([^\s=]+)=(FILE|COL)\b", r"--\1={'\2': \3}", message)
    message = re.sub(r"--event (\S+=VALUE)\b", r"--event='\1'", message)
    message = re.sub(
        r"--relabel=([^\s=]+)=(\d*)", lambda one: f"--relabel={{{one[1]!r}: {one[2] or None}}}", message
    )
    return re.sub(r"\bDATA\b", "`data`", _FLAG.sub(argument, message))
