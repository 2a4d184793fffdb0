"""How far column descriptions travel through lineage, and which copies are safe to publish."""

from toolkit.propagation.sweep import Sweep, sweep
from toolkit.propagation.options import Options
from toolkit.propagation.reach import Reach, load_choice, propagate

__all__ = ["Options", "Reach", "Sweep", "load_choice", "propagate", "sweep"]
