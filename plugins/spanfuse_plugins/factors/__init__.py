"""Factors that several views share."""
