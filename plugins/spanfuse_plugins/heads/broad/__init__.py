"""Ridge regression as a head, and as the last step of other heads."""
