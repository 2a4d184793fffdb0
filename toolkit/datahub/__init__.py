"""The only part that speaks to DataHub: connect, plan, apply and undo."""

import os

# The SDK reads this once, as it loads, so it is set before any module here can import the SDK.
os.environ.setdefault("DATAHUB_TELEMETRY_ENABLED", "false")

from toolkit.datahub.hub import Hub, connect
from toolkit.datahub.publishing.plan import Plan
from toolkit.datahub.publishing.receipt import Receipt

__all__ = ["Hub", "Plan", "Receipt", "connect"]
