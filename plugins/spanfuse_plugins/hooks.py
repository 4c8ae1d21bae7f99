"""The entry point that registers the built-ins: every component class in this package that has a name."""

from importlib import import_module
from pathlib import Path

from spanfuse.api import Component, hookimpl
from spanfuse_plugins import ahse, wbsnn

_ROOT = Path(__file__).parent
_DECLARATION = b"\n    name: ClassVar[str] = "


@hookimpl
def spanfuse_components() -> list[type[Component]]:
    """Import only the modules that declare a component, since some of the others load numba or torch."""
    files = [file for file in sorted(_ROOT.rglob("*.py")) if _DECLARATION in file.read_bytes()]
    modules = [".".join(file.relative_to(_ROOT.parent).with_suffix("").parts) for file in files]
    return [
        item
        for module in modules
        for item in vars(import_module(module)).values()
        if isinstance(item, type) and issubclass(item, Component)
        if item.__module__ == module and "name" in vars(item)
    ]


@hookimpl
def spanfuse_exports() -> dict[str, object]:
    return {name: getattr(paper, name) for paper in (ahse, wbsnn) for name in paper.__all__}
