"""A model as the step of another simulator."""
