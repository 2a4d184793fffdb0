"""How results show themselves: text, tables, charts and editors."""

import lazy_loader

# Names load on first use, so that matplotlib and the widgets load only when something is drawn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
