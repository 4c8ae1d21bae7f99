"""The hooks, which offer spanfuse this plugin's encoder and spec."""

from pathlib import Path

from spanfuse.api import Component, hookimpl
from spanfuse_edit_distance.encoder import EditDistance


@hookimpl
def spanfuse_components() -> list[type[Component]]:
    return [EditDistance]


@hookimpl
def spanfuse_specs() -> list[Path]:
    return [Path(__file__).with_name("askf-edit.yaml")]
