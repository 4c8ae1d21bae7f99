"""Heads: views and targets to scores."""
