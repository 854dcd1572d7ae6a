"""Fitting a model to data, and scoring it."""
