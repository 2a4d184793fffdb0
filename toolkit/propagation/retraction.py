"""Which of our earlier copies should go. It takes evidence: not knowing is no reason.

Each copy is asked three questions, and the first that has an answer decides.

| Question                             | The copy goes if           | But it stays if             |
|--------------------------------------|----------------------------|-----------------------------|
| Should its column have such a copy?  | It is rejected, described, | The result does not cover   |
|                                      | computed, or a placeholder | the column                  |
| Does its origin still have the text? | It has none, or another    | The inputs may not show it  |
| Would we publish it from there now?  | We would not               | A part of the lineage that  |
|                                      |                            | we cannot see may be why    |

The functions that can have no answer return None.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from toolkit.lineage import COLUMN
from toolkit.propagation.network import NONE, Array
from toolkit.propagation.reach import Reach
from toolkit.propagation.safety import Reason, Rules, classify
from toolkit.propagation.simulation import Simulation
from toolkit.urns import short_name

_ORIGIN = ["origin_dataset", "origin_column"]
_OPTIONAL = ("came_down", "typed", "ingested", "origin_deleted")
# Which columns these limits cut off depends on how names sort, and says nothing against the text.
_BY_CHANCE = (Reason.FANOUT, Reason.TIME)
# These doubts come from what the inputs do not say about an edge.
_FROM_IGNORANCE = [Reason.UNTYPED.value, Reason.UNKNOWN.value, Reason.PARTIAL.value]


def judge_copies(reach: Reach, copies: pl.DataFrame) -> pl.DataFrame:
    """Decide, for each description that we copied earlier, whether the latest result outdates it.

    Args:
        reach: The latest result.
        copies: `dataset`, `column`, `origin_dataset`, `origin_column` and `description`. Where the
            caller knows: whether it `came_down` from a parent; whether its origin has that text
            `typed` into DataHub, or `ingested` there; and whether DataHub has the `origin_deleted`.

    Returns:
        The same rows, with three more columns. `outdated` says to remove the copy, or to replace it
        if `reach.backfill` has a text for its column. `reason` says why it goes or stays.
        `missing_input` marks a copy that stays only because an input is missing.
    """
    judge, nodes = _Judge(reach._simulation), reach._simulation.network.nodes
    flags = (pl.col(name) if name in copies else pl.lit(False).alias(name) for name in _OPTIONAL)
    homes = nodes.select(*COLUMN, "home")
    origins = nodes.select(origin_dataset="dataset", origin_column="column", origin="home")
    rows = (
        copies.select(pl.col(*COLUMN, *_ORIGIN, "description").cast(pl.String), *flags)
        .join(homes, COLUMN, "left", nulls_equal=True, maintain_order="left")
        .join(origins, _ORIGIN, "left", nulls_equal=True, maintain_order="left")
        .with_columns(pl.col("home", "origin").fill_null(NONE), pl.col(_OPTIONAL).fill_null(False))
    )
    rows = rows.with_columns(is_placeholder=classify(rows["description"]).is_placeholder)
    decisions = [judge.decide(_Copy(*row)) for row in rows.select(_Copy._fields).iter_rows()]
    schema = {"outdated": pl.Boolean, "reason": pl.String, "missing_input": pl.Boolean}
    return copies.with_columns(pl.DataFrame(decisions, schema, orient="row"))


class _Copy(NamedTuple):
    # The homes of its column and of its origin; NONE where the lineage lacks them.
    home: int
    origin: int
    origin_dataset: str
    description: str
    is_placeholder: bool
    came_down: bool
    typed: bool
    ingested: bool
    origin_deleted: bool


class _Decision(NamedTuple):
    outdated: bool
    reason: str
    missing_input: bool


def _goes(reason: str) -> _Decision:
    return _Decision(True, reason, False)


def _stays(reason: str, *, missing_input: bool = False) -> _Decision:
    return _Decision(False, reason, missing_input)


class _Judge:
    """Asks the three questions."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._network = network = simulation.network
        self._inheritance = simulation.inheritance
        rules = self._inheritance.rules
        self._unknowns = _Unknowns(rules)
        self._in_schema = network["in_schema"]
        computed = rules["child"][rules["value_doubt"] == Reason.TRANSFORMED]
        self._is_computed = network.with_twins(computed)

    def decide(self, copy: _Copy) -> _Decision:
        return self._by_column(copy) or self._by_origin(copy) or self._by_path(copy)

    def _by_column(self, copy: _Copy) -> _Decision | None:
        """Should its column have such a copy? No missing input could change these answers."""
        inheritance, home = self._inheritance, copy.home
        if home == NONE or not inheritance.covered[home]:
            return _stays("this result does not cover its column")
        if inheritance.rejected[home]:
            return _goes("its column is rejected")
        if copy.origin != NONE and inheritance.rejected[copy.origin]:
            return _goes("its origin is rejected")
        if copy.is_placeholder:
            return _goes("it is a placeholder")
        if self._network.is_described[home]:
            return _goes(Reason.DESCRIBED.words)
        if copy.came_down and self._is_computed[home] and not inheritance.named_in_accept[home]:
            return _goes(Reason.TRANSFORMED.words)
        return None

    def _by_origin(self, copy: _Copy) -> _Decision | None:
        """Does its origin still have the text? If so, nothing is decided here."""
        network, unknowns = self._network, self._unknowns
        shown = network.shown[copy.origin] if copy.origin != NONE else NONE
        text = network.nodes["description"][int(shown)] if shown != NONE else None
        if text == copy.description:
            return None
        if copy.typed:
            return _stays("its origin has the text in DataHub, where dbt does not show it")
        if copy.origin_deleted:
            return _goes("its origin has been deleted")
        if (table := unknowns.own_nodes.get(copy.origin_dataset)) is None:
            # Only a dbt project is expected to hold all of its tables.
            reason = f"the lineage lacks {short_name(copy.origin_dataset)}"
            return _stays(reason, missing_input=bool(network.lineage.projects))
        # Only the catalog shows a warehouse comment, which DataHub puts in front of dbt's text.
        may_hold_comment = text is None or copy.ingested or copy.description.endswith(text)
        if may_hold_comment and (unknown := unknowns.no_catalog(table)):
            return unknown
        if copy.origin == NONE and (unknown := unknowns.gap(table)):
            return unknown
        return _goes("its origin has another text now" if text else "its origin has lost its text")

    def _by_path(self, copy: _Copy) -> _Decision:
        """Would we publish it from that origin now?"""
        new_origin = self._published_origin(copy.home)
        if new_origin == copy.origin:
            return _stays("it is still published")
        if unknown := self._might_still_publish(copy.home, copy.origin):
            return unknown
        if new_origin != NONE:
            return _goes(Reason.FARTHER.words)
        outcome = Reason(self._simulation.outcomes[copy.home])
        if outcome in _BY_CHANCE or not self._in_schema[copy.home]:
            return _stays(f"nothing speaks against its text ({outcome.words})")
        return _goes(outcome.words)

    def _might_still_publish(self, home: int, origin: int) -> _Decision | None:
        """A reason to keep a copy that we might still publish, if we could see more."""
        inheritance, unknowns = self._inheritance, self._unknowns
        # The plug-in sees one family of columns. A proposal by name can come from outside it.
        may_be_by_name = self._rests_on_accept[home] or not inheritance.covered[origin]
        if may_be_by_name and not inheritance.is_whole:
            return _stays("it takes the whole project to judge it")
        if not self._in_schema[home] and (unknown := unknowns.no_catalog(home)):
            return unknown

        # A missing model, wherever it is, can change which text is proposed for review.
        if self._rests_on_accept[home] and unknowns.any_missing_input:
            return unknowns.any_missing_input

        # It can also hide a rival, so that a descendant's text seems to beat an ancestor's, or
        # the other way round.
        origin_is_descendant = unknowns.surely_descends(origin, home)
        new_origin = self._published_origin(home)
        if new_origin != NONE:
            new_origin_is_descendant = unknowns.surely_descends(new_origin, home)
            if new_origin_is_descendant != origin_is_descendant and unknowns.any_missing_input:
                return unknowns.any_missing_input

        origin_is_ancestor = unknowns.surely_descends(home, origin)
        if origin_is_descendant or origin_is_ancestor:
            return None  # We see the whole path, and have judged it.
        return unknowns.upstream_of(home) or unknowns.upstream_of(origin)

    def _published_origin(self, home: int) -> int:
        """The home of the origin whose text we publish on a column now, or NONE."""
        if not self._simulation.filled[home]:
            return NONE
        return int(self._network.home[self._inheritance.routes.origin[home]])

    @cached_property
    def _rests_on_accept(self) -> Array:
        """The accepted columns and their copies, except those that have a safe text anyway."""
        network, inheritance = self._network, self._inheritance
        copies = network.downstream_of(inheritance.named_in_accept, over=network.is_crossable)
        return np.asarray(copies & ~inheritance.safe.has_text)


