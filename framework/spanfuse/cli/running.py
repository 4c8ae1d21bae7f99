"""Run a command, with its notes, warnings and errors on stderr."""

import io
import sys
import warnings

from spanfuse.cli.app import app
from spanfuse.core.notes import Message, shown_by
from spanfuse.errors import SpanfuseError, options_as_flags


def _show(message: str) -> None:
    print(message, file=sys.stderr)


def run(arguments: list[str] | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label must not end a command because the terminal cannot show it.
        sys.stdout.reconfigure(errors="backslashreplace")

    with warnings.catch_warnings(), options_as_flags(), shown_by(_show) as show:
        warnings.showwarning = lambda warning, *_, **__: show(Message(str(warning), "warning"))
        try:
            app(arguments, prog_name="spanfuse")
        except (SpanfuseError, OSError) as error:
            file = getattr(error, "filename", None)
            _show(f"error: {file}: {getattr(error, 'strerror', error)}" if file else f"error: {error}")
            sys.exit(2)
