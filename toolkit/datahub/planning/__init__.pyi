from .domains import live_domains as live_domains
from .domains import place_of as place_of
from .planner import Planner as Planner
from .planner import by_name as by_name
from .planner import is_deleted as is_deleted
from .results import plan_results as plan_results
