"""What a model is, what it ends as, and the one path from scores to lists."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
