from .enrich import with_kinds as with_kinds
from .from_dbt import trace_project as trace_project
from .graph import Lineage as Lineage
from .kinds import KINDS as KINDS
from .kinds import SAFE_KINDS as SAFE_KINDS
