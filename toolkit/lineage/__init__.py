"""Column lineage: the graph, and how to trace it through dbt's compiled SQL."""

import lazy_loader

# Names load on first use, so that the processes that parse SQL start without polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
