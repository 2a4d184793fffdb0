"""A folder with toolkit.yml and the saved choices, as the notebooks and the commands see it."""

import lazy_loader

# Names load on first use, so that a command imports only the analyses that it runs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
