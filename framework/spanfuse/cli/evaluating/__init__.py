"""What `evaluate` does: folds, metrics, intervals, and their presentation."""
