"""Fitted state, which the framework saves on behalf of its components."""

from collections.abc import Mapping
from typing import Any, ClassVar

from spanfuse.errors import PluginError

_CLASSES: dict[str, type["Fitted"]] = {}


class Fitted:
    """Base of what `fit` returns: a frozen dataclass of NumPy arrays, JSON values and other fitted parts."""

    weight_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that weight noise disturbs. Each holds an array, or a mapping of arrays."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        known = _CLASSES.get(tag_of(cls))
        if known is not None and known.__module__ != cls.__module__:
            raise PluginError(
                f"{known.__module__} and {cls.__module__} both define the fitted class {cls.__name__}. "
                "Model files know it by package and class name, so rename one."
            )
        _CLASSES[tag_of(cls)] = cls

    def report(self) -> Mapping[str, Any]:
        """JSON values that this part adds to the model's `report_`."""
        return {}


def tag_of(cls: type) -> str:
    """The name in a model file. It leaves out the module, so a class may move within its package."""
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


def fitted_class(tag: str) -> type[Fitted] | None:
    """Look among the classes already defined: a model file never causes an import."""
    return _CLASSES.get(tag)
