"""Pictures of models, runs and fits.

Each function returns a matplotlib Figure, made without pyplot. Pass `ax` to draw on your own axes.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
