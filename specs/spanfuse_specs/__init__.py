"""The shipped specs, and the entry point that registers them."""

from pathlib import Path

from spanfuse.api import hookimpl


@hookimpl
def spanfuse_specs() -> list[Path]:
    return sorted(Path(__file__).parent.glob("*.yaml"))
