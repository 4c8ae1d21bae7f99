"""The `spanfuse` command. Results go to stdout, and everything else to stderr."""

import io
import sys
import warnings

from spanfuse.errors import SpanfuseError


def note(message: str) -> None:
    print(message, file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    from spanfuse.cli.app import app

    said: set[str] = set()
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A label must not end a command because the terminal cannot show it.
        sys.stdout.reconfigure(errors="backslashreplace")

    def say_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            note(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = say_once
        try:
            app(arguments, prog_name="spanfuse")
        except (SpanfuseError, OSError) as error:
            file = getattr(error, "filename", None)
            note(f"error: {file}: {getattr(error, 'strerror', error)}" if file else f"error: {error}")
            sys.exit(2)
