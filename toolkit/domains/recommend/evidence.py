"""The evidence that a grouping divides a project by subject, and its score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import numpy.typing as npt
import polars as pl

from toolkit.domains.answers import Answers
from toolkit.domains.names import MARTS, spells
from toolkit.graphs import reachable

Mask = npt.NDArray[np.bool_]

# With no other evidence, this takes 60% coverage or 45 models; with all of it, 15% or 6.
MIN_SCORE = 0.15
# Balance is full once this share of the grouped models lies outside the largest group.
BALANCED_SHARE = 0.25
# A grouping of this many models is as convincing as one that covers half of a small project.
CONVINCING_SIZE = 30


@dataclass(frozen=True)
class Evidence:
    """Shares from 0 to 1, of which only the last depends on what a name means.

    Attributes:
        coverage: Of the finished models, those that are in a group.
        size: Rises towards 1 with the number of those, and so stands in for a low coverage.
        balance: Falls towards 0 as one group swallows the others.
        inside: Of the lineage edges between grouped models, those that stay in a group.
        recurrence: Of the grouped models, those whose group is found in several layers.
        agreement: Of the grouped models, those that carry the group's name somewhere else too.
        placement: Of the grouped models, those whose group is a subfolder of a marts folder.
    """

    coverage: float
    size: float
    balance: float
    inside: float
    recurrence: float
    agreement: float
    placement: float

    @property
    def score(self) -> float:
        """Coverage and balance are needed. The rest only add, as a tidy project may lack them."""
        support = min(1, (1 + self.inside + self.recurrence + self.agreement + self.placement) / 4)
        return max(self.coverage, self.size) * self.balance * support


NO_EVIDENCE = Evidence(0, 0, 0, 0, 0, 0, 0)


class Models:
    """The models that a grouping is judged on, as masks over `answers.nodes`.

    Attributes:
        packages: An installed package that holds most of the models, and so counts as the project.
        judged: The models of the project and of that package.
        finished: Those of them that are not feeders; all of them, if every one is.
        ends: The finished models that nothing reads.
    """

    def __init__(self, answers: Answers):
        self.answers, nodes = answers, answers.nodes
        self.parent, self.child = (answers.edges[end].to_numpy() for end in ("parent", "child"))
        models = nodes.filter("model", ~pl.col("utility"))
        installed = models.filter(~pl.col("own"))["package"].value_counts()
        self.packages = tuple(installed.filter(pl.col("count") > models.height / 2)["package"])
        in_project = nodes["own"] | nodes["package"].is_in(self.packages).fill_null(False)
        self.judged: Mask = (nodes["model"] & in_project).to_numpy()
        self.finished = self.finished_among(self.judged)
        self.ends: Mask = self.finished & (np.bincount(self.parent, minlength=nodes.height) == 0)

    def finished_among(self, models: Mask) -> Mask:
        finished: Mask = models & ~self.answers.nodes["feeder"].to_numpy()
        return finished if finished.any() else models

    def upstream_of(self, models: Mask) -> Mask:
        return reachable(self.child, self.parent, models)

    def downstream_of(self, models: Mask) -> Mask:
        return reachable(self.parent, self.child, models)

    def weigh(self, keys: pl.Series, read_from: str, counted: Mask | None = None) -> Evidence:
        """The evidence for a grouping.

        Args:
            keys: Each node's group, or null.
            read_from: The signal that gave the keys, which cannot also agree with them.
            counted: The models to cover, if not the finished ones.
        """
        counted = self.finished if counted is None else counted
        grouped = counted & keys.is_not_null().to_numpy()
        if not grouped.any():
            return NO_EVIDENCE
        groups = group_numbers(keys) * self.answers.nodes["model"].to_numpy()
        outside_largest = 1 - np.bincount(groups[grouped]).max() / grouped.sum()
        upstream, downstream = groups[self.parent], groups[self.child]
        stays_inside = (upstream == downstream)[(upstream > 0) & (downstream > 0)]
        return Evidence(
            coverage=share_of(grouped[counted]),
            size=float(grouped.sum() / (grouped.sum() + CONVINCING_SIZE)),
            balance=min(1.0, float(outside_largest) / BALANCED_SHARE),
            inside=share_of(stays_inside),
            recurrence=share_of(self._recurs(groups)[grouped]),
            agreement=self._agreement(keys, read_from, grouped),
            placement=share_of(keys.eq_missing(self._folders_in_marts).to_numpy()[grouped]),
        )

    def _recurs(self, groups: npt.NDArray[np.int64]) -> Mask:
        """For each node, whether its group has models in more than one layer."""
        pairs = pl.DataFrame({"group": groups, "layer": self._layer_numbers}).unique()
        return np.bincount(pairs["group"].to_numpy())[groups] > 1

    def _agreement(self, keys: pl.Series, read_from: str, grouped: Mask) -> float:
        # Most models agree on an early signal, and need not be searched for in the others.
        silent = self._signals.with_columns(word="_" + keys.str.strip_suffix("s")).filter(grouped)
        for signal in self._signals.drop(read_from, strict=False).columns:
            mentions = pl.col(signal).str.contains(pl.col("word"), literal=True)
            silent = silent.filter(~mentions.fill_null(False))
        return 1 - silent.height / int(grouped.sum())

    @cached_property
    def _folders_in_marts(self) -> pl.Series:
        """For each node, the name of its folder that lies directly in a marts folder, or null."""
        folders = self.answers.folders
        marts = folders.filter("layer").unique("key").filter(spells(pl.col("key"), MARTS))["key"]
        follows_marts = pl.col("key").shift().is_in(marts.implode()) & (pl.col("depth") > 0)
        rows = folders.filter(follows_marts, ~pl.col("layer")).unique("node", keep="first")
        return self.answers.per_node(rows, "key")

    @cached_property
    def _layer_numbers(self) -> npt.NDArray[np.int64]:
        """A number for each layer: each top folder that is one, and its feeders apart."""
        top_layers = self.answers.per_node(self.answers.folders.filter("layer", depth=0), "key")
        is_feeder: Mask = self.answers.nodes["feeder"].to_numpy()
        return 2 * group_numbers(top_layers) + is_feeder

    @cached_property
    def _signals(self) -> pl.DataFrame:
        """The texts in which a group's name may turn up, with `_` before each word."""
        texts = self.answers.nodes.select(
            folder=pl.col("fqn").list.slice(1, pl.col("fqn").list.len() - 2).list.join("_"),
            prefix="name",
            tag=pl.col("tags").list.join("_"),
            label="labels",
            schema="schema",
            group="group",
        )
        separators = dict.fromkeys('-. :="', "_")
        return texts.select(
            ("_" + pl.all().str.to_lowercase().str.replace_many(separators)).name.keep()
        )


def group_numbers(keys: pl.Series) -> npt.NDArray[np.int64]:
    """The keys numbered from 1 in alphabetical order, and 0 for null."""
    names = keys.drop_nulls().unique().sort()
    return (keys.cast(pl.Enum(names)).to_physical().cast(pl.Int64) + 1).fill_null(0).to_numpy()


def share_of(mask: Mask) -> float:
    """The share of a mask that is true; 0 if it is empty."""
    return float(mask.mean()) if mask.size else 0.0
