"""The hooks that a plugin implements. The entry-point group is `spanfuse`."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.metadata import entry_points
from pathlib import Path

import pluggy

from spanfuse.contracts.component import Component

hookspec = pluggy.HookspecMarker("spanfuse")
hookimpl = pluggy.HookimplMarker("spanfuse")
"""Marks a plugin's function that implements one of the hooks."""


@hookspec
def spanfuse_components() -> Iterable[type[Component]]:  # type: ignore[empty-body]
    """The component classes that this plugin offers."""


@hookspec
def spanfuse_specs() -> Iterable[Path]:  # type: ignore[empty-body]
    """The YAML files that this plugin ships. Each is known by its name without the suffix."""


@hookspec
def spanfuse_experiments() -> Iterable[Path]:  # type: ignore[empty-body]
    """The experiments that this plugin ships. Each is known by its file's name without the suffix."""


@hookspec
def spanfuse_exports() -> Mapping[str, object]:  # type: ignore[empty-body]
    """The names, such as the base classes of this plugin's kinds, that `spanfuse.api` is to offer too."""


def find_export(own_names: Iterable[str], name: str) -> object:
    """Return what a plugin exports under this name or, for `__all__`, its names after the API's own.

    It does not ask the registry, since the caller is usually a plugin that is only half imported.
    """
    exports: dict[str, object] = {}
    for point in entry_points(group="spanfuse") if name == "__all__" or not name.startswith("_") else ():
        # Most plugins export nothing, and the registry reports those that are broken.
        with suppress(Exception):
            exports |= point.load().spanfuse_exports()
        if name in exports:
            return exports[name]
    if name == "__all__":
        return [*own_names, *exports]
    raise AttributeError(f"module 'spanfuse.api' has no attribute {name!r}")
