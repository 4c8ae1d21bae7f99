"""The solver of ridge regression, in its three forms."""
