"""One short file a paper, over a few base classes that a new model subclasses."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
