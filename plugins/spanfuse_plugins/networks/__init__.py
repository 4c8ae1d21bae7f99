"""The networks of the head `neural`."""
