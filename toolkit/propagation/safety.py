"""The rules for whether a description stays true when it crosses an edge."""

from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from toolkit.lineage import SAFE_KINDS
from toolkit.propagation.network import Array, Network


class Reason(IntEnum):
    """What becomes of a text or a column. Within each group, the mildest comes first."""

    FILLED = 0
    # Nothing is wrong with the way that the text came, but it is not the one to publish.
    DISPUTED = auto()
    FARTHER = auto()
    NO_FIELD = auto()
    OVERTAKEN = auto()
    # Doubts, which a person may overrule.
    HARMLESS = auto()
    MERGED = auto()
    FILTERED = auto()
    SIDEWAYS = auto()
    ROLE = auto()
    CONVERTED = auto()
    GRAIN = auto()
    UNKNOWN = auto()
    PARTIAL = auto()
    ANCESTOR_NAME = auto()
    SAME_NAME = auto()
    # Never published, and never proposed.
    TRANSFORMED = auto()
    PLACEHOLDER = auto()
    REJECTED = auto()
    DESCRIBED = auto()
    # Why the action does not get to a column.
    OFF = auto()
    LEFT_OUT = auto()
    DEPTH = auto()
    TIME = auto()
    FANOUT = auto()
    RELATIONSHIP = auto()
    LIMITS = auto()
    SEVERAL = auto()
    UNRESOLVED = auto()
    NO_SAFE_PATH = auto()
    ALONE = auto()


_WORDING = {
    Reason.FILLED: ("filled", "backfilled"),
    Reason.DISPUTED: ("withheld", "equally near origins disagree"),
    Reason.FARTHER: ("withheld", "another origin is nearer"),
    Reason.NO_FIELD: ("withheld", "not in DataHub's schema"),
    Reason.OVERTAKEN: ("withheld", "passes another description"),
    Reason.HARMLESS: ("withheld", "expression that looks harmless"),
    Reason.MERGED: ("withheld", "only one of several upstreams"),
    Reason.FILTERED: ("withheld", "written for other rows"),
    Reason.SIDEWAYS: ("withheld", "goes up, then down"),
    Reason.ROLE: ("withheld", "a join or a rename gives it a role"),
    Reason.CONVERTED: ("withheld", "cast that changes the meaning"),
    Reason.GRAIN: ("withheld", "about another table's grain"),
    Reason.UNKNOWN: ("withheld", "edge of unknown kind"),
    Reason.PARTIAL: ("withheld", "partly unknown lineage"),
    Reason.ANCESTOR_NAME: ("withheld", "an ancestor has the same name"),
    Reason.SAME_NAME: ("withheld", "all columns of this name agree"),
    Reason.TRANSFORMED: ("withheld", "expression or aggregate"),
    Reason.PLACEHOLDER: ("withheld", "placeholder"),
    Reason.REJECTED: ("withheld", "rejected"),
    Reason.DESCRIBED: ("described", "has its own description"),
    Reason.OFF: ("unreached", "switched off"),
    Reason.LEFT_OUT: ("unreached", "rejected"),
    Reason.DEPTH: ("unreached", "depth limit"),
    Reason.TIME: ("unreached", "time limit"),
    Reason.FANOUT: ("unreached", "fan-out limit"),
    Reason.RELATIONSHIP: ("unreached", "relationship switched off"),
    Reason.LIMITS: ("unreached", "several limits"),
    Reason.SEVERAL: ("unreached", "several upstreams"),
    Reason.UNRESOLVED: ("unreached", "unknown lineage"),
    Reason.NO_SAFE_PATH: ("unreached", "no safe path"),
    Reason.ALONE: ("unreached", "no documented relative"),
}
# Row n has the words for Reason(n).
REASONS = pl.DataFrame([_WORDING[each] for each in Reason], ["status", "reason"], orient="row")
NO_DOUBT = Reason.FILLED
WORST_TO_PROPOSE = Reason.SAME_NAME
LIMIT_REASONS = (Reason.DEPTH, Reason.TIME, Reason.FANOUT, Reason.RELATIONSHIP, Reason.LIMITS)

# The texts below are matched in lower case, with one space for each run of punctuation.
_THIS_COLUMN = "(this )?(column|field|table|model)"
_DOCS = "(description|documentation|docs?|desc)"
_ABSENT = "|".join(
    [
        "undocumented|undescribed|pending|missing|needed|coming soon|to ?do|tb[acd]",
        "not (yet )?(documented|described|defined|available|provided|found)",
        f"(no|missing|needs|pending) (a )?({_DOCS}|comment)( (is )?(available|provided|found))?",
        "to be (documented|described|defined|determined|confirmed|added|done|filled( in)?)",
    ]
)
_PLACEHOLDERS = (
    # No letter or digit at all: "-", "???".
    "",
    "to ?do|fixme|tb[acd]|wip|n ?a|none|null|nil|x{3,}|unknown|placeholder( text)?|lorem ipsum.*",
    # "Not documented yet", "Description to be added", "This column has no description".
    f"({_THIS_COLUMN} )?({_DOCS} )?((is|has) )?({_ABSENT})( yet| later)?( for {_THIS_COLUMN})?",
    f"((column|field) )?{_DOCS}( (goes )?here)?",
    "(please )?(add|enter|insert|write|provide|fill in) (a |your )?(column )?description( .*)?",
)
# A note to the author, whatever follows. Case counts here: "Todo item's title" is a description.
_NOTE_TO_SELF = r"^\W*((TODO|FIXME|TB[ACD])\b|(?i:to ?do|fixme|tb[acd])\s*(:|- |\())"
# True of one table's rows, and not of a table that repeats or combines them. "The customer's
# unique identifier" is left out, since a foreign key is that too.
_ABOUT_GRAIN = (
    "(primary|surrogate|unique|composite|natural) keys?|pk|grain|granularity",
    "(one|1|single|unique) (row|record|entry|line) (per|for (each|every))",
    "(unique|uniquely|distinct|identifies|identifier|id|key)( \\w+){0,4} (rows?|records?)",
    "(row|record) (id|identifier|key|number)",
    "(is|are|be|always) unique|unique (per|across|within|in|and|not)|^unique$|no duplicates",
    "this (table|model|view|dimension)|the table",
)


