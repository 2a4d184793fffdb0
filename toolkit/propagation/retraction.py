"""Which of our earlier copies should go. It takes positive evidence: not knowing is no reason."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from toolkit.lineage import COLUMN
from toolkit.propagation.network import NONE, Array
from toolkit.propagation.reach import Reach
from toolkit.propagation.safety import REASONS, Reason, classify
from toolkit.propagation.simulation import Simulation
from toolkit.urns import short_name

_ORIGIN = ["origin_dataset", "origin_column"]
_OPTIONAL = ("came_down", "typed", "ingested", "origin_deleted")
# These depend on the order in which names sort, and say nothing against the text.
_BY_CHANCE = (Reason.FANOUT, Reason.TIME)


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
    simulation = reach._simulation
    evidence, nodes = _Evidence(simulation), simulation.network.nodes
    flags = (pl.col(name) if name in copies else pl.lit(False).alias(name) for name in _OPTIONAL)
    origins = nodes.select(origin_dataset="dataset", origin_column="column", origin="home")
    known = (
        copies.select(pl.col(*COLUMN, *_ORIGIN, "description").cast(pl.String), *flags)
        .join(
            nodes.select(*COLUMN, "home"), COLUMN, "left", nulls_equal=True, maintain_order="left"
        )
        .join(origins, _ORIGIN, "left", nulls_equal=True, maintain_order="left")
        .with_columns(pl.col("home", "origin").fill_null(NONE), pl.col(_OPTIONAL).fill_null(False))
    )
    known = known.with_columns(is_placeholder=classify(known["description"]).is_placeholder)
    decisions = [evidence.judge(_Copy(*row)) for row in known.select(_Copy._fields).iter_rows()]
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
    missing_input: bool = False


def _goes(reason: str) -> _Decision:
    return _Decision(True, reason)


def _stays(reason: str, *, missing_input: bool = False) -> _Decision:
    return _Decision(False, reason, missing_input)


@dataclass(frozen=True, eq=False)
class _Evidence:
    """What one result can tell about earlier copies."""

    simulation: Simulation

    def judge(self, copy: _Copy) -> _Decision:
        """Ask in turn about the column, about the origin's text, and about the path between."""
        return self._by_column(copy) or self._by_origin(copy) or self._by_path(copy)

    def _by_column(self, copy: _Copy) -> _Decision | None:
        """What holds however much of the input is missing."""
        inheritance, home = self.simulation.inheritance, copy.home
        if home == NONE or not inheritance.covered[home]:
            return _stays("this result does not cover its column")
        if inheritance.rejected[home]:
            return _goes("its column is rejected")
        if copy.origin != NONE and inheritance.rejected[copy.origin]:
            return _goes("its origin is rejected")
        if copy.is_placeholder:
            return _goes("it is a placeholder")
        if self.simulation.network.is_described[home]:
            return _goes(_words(Reason.DESCRIBED))
        if copy.came_down and self._is_computed[home] and not inheritance.named_in_accept[home]:
            return _goes(_words(Reason.TRANSFORMED))
        return None

    def _by_origin(self, copy: _Copy) -> _Decision | None:
        """Nothing is decided here if the origin still has the text."""
        network, table = self.simulation.network, short_name(copy.origin_dataset)
        shown = network.shown[copy.origin] if copy.origin != NONE else NONE
        text = network.nodes["description"][int(shown)] if shown != NONE else None
        if text == copy.description:
            return None
        if copy.typed:
            return _stays("its origin has the text in DataHub, where dbt does not show it")
        if copy.origin_deleted:
            return _goes("its origin has been deleted")
        if (own_node := self._own_nodes.get(copy.origin_dataset)) is None:
            # Only a dbt project claims to hold all of its tables.
            return _stays(
                f"the lineage lacks {table}", missing_input=bool(network.lineage.projects)
            )
        # The catalog holds the warehouse's comments, and one that is there comes before dbt's text.
        may_lack_comment = text is None or copy.ingested or copy.description.endswith(text)
        if may_lack_comment and not self._in_catalog[own_node]:
            return self._no_catalog(own_node)
        if copy.origin == NONE and not self._resolved[own_node]:
            return self._gap_at(own_node)
        return _goes("its origin has another text now" if text else "its origin has lost its text")

    def _by_path(self, copy: _Copy) -> _Decision:
        """The origin still has the text, so the question is why we would not publish it now."""
        simulation, home = self.simulation, copy.home
        if simulation.filled[home] and self._new_origin(home) == copy.origin:
            return _stays("it is still published")
        if unknown := self._by_what_is_unknown(home, copy.origin):
            return unknown
        if simulation.filled[home]:
            return _goes(_words(Reason.FARTHER))
        outcome = Reason(simulation.outcomes[home])
        if outcome in _BY_CHANCE or not self._in_schema[home]:
            return _stays(f"nothing speaks against its text ({_words(outcome)})")
        return _goes(_words(outcome))

    def _by_what_is_unknown(self, home: int, origin: int) -> _Decision | None:
        """A reason to keep a copy that we might still publish, if we could see more."""
        inheritance = self.simulation.inheritance
        may_be_by_name = self._rests_on_accept[home] or not inheritance.covered[origin]
        if may_be_by_name and not inheritance.is_whole:
            return _stays("it takes the whole project to judge it")
        if not self._in_schema[home] and not self._in_catalog[home]:
            return self._no_catalog(home)
        # A missing model anywhere can change which text is proposed. It can also make an origin on
        # the column's other side seem nearer than it is.
        climbed = self._descends(origin, home)
        has_changed_sides = (
            self.simulation.filled[home] and self._descends(self._new_origin(home), home) != climbed
        )
        if (self._rests_on_accept[home] or has_changed_sides) and self._any_missing_input:
            return self._any_missing_input
        if climbed or self._descends(home, origin):
            return None
        return self._doubt_upstream_of(home) or self._doubt_upstream_of(origin)

    def _new_origin(self, home: int) -> int:
        return int(self.simulation.network.home[self.simulation.inheritance.routes.origin[home]])

    def _descends(self, lower: int, upper: int) -> bool:
        """Whether fully known edges lead down from one column to another: no input is missing."""
        passed = set()
        while lower not in (upper, NONE) and lower not in passed:
            passed.add(lower)
            lower = self._known_parent[lower]
        return lower == upper

    def _doubt_upstream_of(self, home: int) -> _Decision | None:
        """A reason to keep a copy, from the nearest unknown at or upstream of one of its ends."""
        network, rules = self.simulation.network, self.simulation.inheritance.rules
        queue, passed = [home], {home}
        for column in queue:
            if self._is_unresolved[column]:
                return self._gap_at(column)
            # An upstream may have a comment, or a type, that only the catalog would show.
            if not self._in_catalog[column]:
                return self._no_catalog(column)
            for edge in self._edges_into.get(column, ()):
                if rules["value_doubt"][edge] == Reason.UNKNOWN:
                    return _stays(f"the kind of edge into {network.names.label(column)} is unknown")
                if (parent := int(rules["parent"][edge])) not in passed:
                    passed.add(parent)
                    queue.append(parent)
        if self._table_id[home] not in self._linked_tables:
            return _stays(f"no lineage is known for {self._table_label(home)}")
        return None

    def _no_catalog(self, node: int) -> _Decision:
        reason = f"the catalog is missing, or lacks {self._table_label(node)}"
        return _stays(f"{reason}; `dbt docs generate` writes it", missing_input=True)

    def _gap_at(self, node: int) -> _Decision:
        table = self._table_label(node)
        if gap := self._gaps.get(self._table_id[node]):
            reason, missing_input = gap
            because = f" ({reason.rstrip('.')})" if reason else ""
            return _stays(f"{table} has a gap in its lineage{because}", missing_input=missing_input)
        return _stays(f"{table} is only partly known")

    def _table_label(self, node: int) -> str:
        return self.simulation.network.names.table_labels[int(self._table_id[node])]

    @cached_property
    def _rests_on_accept(self) -> Array:
        """The accepted columns and their copies, but for those that have a safe text anyway."""
        network, inheritance = self.simulation.network, self.simulation.inheritance
        copies = network.downstream_of(inheritance.named_in_accept, over=network.is_crossable)
        return np.asarray(copies & ~inheritance.safe.has_text)

    @cached_property
    def _any_missing_input(self) -> _Decision | None:
        for table_id, (_, missing_input) in sorted(self._gaps.items()):
            if missing_input:
                return self._gap_at(int(np.argmax(self._table_id == table_id)))
        return None if self._in_catalog.all() else self._no_catalog(int(self._in_catalog.argmin()))

    @cached_property
    def _known_parent(self) -> Array:
        """For each home, its only upstream, if the inputs show everything about that edge."""
        edges = self.simulation.inheritance.rules.edges.filter("is_link")
        is_known = ~pl.col("value_doubt").is_in([Reason.UNKNOWN.value, Reason.PARTIAL.value])
        # Whether a cast keeps the meaning depends on the type that the catalog gives its input.
        is_known &= ~pl.col("converted") | pl.lit(pl.Series(self._in_catalog)).gather("parent")
        edges = edges.filter(pl.col("child").is_unique() & is_known)
        parent = np.full(len(self.simulation.network), NONE)
        parent[edges["child"].to_numpy()] = edges["parent"].to_numpy()
        return parent

    @cached_property
    def _edges_into(self) -> dict[int, list[int]]:
        links = self.simulation.inheritance.rules.edges.with_row_index("edge").filter("is_link")
        return dict(links.group_by("child").agg("edge").iter_rows())

    @cached_property
    def _is_computed(self) -> Array:
        rules = self.simulation.inheritance.rules
        computed = rules["target"][rules["value_doubt"] == Reason.TRANSFORMED]
        return self.simulation.network.mask(computed)

    @cached_property
    def _is_unresolved(self) -> Array:
        return self.simulation.network.mask(np.flatnonzero(~self._resolved))

    @cached_property
    def _resolved(self) -> Array:
        return self.simulation.network["resolved"]

    @cached_property
    def _in_schema(self) -> Array:
        return self.simulation.network["in_schema"]

    @cached_property
    def _table_id(self) -> Array:
        return self.simulation.network["table_id"]

    @cached_property
    def _in_catalog(self) -> Array:
        network = self.simulation.network
        return network.lineage.datasets["in_catalog"].gather(network["dataset_id"]).to_numpy()

    @cached_property
    def _own_nodes(self) -> dict[str, int]:
        nodes = self.simulation.network.nodes.filter(pl.col("column").is_null())
        return dict(nodes.select("dataset", "node").iter_rows())

    @cached_property
    def _linked_tables(self) -> set[int]:
        rules = self.simulation.inheritance.rules
        ends = np.r_[rules["parent"][rules["is_link"]], rules["child"][rules["is_link"]]]
        return set(self._table_id[ends].tolist())

    @cached_property
    def _gaps(self) -> dict[int, tuple[str | None, bool]]:
        """For each table that has gaps, the reason for one: a missing input, if there is such."""
        gaps = self.simulation.network.lineage.gaps.sort("missing_input", maintain_order=True)
        return {
            self._table_id[self._own_nodes[dataset]]: (reason, missing_input)
            for dataset, reason, missing_input in gaps["dataset", "reason", "missing_input"].rows()
        }


def _words(reason: Reason) -> str:
    return str(REASONS["reason"][reason.value])
