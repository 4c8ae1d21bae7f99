"""The solver of the neural heads."""
