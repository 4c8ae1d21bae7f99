"""Kernels: a view to symmetric matrices."""
