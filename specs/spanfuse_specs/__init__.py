"""The shipped specs and experiments, and the entry point that registers them."""

from pathlib import Path

from spanfuse.api import hookimpl


@hookimpl
def spanfuse_specs() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.yaml"))


@hookimpl
def spanfuse_experiments() -> list[Path]:
    return sorted(Path(__file__).parent.glob("experiments/*.yaml"))
