"""The rules for whether a description stays true when it crosses an edge."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from toolkit.lineage import SAFE_KINDS
from toolkit.propagation.network import Array, Network, is_first, pair_key
from toolkit.urns import name_of


class Reason(IntEnum):
    """What becomes of a text or a column. Within each group, the mildest comes first."""

    FILLED = "backfilled"
    # Nothing is wrong with the way that the text came, but it is not the one to publish.
    DISPUTED = "equally near origins disagree"
    FARTHER = "another origin is nearer"
    NO_FIELD = "not in DataHub's schema"
    OVERTAKEN = "passes another description"
    # Doubts, which a person may overrule.
    HARMLESS = "expression that looks harmless"
    MERGED = "only one of several upstreams"
    FILTERED = "written for other rows"
    SIDEWAYS = "goes up, then down"
    ROLE = "a join or a rename gives it a role"
    CONVERTED = "cast that changes the meaning"
    UNTYPED = "cast of a column that the catalog lacks"
    GRAIN = "about another table's grain"
    UNKNOWN = "edge of unknown kind"
    PARTIAL = "partly unknown lineage"
    ANCESTOR_NAME = "an ancestor has the same name"
    SAME_NAME = "all columns of this name agree"
    # Never published, and never proposed.
    TRANSFORMED = "expression or aggregate"
    PLACEHOLDER = "placeholder"
    REJECTED = "rejected"
    DESCRIBED = "has its own description"
    # Why the action does not get to a column.
    OFF = "switched off"
    LEFT_OUT = "rejected"
    DEPTH = "depth limit"
    TIME = "time limit"
    FANOUT = "fan-out limit"
    RELATIONSHIP = "relationship switched off"
    LIMITS = "several limits"
    SEVERAL = "several upstreams"
    UNRESOLVED = "unknown lineage"
    NO_SAFE_PATH = "no safe path"
    ALONE = "no documented relative"

    words: str

    def __new__(cls, words: str) -> Self:
        """Number the reasons in the order above, so that arrays can hold and compare them."""
        number = len(cls.__members__)
        reason = int.__new__(cls, number)
        reason._value_, reason.words = number, words
        return reason

    @property
    def status(self) -> str:
        if self == Reason.FILLED:
            return "filled"
        if self == Reason.DESCRIBED:
            return "described"
        return "withheld" if self < Reason.DESCRIBED else "unreached"


# Row n is for Reason(n).
REASONS = pl.DataFrame([{"status": each.status, "reason": each.words} for each in Reason])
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
    f"(a )?((column|field) )?{_DOCS}( (goes )?here| (of|for) {_THIS_COLUMN})?",
    # These point at a neighbour that a copy does not have.
    "(see|as|same as) (the )?(column )?(above|below)|ditto",
    "(please )?(add|enter|insert|write|provide|fill in) (a |your )?(column )?description( .*)?",
)
# A note to the author, whatever follows. Case counts here: "Todo item's title" is a description.
_NOTE_TO_SELF = r"^\W*((TODO|FIXME|TB[ACD])\b|(?i:to ?do|fixme|tb[acd])\s*(:|- |\())"
# True of one table's rows, and not of a table that repeats or combines them. "The customer's
# unique identifier" is left out, since a foreign key is that too.
_ABOUT_GRAIN = (
    "(primary|surrogate|unique|composite|natural) keys?|pk|grain|granularity",
    "(one|1|single|unique) (row|record|entry|line) (per|for (each|every))",
    "(unique|uniquely|distinct|identifies|identifier|id|key)( [^ ]+){0,4} (rows?|records?)",
    "(row|record) (id|identifier|key|number)",
    "(is|are|be|always) unique|unique (per|across|within|in|and|not)|no duplicates",
    "^(a |the )?unique( id| identifier)?$",
    # An outer join or a union can add nulls.
    "(never|cannot be|can t be) (null|empty|missing)|^not null|always (present|populated)",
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
    is_about_grain = words.str.contains(f"(^| )({'|'.join(_ABOUT_GRAIN)})( |$)")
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
        """The network's edges, with the homes at their ends (`parent`, `child`) and three doubts.

        `value_doubt` is whether the value may change. `down_doubt` and `up_doubt` add what else can
        make a text untrue in that direction.
        """
        network, (parent, child) = self.network, self.network.home_edges

        def of(end: str, name: str) -> pl.Expr:
            return pl.lit(network.nodes[name]).gather(end)

        # Edges between twins are no links. If both twins have an edge from one parent, the first
        # is the link, and that is the one of the strongest kind.
        is_link = (parent != child) & is_first(pair_key(parent, child))
        is_merged = pl.lit(pl.Series(np.bincount(child, is_link)[child] > 1))
        # One column copied under two names in one table, such as an origin and a destination.
        is_copy = is_link & network.edges["kind"].is_in([*SAFE_KINDS, "unknown"]).to_numpy()
        _, use = np.unique(pair_key(parent, network["table_id"][child]), return_inverse=True)
        is_repeated = pl.lit(pl.Series(np.bincount(use, is_copy)[use] > 1))
        renamed = network["name_id"][parent] != network["name_id"][child]
        has_new_name = renamed.copy()
        has_new_name[renamed] = ~_only_adds_table_name(network, parent[renamed], child[renamed])
        edges = network.edges.with_columns(
            parent=parent, child=child, is_link=is_link, renamed=renamed, has_new_name=has_new_name
        )
        is_table = of("target", "column").is_null()

        kind = pl.col("kind")
        is_computed = ~kind.is_in([*SAFE_KINDS, "unknown"])
        is_cast = (kind == "cast") | (is_computed & pl.col("converted"))
        changes_value = {
            Reason.HARMLESS: is_computed & pl.col("harmless"),
            Reason.CONVERTED: is_computed & pl.col("converted"),
            # Whether a cast keeps the meaning depends on the type that it starts from.
            Reason.UNTYPED: is_cast & ~of("source", "in_catalog"),
            Reason.UNKNOWN: (kind == "unknown") & (not self.trust_unknown),
            Reason.PARTIAL: ~of("target", "resolved"),
            Reason.TRANSFORMED: (is_computed & ~pl.col("harmless") & ~pl.col("converted"))
            | (kind == "aggregate"),
        }
        going_down = {
            Reason.MERGED: is_merged & ~pl.col("union_branch"),
            Reason.FILTERED: is_table & pl.col("filtered"),
            Reason.ROLE: pl.col("has_new_name") & (pl.col("joined") | is_repeated),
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


def _only_adds_table_name(network: Network, parent: Array, child: Array) -> Array:
    """Which renames are like `customers.name as customer_name`, and so say nothing new."""
    old, new = (network.nodes["column"].gather(end).str.to_lowercase() for end in (parent, child))
    # The last word of each table's name, in the singular.
    tables = network.lineage.datasets.select(name_of(pl.col("dataset"))).to_series()
    nouns = tables.str.to_lowercase().str.extract(r"([^._]+)$")
    nouns = nouns.str.replace("ies$", "y").str.replace("([^s])s$", "$1")
    return (
        (new == nouns.gather(network["dataset_id"][parent]) + "_" + old).fill_null(False).to_numpy()
    )


def _worst(conditions: dict[Reason, pl.Expr]) -> pl.Expr:
    doubts = (pl.when(holds).then(reason.value) for reason, holds in conditions.items())
    return pl.max_horizontal(NO_DOUBT.value, *doubts).cast(pl.Int8)
