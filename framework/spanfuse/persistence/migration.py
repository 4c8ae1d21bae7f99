"""The one migration of model files: the fields of a fitted part, from an earlier format to today's."""

from collections.abc import Callable
from typing import Any

Fields = dict[str, Any]

_FROM_FORMAT_1: dict[str, Callable[[Fields], Fields]] = {}
"""By the tag of each part whose fields have changed."""


def migrate(tag: str, fields: Fields, written_in: int | None) -> Fields:
    """Return the fields that the part takes today. The parts inside it are migrated already."""
    return _FROM_FORMAT_1[tag](fields) if written_in == 1 and tag in _FROM_FORMAT_1 else fields
