"""The built-in components. They use only `spanfuse.api` and `spanfuse.problems`, like any plugin."""
