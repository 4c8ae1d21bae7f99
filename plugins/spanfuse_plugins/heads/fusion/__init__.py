"""Heads whose members are whole specs."""
