"""One HTML page on a fitted model."""
