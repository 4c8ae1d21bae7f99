"""Data as users give it, and as components see it."""
