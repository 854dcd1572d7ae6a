"""How good a trained model is, and what its data leaves open."""
