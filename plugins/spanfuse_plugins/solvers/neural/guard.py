"""Keeps Lightning's banners, warnings and signal handling from the program around a fit."""

import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from spanfuse.api import silence_logs, silence_warnings

_IMPORTING = threading.Lock()


@cache
def _import_lightning() -> None:
    """Import Lightning without keeping the warning filters and environment variables that it sets."""
    variables = set(os.environ)
    # tqdm warns in a notebook without widgets, as soon as Lightning imports it.
    with warnings.catch_warnings(), silence_warnings("IProgress not found"), suppress(ModuleNotFoundError):
        import pytorch_lightning  # noqa: F401
    for name in os.environ.keys() - variables:
        del os.environ[name]


@contextmanager
def contained() -> Iterator[None]:
    with _IMPORTING:
        _import_lightning()
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with (
            silence_logs("pytorch_lightning.utilities.rank_zero"),
            silence_logs("lightning_fabric.utilities.rank_zero"),
            silence_warnings(module=r"(pytorch_lightning|lightning_fabric)\b"),
        ):
            yield
    except (SystemExit, ValueError) as error:
        # On Ctrl-C, Lightning switches SIGINT off and exits. Outside the main thread, the switch fails.
        if not isinstance(error.__context__, KeyboardInterrupt):
            raise
        restore_handler(signal.SIGINT, on_interrupt)
        raise error.__context__ from None


def restore_handler(number: signal.Signals, handler: "signal._HANDLER") -> None:
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(number, handler)
