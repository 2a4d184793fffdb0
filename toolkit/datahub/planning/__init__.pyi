from .definitions import place_of as place_of
from .domains import live_domains as live_domains
from .places import hidden_copies as hidden_copies
from .results import compare as compare
from .safeguards import lacking_tables as lacking_tables
from .safeguards import mass_removals as mass_removals
from .safeguards import unrun_checks as unrun_checks
