from .hub import Hub as Hub
from .hub import connect as connect
from .lineage import read_file as read_file
from .lineage import read_hub as read_hub
from .publishing import PastRuns as PastRuns
from .publishing import Plan as Plan
from .publishing import Receipt as Receipt
from .publishing import list_receipts as list_receipts
