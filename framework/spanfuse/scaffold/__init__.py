"""The package that `spanfuse new-plugin` writes."""

from spanfuse.scaffold.names import ScaffoldError
from spanfuse.scaffold.writing import next_steps, write_plugin

__all__ = ["ScaffoldError", "next_steps", "write_plugin"]
