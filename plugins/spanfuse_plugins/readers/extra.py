"""The libraries of the extra `formats`."""

from importlib import import_module
from typing import Any

from spanfuse.api import MissingExtraError


def library(module: str, format_name: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise MissingExtraError.of("formats", f"{format_name} files need the package {module}") from None