class Texts(NamedTuple):
    """For each node, what its own description is like."""

    is_placeholder: Array
    is_about_grain: Array


def classify(texts: pl.Series) -> Texts:
    """Which descriptions are placeholders, and which speak of their table's grain."""
    words = texts.str.to_lowercase().str.replace_all(r"[\W_]+", " ").str.strip_chars()
    is_placeholder = words.str.contains(f"^({'|'.join(_PLACEHOLDERS)})$")
    is_placeholder |= texts.str.contains(_NOTE_TO_SELF)
    is_about_grain = words.str.contains(rf"\b({'|'.join(_ABOUT_GRAIN)})\b")
    return Texts(*(flags.fill_null(False).to_numpy() for flags in (is_placeholder, is_about_grain)))


class Travelling(NamedTuple):
    """What the rules need to know of each text that is about to cross an edge."""

    is_about_grain: Array
    has_climbed: Array
    was_joined: Array


@dataclass(frozen=True, eq=False)
class Rules:
    """The doubt that each edge of a network casts on a text."""

    network: Network
    trust_unknown: bool

    @cached_property
    def texts(self) -> Texts:
        return classify(self.network.nodes["description"])

    @cached_property
    def edges(self) -> pl.DataFrame:
        """The network's edges, with the homes at their ends and their doubt in each direction."""
        nodes, (parent, child) = self.network.nodes, self.network.home_edges

        def of(end: str, name: str) -> pl.Expr:
            return pl.lit(nodes[name]).gather(end)

        is_between_tables = pl.col("parent") != pl.col("child")
        is_first_link = pl.struct("parent", "child").is_first_distinct() & is_between_tables
        edges = self.network.edges.with_columns(parent=parent, child=child).with_columns(
            is_link=is_first_link,
            renamed=of("source", "name_id") != of("target", "name_id"),
            reader=of("target", "table_id"),
        )
        links = edges.filter("is_link")
        parents = np.bincount(links["child"].to_numpy(), minlength=nodes.height)
        is_merged = pl.lit(pl.Series(parents > 1)).gather("child")
        # One column under two names in one table, such as an origin and a destination.
        is_repeated = pl.col("is_link").sum().over("parent", "reader") > 1
        is_table = of("target", "column").is_null()

        kind = pl.col("kind")
        is_computed = ~kind.is_in([*SAFE_KINDS, "unknown"])
        changes_value = {
            Reason.HARMLESS: is_computed & pl.col("harmless"),
            Reason.CONVERTED: is_computed & pl.col("converted"),
            Reason.UNKNOWN: (kind == "unknown") & (not self.trust_unknown),
            Reason.PARTIAL: ~of("target", "resolved"),
            Reason.TRANSFORMED: (is_computed & ~pl.col("harmless") & ~pl.col("converted"))
            | (kind == "aggregate"),
        }
        going_down = {
            Reason.MERGED: is_merged & ~pl.col("union_branch"),
            Reason.FILTERED: is_table & pl.col("filtered"),
            Reason.ROLE: pl.col("renamed") & (pl.col("joined") | is_repeated),
            Reason.GRAIN: is_table & pl.col("regrained"),
        }
        going_up = going_down | {
            Reason.MERGED: is_merged | pl.col("union_branch"),
            Reason.FILTERED: pl.col("filtered"),
            Reason.ROLE: pl.col("joined") | (pl.col("renamed") & is_repeated),
        }
        return edges.with_columns(
            value_doubt=_worst(changes_value),
            down_doubt=_worst(changes_value | going_down),
            up_doubt=_worst(changes_value | going_up),
            regrained=pl.any_horizontal("regrained", "joined", "union_branch"),
        )

    @cached_property
    def _arrays(self) -> dict[str, Array]:
        return {column.name: column.to_numpy() for column in self.edges.drop("kind")}

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def doubt(self, edge: Array, goes_up: Array, texts: Travelling) -> Array:
        """The worst that can be said against each text crossing its edge; NO_DOUBT if nothing."""
        doubt = np.where(goes_up, self["up_doubt"][edge], self["down_doubt"][edge])
        for reason, applies in {
            Reason.SIDEWAYS: texts.has_climbed & ~goes_up,
            # A look-up table's column can be joined in one model and renamed in the next.
            Reason.ROLE: texts.was_joined & self["renamed"][edge],
            Reason.GRAIN: texts.is_about_grain & self["regrained"][edge],
        }.items():
            doubt[applies] = np.maximum(doubt[applies], reason)
        return doubt


def _worst(conditions: dict[Reason, pl.Expr]) -> pl.Expr:
    doubts = (pl.when(holds).then(reason.value) for reason, holds in conditions.items())
    return pl.max_horizontal(NO_DOUBT.value, *doubts).cast(pl.Int8)
