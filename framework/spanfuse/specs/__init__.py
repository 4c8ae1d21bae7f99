"""From YAML, a name or a dict to a checked tree of components."""
