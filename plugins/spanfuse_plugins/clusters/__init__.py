"""Clusters of rows, from several views."""
