"""What an edge can say about its two columns."""

# From the weakest change to the strongest. Where several apply, the strongest one counts.
KINDS = ("copy", "rename", "cast", "unknown", "expression", "aggregate")
# Over these, a column holds the same values as its parent.
SAFE_KINDS = ("copy", "rename", "cast")
# The true-or-false columns of `Lineage.edges`, which that class explains.
FACTS = ("filtered", "joined", "regrained", "union_branch", "harmless", "converted")
