"""Finding where a trained model is valid."""
