"""Models whose weights depend on their parameters and on the step."""
