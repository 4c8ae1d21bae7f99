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
def spanfuse_exports() -> Mapping[str, object]:  # type: ignore[empty-body]
    """The names, such as the base classes of this plugin's kinds, that `spanfuse.api` is to offer too."""


def find_export(name: str) -> object:
    """Return what a plugin exports under this name.

    It does not ask the registry, since the caller is usually a plugin that is only half imported.
    """
    for point in () if name.startswith("_") else entry_points(group="spanfuse"):
        # Most plugins export nothing, and the registry reports those that are broken.
        with suppress(Exception):
            return point.load().spanfuse_exports()[name]
    raise AttributeError(f"module 'spanfuse.api' has no attribute {name!r}")
