"""Traces each column through dbt's compiled SQL, in three steps.

1. `parse` turns each model's SQL into an `outline`, through `queries`, `joins` and
   `expressions`. They accept only what `syntax` lists; anything else becomes a gap.
2. `resolve` follows an outline's names back to the tables that it reads.
3. `trace` does that for every model, parents first, and gives each edge its kind and facts.
"""

import lazy_loader

# Names load on first use, so that the processes that parse SQL start without polars.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
