"""Compares results with the server, and lists the changes that would publish them."""

import lazy_loader

# Names load on first use, so that the processes that parse SQL start without polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
