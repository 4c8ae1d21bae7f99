"""Build a fitted part from its tag and the fields that a model file gives it."""

from collections.abc import Mapping
from typing import Any

from spanfuse.core.fitted import Fitted, fitted_class
from spanfuse.errors import ModelFileError
from spanfuse.persistence.field_types import check_fields
from spanfuse.persistence.skops_archive import version_advice


def build_part(tag: str, fields: Mapping[str, Any]) -> Fitted:
    """Return the part that the tag names, or refuse fields that are malformed or unsafe."""
    cls = fitted_class(tag)
    if cls is None:
        raise ModelFileError(f"it holds a {tag}, which no installed plugin defines")
    check_fields(cls, fields)
    part = cls(**fields)
    try:
        part.check_saved()
    except (AttributeError, TypeError, ValueError) as error:
        raise ModelFileError(f"{error}{version_advice(part)}") from None
    return part
