"""Try DataHub domains, documentation and freshness in a notebook; publish what you chose."""

import lazy_loader

# The public names are listed in __init__.pyi. Each loads on first use, which keeps DataHub's
# SDK and matplotlib out of `import toolkit`.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
