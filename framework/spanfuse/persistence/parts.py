"""Build a fitted part from its tag and the fields that a model file gives it, after checking their types."""

import dataclasses
from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from spanfuse.contracts.component import Component
from spanfuse.core.fitted import Fitted, fitted_class
from spanfuse.errors import ModelFileError
from spanfuse.persistence.skops_archive import version_advice

# A plugin's annotations need not be exact, so its parts answer for themselves in `check_saved`.
_TYPED_PACKAGES = ("spanfuse", "spanfuse_plugins")
_SCALARS: dict[Any, Any] = {float: int | float, int: int, bool: int, str: str, NoneType: NoneType}
_KINDS = {np.float64: "biuf", np.int64: "iu", np.bool_: "b"}


def build_part(tag: str, fields: Mapping[str, Any]) -> Fitted:
    """Return the part that the tag names, or refuse fields that are malformed or unsafe."""
    cls = fitted_class(tag)
    if cls is None:
        raise ModelFileError(f"it holds a {tag}, which no installed plugin defines")
    _check_fields(cls, fields)
    part = cls(**fields)
    try:
        part.check_saved()
    except (AttributeError, TypeError, ValueError) as error:
        raise ModelFileError(f"{error}{version_advice(part)}") from None
    return part


def _check_fields(cls: Any, given: Mapping[str, Any]) -> None:
    """Refuse a field of another type, such as a function's name that is not among those of a `Literal`."""
    if cls.__module__.partition(".")[0] in _TYPED_PACKAGES:
        for field in dataclasses.fields(cls):
            if field.name in given and not _conforms(given[field.name], field.type):
                raise ModelFileError(f"the `{field.name}` of its {cls.__name__} is malformed")


def _conforms(value: Any, annotation: Any) -> bool:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return any(_conforms(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin is np.ndarray:
        kinds = _KINDS.get(get_args(arguments[-1])[0])
        return isinstance(value, np.ndarray) and (not kinds or not value.size or value.dtype.kind in kinds)
    if origin in (Mapping, dict):
        return isinstance(value, dict) and all(_conforms(pair, tuple[arguments]) for pair in value.items())  # type: ignore[valid-type]
    if origin in (Sequence, list, tuple):
        if not isinstance(value, list | tuple):
            return False
        each = arguments if origin is tuple and ... not in arguments else arguments[:1] * len(value)
        return len(each) == len(value) and all(map(_conforms, value, each))
    if isinstance(origin, type) and issubclass(origin, Fitted | Component):
        return isinstance(value, origin)
    return isinstance(value, _SCALARS.get(origin, object))
