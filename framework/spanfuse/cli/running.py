"""Run a command, with its notes, warnings and errors on stderr."""

import io
import sys
import warnings
from itertools import pairwise

from spanfuse.cli.app import app
from spanfuse.core.notes import Message, shown_by
from spanfuse.errors import DataError, SpanfuseError, listed, options_as_flags

# The parser would keep the last value, and the other column would be learned from.
_GIVEN_ONCE = ("--target", "--id", "--groups", "--time", "--split", "--test")


def _show(message: str) -> None:
    print(message, file=sys.stderr)


def _refuse_repeats(arguments: list[str]) -> None:
    words = [part for word in arguments for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    for flag in _GIVEN_ONCE:
        if len(values := dict.fromkeys(value for word, value in pairwise(words) if word == flag)) > 1:
            raise DataError(f"{flag} takes one value, and is given {listed(values)}.")


def run(arguments: list[str] | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label must not end a command because the terminal cannot show it.
        sys.stdout.reconfigure(errors="backslashreplace")

    with warnings.catch_warnings(), options_as_flags(), shown_by(_show) as show:
        warnings.showwarning = lambda warning, *_, **__: show(Message(str(warning), "warning"))
        try:
            _refuse_repeats(sys.argv[1:] if arguments is None else arguments)
            app(arguments, prog_name="spanfuse")
        except (SpanfuseError, OSError) as error:
            file = getattr(error, "filename", None)
            _show(f"error: {file}: {getattr(error, 'strerror', error)}" if file else f"error: {error}")
            sys.exit(2)
