"""The parts that the `orbit` head is made of."""
