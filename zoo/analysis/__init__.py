"""What can be read from a trained model."""
