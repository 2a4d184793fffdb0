"""The only part that speaks to DataHub: connect, plan, apply and undo."""

import os

import lazy_loader

# The SDK reads this once, as it loads, so it is set before any module here can import the SDK.
os.environ.setdefault("DATAHUB_TELEMETRY_ENABLED", "false")

# Names load on first use, so that a plug-in or a metadata file costs only its own imports.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
