"""Keeps Lightning's banners, warnings and signal handling from the program around a fit."""

import logging
import os
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_BANNERS = [
    logging.getLogger(f"{name}.utilities.rank_zero") for name in ("pytorch_lightning", "lightning_fabric")
]
# Set when Lightning is imported.
_VARIABLE = "PYTORCH_NVML_BASED_CUDA_CHECK"


class _Hush:
    """Warning filters belong to the process, so the first fit in sets them and the last out lifts them."""

    def __init__(self) -> None:
        self._lock, self._fits, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._fits += 1
            if self._fits == 1:
                self._undo.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module=r"(pytorch_lightning|lightning_fabric)\b")
                # tqdm says so in a notebook without widgets, as soon as Lightning imports it.
                warnings.filterwarnings("ignore", "IProgress not found")
                if _VARIABLE not in os.environ:
                    self._undo.callback(os.environ.pop, _VARIABLE, None)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._fits -= 1
            if self._fits == 0:
                self._undo.close()


_HUSH = _Hush()


@contextmanager
def contained() -> Iterator[None]:
    thread, on_interrupt = threading.get_ident(), signal.getsignal(signal.SIGINT)

    def is_shown(record: logging.LogRecord) -> bool:
        return record.thread != thread

    for logger in _BANNERS:
        logger.addFilter(is_shown)
    try:
        with _HUSH:
            yield
    except (SystemExit, ValueError) as error:
        # On Ctrl-C, Lightning switches SIGINT off and exits. Outside the main thread, the switch fails.
        if not isinstance(error.__context__, KeyboardInterrupt):
            raise
        restore_handler(signal.SIGINT, on_interrupt)
        raise error.__context__ from None
    finally:
        for logger in _BANNERS:
            logger.removeFilter(is_shown)


def restore_handler(number: signal.Signals, handler: "signal._HANDLER") -> None:
    if handler is not None and threading.current_thread() is threading.main_thread():
        signal.signal(number, handler)
