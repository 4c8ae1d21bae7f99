"""What spanfuse raises and warns, and the wording that the messages share."""

import difflib
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any, Self

AS_FLAGS: ContextVar[bool] = ContextVar("as_flags", default=False)
"""Whether the user is at the command line. A job that goes to another process takes this along."""
_FLAGS = {
    "views": "view",
    "test_views": "test-view",
    "metrics": "metric",
    "random_state": "seed",
    "repeats": "seeds",
    "overrides": "set",
}


class SpanfuseError(Exception):
    """Base of every error that names a cause the user can mend."""


class SpecError(SpanfuseError, ValueError):
    """A spec or override is invalid, or its parts do not fit each other or the data."""


class ViewRefusedError(SpecError):
    """A head cannot take a view. `refusal` says so, `form` is the view's, and `encoders` came before the
    head.
    """

    def __init__(self, refusal: str, form: str = "", encoders: tuple[str, ...] = ()) -> None:
        super().__init__(refusal, form, encoders)
        self.refusal, self.form, self.encoders = refusal, form, encoders

    def __str__(self) -> str:
        advice = (
            " Put an encoder before it, such as `pretrained` for texts and paths, or `pad` for numbers. To "
            "compare series, strings or graphs by kernels, wrap them in `Sequences` or list a kernel."
        )
        if self.form != "sequence":
            kernels = " Put `kernel-spectrum` before it, or use the spec `askf`."
            advice = kernels * (self.form in ("series", "string", "graph"))
        before = f" The encoders before it: {listed(self.encoders, 40)}." if self.encoders else ""
        return f"{self.refusal}{advice}{before}"


class DataError(SpanfuseError, ValueError):
    """The data cannot be used as given."""


class TooLargeError(SpanfuseError, ValueError, MemoryError):
    """The problem exceeds the free memory or a stated size limit."""


class SolverError(SpanfuseError, RuntimeError):
    """A solver failed."""


class PluginError(SpanfuseError, RuntimeError):
    """A plugin breaks its contract or clashes with another."""


class ModelFileError(SpanfuseError, ValueError):
    """A model cannot be saved, or a file cannot be opened as one."""


class MissingExtraError(SpanfuseError, ImportError):
    """An optional dependency is not installed."""

    @classmethod
    def of(cls, extra: str, cause: str) -> Self:
        """The error that says what needs the extra, and how to install it."""
        return cls(f'{cause}: install the extra `{extra}`, with pip install "spanfuse[{extra}]".')

    @classmethod
    def load(cls, module: str, extra: str, need: str) -> Any:
        """Import a module of an extra, or raise this error. `need` is such as "SPSS files need"."""
        try:
            return import_module(module)
        except ImportError:
            raise cls.of(extra, f"{need} the package {module.partition('.')[0]}") from None


class NothingToPlotError(SpanfuseError, ValueError):
    """A plot is of a part that the model does not have."""


class PluginWarning(UserWarning):
    """A plugin could not be loaded and is skipped."""


class DataWarning(UserWarning):
    """The data may not be what it is taken for, or a score may be flattered."""


class LeakWarning(DataWarning):
    """A column gives the outcome away, or names samples that repeat. A true marker can look the same."""


class UnfamiliarRowsWarning(UserWarning):
    """The rows to predict are unlike the training rows."""


@contextmanager
def options_as_flags(as_flags: bool = True) -> Iterator[None]:
    """Have `option` word options as the command line takes them."""
    token = AS_FLAGS.set(as_flags)
    try:
        yield
    finally:
        AS_FLAGS.reset(token)


def option(name: str, value: object = None) -> str:
    """Name an option in a message: as a flag under a command, and otherwise as an argument.

    Parameters
    ----------
    name : str
        The argument's name in Python, such as ``"skip_lines"``.
    value : object, optional
        A value to show with it. ``option("views", {"rna": "FILE"})`` is ``--view rna=FILE`` under a command.

    Returns
    -------
    str
    """
    if not AS_FLAGS.get():
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    if name == "data":
        return "DATA"
    flag = f"--{'no-' * (value is False)}{_FLAGS.get(name, name.replace('_', '-'))}"
    if value is None or isinstance(value, bool):
        return flag
    pairs = value.items() if isinstance(value, dict) else ()
    words = [f"{key}={'' if item is None else item}" for key, item in pairs] or [str(value)]
    # A value that begins with a dash would be taken for another flag.
    return " ".join(f"{flag}{'=' if word.startswith('-') else ' '}{shlex.quote(word)}" for word in words)


def listed(items: Iterable[object], most: int = 8) -> str:
    """The items quoted and comma-separated, cut short if there are many."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def plural(noun: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + ("es" if noun.endswith("s") else "s")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun if number == 1 else plural(noun)}"


def choices(given: object, valid: Iterable[str]) -> str:
    """Sentences that offer the nearest valid name and list them all."""
    names = list(valid)
    by_lower_case = {name.lower(): name for name in names}
    nearest = difflib.get_close_matches(str(given).lower(), by_lower_case, n=1)
    suggestion = f"Did you mean {by_lower_case[nearest[0]]!r}? " if nearest else ""
    return f"{suggestion}Valid names: {listed(names, most=40) or 'none'}."


def difference(expected: tuple[str, ...], given: tuple[str, ...]) -> str:
    """What is missing from the names given, or too many, or else that their order is wrong."""
    sides = {"missing": set(expected) - set(given), "unexpected": set(given) - set(expected)}
    found = [f"{side} {listed(sorted(names))}" for side, names in sides.items() if names]
    return "; ".join(found) or f"the order must be {listed(expected)}"


def printable(text: object) -> str:
    """With line breaks, terminal codes and their like written out."""
    return "".join(one if one.isprintable() else repr(one)[1:-1] for one in str(text))
