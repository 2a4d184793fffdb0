from .definitions import place_of as place_of
from .domains import live_domains as live_domains
from .results import compare as compare
from .safeguards import mass_removals as mass_removals
from .safeguards import unrun_checks as unrun_checks
