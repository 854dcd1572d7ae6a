"""What a checkpoint says of its model, as plain data. Nothing here needs JAX."""
