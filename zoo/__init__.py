"""Structure-preserving dynamics models: load one by name, fine-tune it, export its step."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
