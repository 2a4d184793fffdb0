"""Plans and receipts: writes changes, and takes them back."""

from toolkit.datahub.publishing.past_runs import PastRuns, list_receipts
from toolkit.datahub.publishing.plan import Plan, make_plan
from toolkit.datahub.publishing.receipt import Receipt

__all__ = ["PastRuns", "Plan", "Receipt", "list_receipts", "make_plan"]
