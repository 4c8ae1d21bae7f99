"""Models compared on the same folds, with intervals."""
