"""The parts that `series`, `parallel` and `feature-priority` are made of."""
