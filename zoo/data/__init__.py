"""Measured and simulated data."""
