"""The one channel by which notes and warnings reach the user. The library never prints.

A message goes to the `notes` of the result being made, and to the terminal if there is one. Where there is
none, a warning is also raised as a Python warning.
"""

import inspect
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, Self

from spanfuse.core.variables import assigned
from spanfuse.errors import DataWarning

Level = Literal["note", "warning"]


class Message(str):
    """A note or a warning. As a string it is the line that the user reads, so `notes` are strings."""

    text: str
    level: Level

    def __new__(cls, text: str, level: Level = "note") -> Self:
        self = super().__new__(cls, text if level == "note" else f"{level}: {text}")
        self.text, self.level = text, level
        return self


_terminal: ContextVar[Callable[[Message], None] | None] = ContextVar("terminal", default=None)
_subject: ContextVar[object] = ContextVar("subject", default=None)
_collectors: ContextVar[tuple[list[Message], ...]] = ContextVar("collectors", default=())


def note(text: str, subject: object = None) -> None:
    """Tell the user what was assumed. It is printed by a command, and is in a result's `notes` in Python.

    Parameters
    ----------
    text : str
        The assumption. Name the argument that overrules it with `option`.
    subject : object, optional
        What it is about, which is put before it. While a file is being read, that is the default.
    """
    subject = subject or _subject.get()
    _publish(Message(f"{subject}: {text}" if subject else text))


def warn(text: str, category: type[Warning] = DataWarning) -> None:
    """Tell the user what may be wrong.

    Parameters
    ----------
    text : str
        The doubt, and what to do about it.
    category : type of Warning
        A `DataWarning` is also kept in the result's `notes`. Any other is about one fit or prediction, and
        is only raised, so that a search can filter out those of its trials.
    """
    if not issubclass(category, DataWarning) or _publish(Message(text, "warning")):
        _raise_warning(text, category)


def remind(text: str) -> None:
    """Tell the user what they must know, though nothing is wrong. In Python, that takes a warning."""
    if _publish(Message(text)):
        _raise_warning(text, DataWarning)


def warn_stopped_early(message: str) -> None:
    """Warn that an iteration ended at its limit, with scikit-learn's `ConvergenceWarning`.

    Parameters
    ----------
    message : str
        How far it got, and which setting to raise.
    """
    from sklearn.exceptions import ConvergenceWarning

    warn(message, ConvergenceWarning)


def _publish(message: Message) -> bool:
    """Hand the message to each listener that has not had it. Return whether the user has yet to see it."""
    collectors, show = _collectors.get(), _terminal.get()
    is_new = not (collectors and message in collectors[-1])
    for notes in collectors:
        if message not in notes:
            notes.append(message)
    if show:
        show(message)
    return is_new and not show


def _raise_warning(text: str, category: type[Warning]) -> None:
    """Raise the warning at the user's own line, however deep inside the library this is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("spanfuse.", "spanfuse_plugins.")):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, category, stacklevel=level)


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Make this, such as the file being read, the subject of the notes that name none."""
    with assigned(_subject, subject):
        yield


@contextmanager
def shown_by(show: Callable[[Message], None]) -> Iterator[Callable[[Message], None]]:
    """Pass each distinct message to `show` as it comes, and raise no `DataWarning`. Yields what does so."""
    shown: set[Message] = set()

    def show_once(message: Message) -> None:
        if message not in shown:
            shown.add(message)
            show(message)

    with assigned(_terminal, show_once):
        yield show_once


@contextmanager
def unheard() -> Iterator[None]:
    """Drop the messages of work whose own results the user never sees, such as a search inside a fold."""
    with assigned(_collectors, ()), shown_by(lambda _: None):
        yield


@contextmanager
def collected() -> Iterator[list[Message]]:
    """Gather the distinct messages, for a public function that returns them with its result."""
    notes: list[Message] = []
    with assigned(_collectors, (*_collectors.get(), notes)):
        yield notes
