"""Codebooks: classes to target vectors."""
