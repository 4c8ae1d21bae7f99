"""Readers of data files. Each imports its library on first use."""
