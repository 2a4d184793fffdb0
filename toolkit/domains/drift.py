"""How the domains differ from an earlier manifest's, or from those in DataHub."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import polars as pl

from toolkit.display import Preview, Result, count
from toolkit.domains.names import fold, listed
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CHANGES = ("lost", "moved", "renamed", "appeared", "removed")
_KEPT = ("unique_id", "name", "urn", "path", "needs_domain")


@runtime_checkable
class Catalogue(Protocol):
    """What drift needs of a hub."""

    def domains(self) -> pl.DataFrame:
        """Each dataset's `urn`, `domain_urn`, `label`, `parent_label`, and whether it is `ours`."""


@dataclass(frozen=True, repr=False, eq=False)
class Drift(Result):
    """`frame` has a row for each table whose domain or name differs, worst `change` first.

    `before` and `after` are domains; `former_name` is set where the table itself was renamed.
    `compared` counts the tables found on both sides. `unassigned` has the `unique_id`, `name` and
    `path` of each new model that has no domain, unless an override says that it needs none.
    """

    frame: pl.DataFrame
    since: str
    compared: int
    unassigned: pl.DataFrame

    def summary(self) -> str:
        if self.unassigned.is_empty():
            return self._changes()
        new = count(self.unassigned.height, "new model has", "new models have")
        return f"{self._changes()}\n{new} no domain: {listed(self.unassigned['name'])}."

    def _changes(self) -> str:
        if not self.compared:
            return f"Nothing was compared: no table of this project is in {self.since}."
        if self.frame.is_empty():
            return f"No drift from {self.since}, over {count(self.compared, 'table')}."
        kinds = ", ".join(f"{n:,} {kind}" for kind, n in Counter(self.frame["change"]).items())
        finding = f"{count(self.frame.height, 'table')} drifted from {self.since}: {kinds}."
        renamed = self.frame.filter(change="renamed")
        pairs = {*renamed["before", "after"].rows(), *renamed["former_name", "name"].rows()}
        changes = listed(sorted(f"{old} to {new}" for old, new in pairs if old and old != new))
        return f"{finding}\nRenamed: {changes}." if changes else finding

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The commonest changes."""
        from toolkit.domains.plot import plot_moves

        return plot_moves(self.frame, self.finding().rstrip("."), ax)

    def _preview(self) -> Preview:
        return Preview(self.frame.drop("unique_id", "urn"), rest=".frame holds them all")


def between_manifests(earlier: pl.DataFrame, current: pl.DataFrame) -> Drift:
    """Compare two `DomainChoice.tables`, of which `current` also has `needs_domain`."""
    # A pull request builds into another schema, so the id comes first. A table with a new id is
    # an old one if it is the same dataset or, failing that, has the same content.
    for trait in ("urn", "checksum"):
        gone = earlier.join(current, "unique_id", "anti").unique(trait, keep="none")
        new = current.join(earlier, "unique_id", "anti").unique(trait, keep="none")
        ids = gone.join(new, trait)
        earlier = earlier.with_columns(
            pl.col("unique_id").replace(ids["unique_id"], ids["unique_id_right"])
        )
    before = earlier.select("unique_id", "urn", former_name="name", before="domain", was=True)
    after = current.select(*_KEPT, after="domain", remains=True)
    pairs = after.join(before, "unique_id", how="full", coalesce=True).with_columns(
        name=pl.coalesce("name", "former_name"),
        urn=pl.coalesce("urn", "urn_right"),
        former_name=pl.when(pl.col("former_name") != pl.col("name")).then("former_name"),
    )
    return _classify(pairs, "the earlier manifest")


def since_published(hub: Catalogue, current: pl.DataFrame, definitions: pl.DataFrame) -> Drift:
    """Compare `DomainChoice.tables` with the server, by the labels that it shows."""
    path = pl.concat_str("parent_label", "label", separator=" > ", ignore_nulls=True)
    parents = definitions.select(parent="domain", parent_label="label")
    labels = definitions.join(parents, "parent", how="left").select("domain", after=path)
    shown = pl.when(pl.col("label").is_not_null()).then(path)
    live = hub.domains().select("urn", "domain_urn", "ours", before=shown, was=True)
    tables = current.filter("ingested").select(*_KEPT, "domain", remains=True)
    pairs = tables.join(labels, "domain", "left").join(live, "urn", "left")
    if pairs.height and not pairs["was"].any():
        raise ToolkitError(
            f"None of the project's datasets is in DataHub, such as {pairs['urn'][0]}. Ingest the "
            "project first, or load it with the recipe= that does."
        )
    # Nothing is lost where a person set a domain and dbt has none, and dbt may name one by its id.
    by_hand = pl.col("domain").is_null() & ~pl.col("ours")
    by_id = pl.col("domain_urn") == "urn:li:domain:" + pl.col("domain")
    after = pl.when(by_hand | by_id).then("before").otherwise("after")
    return _classify(
        pairs.with_columns(after=after, former_name=pl.lit(None, pl.String)), "DataHub"
    )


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
        .when(renamed | (old == new)).then(pl.lit("renamed"))
        .otherwise(pl.lit("moved"))
    )  # fmt: skip
    differs = old.ne_missing(new) | (pl.col("former_name").is_not_null() & new.is_not_null())
    changed = pairs.with_columns(change=change).filter(differs, compared > 0)
    frame = changed.sort(pl.col("change").cast(pl.Enum(CHANGES)), "unique_id")
    columns = ("unique_id", "name", "change", "before", "after", "former_name", "urn")
    unassigned = pairs.filter("needs_domain", pl.col("was").is_null(), new.is_null(), compared > 0)
    unassigned = unassigned["unique_id", "name", "path"].sort("unique_id")
    return Drift(frame.select(columns), since, int(compared), unassigned)
