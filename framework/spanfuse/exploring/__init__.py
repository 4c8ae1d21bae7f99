"""A first look at a study, before any model."""
