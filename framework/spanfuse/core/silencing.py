"""Silence a library's warnings or logs for a while, also from several threads at once.

`warnings.catch_warnings` puts back the whole list of filters that it found. When two threads overlap, that
list has the other's filter, which then stays for good.
"""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_EDITING = threading.Lock()


@contextmanager
def silence_warnings(
    message: str = "", category: type[Warning] = Warning, module: str = ""
) -> Iterator[None]:
    """Ignore the matching warnings inside the block, and then take out only the filter that did so.

    Parameters
    ----------
    message, category, module
        As for `warnings.filterwarnings`.

    Returns
    -------
    context manager
    """
    own = ("ignore", re.compile(message, re.I), category, re.compile(module), 0)
    first: Any = warnings.filters
    with _EDITING:
        first.insert(0, own)
    try:
        yield
    finally:
        with _EDITING:
            # Another thread may be inside `catch_warnings`, which works on a copy of the list.
            filters: Any
            for filters in (first, warnings.filters):
                filters[:] = [one for one in filters if one is not own]


@contextmanager
def silence_logs(name: str) -> Iterator[None]:
    """Drop what this thread logs to one logger inside the block, and leave the logger's level alone.

    Parameters
    ----------
    name : str
        The logger's full name. The loggers below it are not affected.

    Returns
    -------
    context manager
    """
    logger, thread = logging.getLogger(name), threading.get_ident()

    def is_shown(_: logging.LogRecord) -> bool:
        return threading.get_ident() != thread

    logger.addFilter(is_shown)
    try:
        yield
    finally:
        logger.removeFilter(is_shown)
