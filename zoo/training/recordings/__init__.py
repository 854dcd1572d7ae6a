"""Fitting noisy or partly measured runs, by multiple shooting."""
