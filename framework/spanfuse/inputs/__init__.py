"""The checked inputs of `fit`, `evaluate` and `tune`, whether they came from arrays or from files."""
