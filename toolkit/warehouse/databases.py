"""Until freshness/ imports from the package."""

from toolkit.warehouse.database import Database, explaining

__all__ = ["Database", "explaining"]
