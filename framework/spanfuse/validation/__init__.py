"""Splits inside a fit, and the calibration that they feed."""
