"""Raw ids in and out: fitting, recommending, and the saved file."""

import lazy_loader

from cfjax._base.importing import collector_paused

_imported, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = collector_paused()(_imported)
