"""From the files and flags of a command to the `X` and `y` of an estimator."""
