"""The hooks that a plugin implements. The entry-point group is `spanfuse`."""

from collections.abc import Iterable
from pathlib import Path

import pluggy

from spanfuse.contracts.component import Component

hookspec = pluggy.HookspecMarker("spanfuse")
hookimpl = pluggy.HookimplMarker("spanfuse")
"""Marks a plugin's `spanfuse_components` or `spanfuse_specs` function."""


@hookspec
def spanfuse_components() -> Iterable[type[Component]]:  # type: ignore[empty-body]
    """The component classes that this plugin offers."""


@hookspec
def spanfuse_specs() -> Iterable[Path]:  # type: ignore[empty-body]
    """The YAML files that this plugin ships. Each is known by its name without the suffix."""
