"""How the domains differ from an earlier manifest's, or from those in DataHub."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import polars as pl

from toolkit.display import Result, count
from toolkit.display.table import Preview
from toolkit.domains.names import fold, listed
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHANGES = ("lost", "moved", "renamed", "appeared", "removed")


@runtime_checkable
class Catalogue(Protocol):
    """What drift needs of a hub."""

    def domains(self) -> pl.DataFrame:
        """The `urn`, `label` and `parent_label` of every dataset."""


@dataclass(frozen=True, repr=False, eq=False)
class Drift(Result):
    """`frame` has a row for each change: `unique_id`, `name`, `change`, `before`, `after`, `urn`.

    `compared` counts the tables found on both sides.
    """

    frame: pl.DataFrame
    since: str
    compared: int

    def summary(self) -> str:
        if not self.compared:
            return f"Nothing was compared: no table of this project is in {self.since}."
        if self.frame.is_empty():
            return f"No drift from {self.since}, over {count(self.compared, 'table')}."
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in Counter(self.frame["change"]).items())
        finding = f"{count(self.frame.height, 'table')} drifted from {self.since}: {kinds}."
        renamed = self.frame.filter(change="renamed").select("before", "after").unique()
        pairs = listed(sorted(map(" to ".join, renamed.rows())))
        return f"{finding}\nRenamed: {pairs}." if pairs else finding

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The commonest changes."""
        from toolkit.domains.plot import plot_moves

        return plot_moves(
            self.frame, self.summary().split("\n")[0].rstrip("."), "before → after", ax
        )

    def _preview(self) -> Preview:
        return Preview(self.frame.drop("unique_id", "urn"), rest=".frame holds them all")


def between_manifests(earlier: pl.DataFrame, current: pl.DataFrame) -> Drift:
    """Compare two `DomainChoice.tables`."""
    # A pull request builds into another schema, so the id comes first; a table whose id changed is
    # still the same dataset if its URN did not.
    ids = set(current["unique_id"])
    new = current.join(earlier, "unique_id", how="anti").unique("urn", keep="none")
    successor = pl.col("urn").replace_strict(new["urn"], new["unique_id"], default="unique_id")
    same = pl.when(pl.col("unique_id").is_in(ids)).then("unique_id").otherwise(successor)
    before = earlier.select("name", "urn", unique_id=same, before="domain", was=True)
    after = current.select("unique_id", "name", "urn", after="domain", remains=True)
    pairs = after.join(before, "unique_id", how="full", coalesce=True).with_columns(
        name=pl.coalesce("name", "name_right"), urn=pl.coalesce("urn", "urn_right")
    )
    return _classify(pairs, "the earlier manifest")


def since_published(hub: Catalogue, current: pl.DataFrame, definitions: pl.DataFrame) -> Drift:
    """Compare `DomainChoice.tables` with the server, by the labels that it shows."""
    path = pl.concat_str("parent_label", "label", separator=" > ", ignore_nulls=True)
    parents = definitions.select(parent="domain", parent_label="label")
    labels = definitions.join(parents, "parent", how="left").select("domain", after=path)
    live = hub.domains().select(
        "urn", before=pl.when(pl.col("label").is_not_null()).then(path), was=True
    )
    ours = current.filter("ingested").select("unique_id", "name", "urn", "domain", remains=True)
    drift = _classify(ours.join(labels, "domain", "left").join(live, "urn", "left"), "DataHub")
    if ours.height and not drift.compared:
        raise ToolkitError(
            f"None of the project's datasets is in DataHub, such as {ours['urn'][0]}. Ingest the "
            "project first, or load it with the recipe= that does."
        )
    return drift


def _classify(pairs: pl.DataFrame, since: str) -> Drift:
    pairs = pairs.with_columns(old=fold(pl.col("before")), new=fold(pl.col("after")))
    old, new = pl.col("old"), pl.col("new")
    compared = (pairs["was"] & pairs["remains"]).sum()
    # A domain was renamed if it is gone, and its tables have one new domain to themselves.
    renamed = (
        ~old.is_in(new.drop_nulls().implode())
        & ~new.is_in(old.drop_nulls().implode())
        & (new.drop_nulls().n_unique().over(old) == 1)
        & (old.drop_nulls().n_unique().over(new) == 1)
    )
    change = (
        pl.when(pl.col("remains").is_null()).then(pl.lit("removed"))
        .when(old.is_null()).then(pl.lit("appeared"))
        .when(new.is_null()).then(pl.lit("lost"))
        .when(renamed).then(pl.lit("renamed"))
        .otherwise(pl.lit("moved"))
    )  # fmt: skip
    changed = pairs.with_columns(change=change).filter(old.ne_missing(new), compared > 0)
    frame = changed.sort(pl.col("change").cast(pl.Enum(CHANGES)), "unique_id")
    return Drift(
        frame["unique_id", "name", "change", "before", "after", "urn"], since, int(compared)
    )