class _Unknowns:
    """What the inputs do not show. Each finding is a decision to keep a copy, which names it."""

    def __init__(self, rules: Rules) -> None:
        self._network = network = rules.network
        self._table_id, self._in_catalog = network["table_id"], network["in_catalog"]
        self._is_unresolved = network.with_twins(~network["resolved"])
        self._links = rules.edges.filter("is_link").select("child", "parent", "value_doubt")
        self._has_lineage = set(self._table_id[self._links["child", "parent"].to_numpy()].flat)
        # By URN, the node of each dataset itself.
        self.own_nodes: dict[str, int] = dict(
            network.nodes.filter(~network.is_column).select("dataset", "node").iter_rows()
        )
        # One gap for each table. A missing input sorts last, and so replaces any other gap.
        gaps = network.lineage.gaps.sort("missing_input", maintain_order=True)
        self._gaps = {
            self._table_id[self.own_nodes[dataset]]: (reason, missing_input)
            for dataset, reason, missing_input in gaps["dataset", "reason", "missing_input"].rows()
        }

    def no_catalog(self, node: int) -> _Decision | None:
        if self._in_catalog[node]:
            return None
        reason = f"the catalog is missing, or lacks {self._table_label(node)}"
        return _stays(f"{reason}; `dbt docs generate` writes it", missing_input=True)

    def gap(self, node: int) -> _Decision | None:
        return self._gap_in(self._table_id[node]) if self._is_unresolved[node] else None

    @cached_property
    def any_missing_input(self) -> _Decision | None:
        """The first table, in the whole lineage, that lacks an input."""
        for table_id, (_, missing_input) in sorted(self._gaps.items()):
            if missing_input:
                return self._gap_in(table_id)
        return self.no_catalog(int(self._in_catalog.argmin()))

    def upstream_of(self, home: int) -> _Decision | None:
        """The nearest thing unknown at a column, or at a column that it is made from."""
        queue, seen = [home], {home}
        for column in queue:
            # Without the catalog, a column may have a comment or a type that we do not see.
            if unknown := self.gap(column) or self.no_catalog(column):
                return unknown
            for parent, doubt in self._parents.get(column, ()):
                if doubt == Reason.UNKNOWN:
                    label = self._network.names.label(column)
                    return _stays(f"the kind of edge into {label} is unknown")
                if parent not in seen:
                    seen.add(parent)
                    queue.append(parent)
        if self._table_id[home] not in self._has_lineage:
            return _stays(f"no lineage is known for {self._table_label(home)}")
        return None

    def surely_descends(self, lower: int, upper: int) -> bool:
        """Whether one column is made from another alone, by edges that are all fully known."""
        seen = set()
        while lower != upper:
            parents = self._parents.get(lower, [])
            if len(parents) != 1 or lower in seen:
                return False
            seen.add(lower)
            lower, doubt = parents[0]
            if doubt in _FROM_IGNORANCE:
                return False
        return True

    @cached_property
    def _parents(self) -> dict[int, list[tuple[int, int]]]:
        """For each home, the homes that it is made from, each with the doubt on that edge."""
        parents: dict[int, list[tuple[int, int]]] = {}
        for child, parent, doubt in self._links.iter_rows():
            parents.setdefault(child, []).append((parent, doubt))
        return parents

    def _gap_in(self, table_id: int) -> _Decision:
        table = self._network.names.table_labels[table_id]
        if table_id not in self._gaps:
            return _stays(f"{table} is only partly known")
        reason, missing_input = self._gaps[table_id]
        because = f" ({reason.rstrip('.')})" if reason else ""
        return _stays(f"{table} has a gap in its lineage{because}", missing_input=missing_input)

    def _table_label(self, node: int) -> str:
        return self._network.names.table_labels[int(self._table_id[node])]
