"""Encoders: views to views."""
