"""Benchmark systems, with accurate reference flows."""
