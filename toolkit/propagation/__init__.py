"""How far column descriptions travel through lineage, and which copies are safe to publish.

`network` numbers the lineage, and `engine` walks it as DataHub's action does. `safety` has our
rules, by which `routes` picks a text for each column. `simulation` puts the two together at given
limits, and `reach` is the result that users hold.
"""

from toolkit.propagation.options import Options, read_options, saved_options
from toolkit.propagation.reach import Reach, family, load_choice, propagate, propagate_around
from toolkit.propagation.retraction import judge_copies
from toolkit.propagation.sweep import Sweep, sweep

__all__ = [
    "Options",
    "Reach",
    "Sweep",
    "family",
    "judge_copies",
    "load_choice",
    "propagate",
    "propagate_around",
    "read_options",
    "saved_options",
    "sweep",
]
