"""Pretrained weights: `<system>/<architecture>[.<tag>]/` holds a card and an orbax checkpoint."""
