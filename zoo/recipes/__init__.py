"""The recipes of the pretrained checkpoints. Each family's file lists its own as `RECIPES`."""
