"""Users' files, read into a `Dataset`."""
