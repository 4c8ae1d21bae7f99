"""What spanfuse raises and warns, and the wording that the messages share."""

import difflib
import warnings
from collections.abc import Iterable
from typing import Self


class SpanfuseError(Exception):
    """Base of every error that names a cause the user can mend."""


class SpecError(SpanfuseError, ValueError):
    """A spec or override is invalid, or its parts do not fit each other or the data."""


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
        return cls(f'{cause}: install the extra `{extra}`, with pip install "spanfuse[{extra}]".')


class NothingToPlotError(SpanfuseError, ValueError):
    """A plot is of a part that the model does not have."""


class PluginWarning(UserWarning):
    """A plugin could not be loaded and is skipped."""


class UnfamiliarRowsWarning(UserWarning):
    """The rows to predict are unlike the training rows."""


def warn_stopped_early(message: str) -> None:
    """Warn that an iteration ended at its limit, in the category scikit-learn users filter on."""
    from sklearn.exceptions import ConvergenceWarning

    warnings.warn(message, ConvergenceWarning, stacklevel=3)


def listed(items: Iterable[object], most: int = 8) -> str:
    """The items quoted and comma-separated, cut short if there are many."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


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
