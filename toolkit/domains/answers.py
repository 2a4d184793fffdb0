"""Runs the strategies, and marks each answer that cannot be a domain."""

from collections.abc import Mapping
from functools import partial

import msgspec
import polars as pl

from toolkit.dbt import Project
from toolkit.domains import layout, strategies
from toolkit.domains.names import LAYERS, VAGUE, fold, is_layer, is_utility
from toolkit.domains.strategies import LOCATION_KEYS, Strategy
from toolkit.errors import ToolkitError

# Someone wrote "domain" beside these answers; the other strategies only guess.
DECLARED = ("meta", "tag", "external_location")
BY_FOLDER = ("fqn", "folder")
BUILT_IN = (*DECLARED, "group", *BY_FOLDER, "package", "lineage")
_EVIDENCE = {
    "meta": pl.col("meta"),
    "tag": pl.col("tags").list.join(", "),
    "external_location": pl.col("location"),
    "group": "group: " + pl.col("group"),
    "package": "package: " + pl.col("package"),
}


class Settings(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The options of the built-in strategies."""

    meta_key: str = "domain"
    location_keys: tuple[str, ...] = LOCATION_KEYS
    known_domains: tuple[str, ...] = ()
    layers: tuple[str, ...] = LAYERS


class Answers:
    """What every strategy but `lineage` says of a project.

    `claims` has a row for each answer: `node` (a row of `nodes`), `strategy`, `answer`, its folded
    `key`, whether it is the strategy's `sole` answer there, and its `flaw`, if it has one.
    """

    def __init__(self, project: Project, settings: Settings, custom: Mapping[str, Strategy]):
        if not isinstance(project, Project):
            raise ToolkitError(
                f"Expected a dbt project, not a {type(project).__name__}. "
                "Pass the result of load_dbt(path)."
            )
        self.project, self.settings, self.custom = project, settings, custom
        self.edges = layout.edges(project.nodes)
        rooted = pl.col("package").eq_missing(pl.col("project"))
        self.nodes = (
            project.nodes.hstack(layout.roles(project.nodes, settings.layers))
            .with_row_index("node")
            .with_columns(model=pl.col("resource_type") == "model", rooted=rooted)
            .with_columns(utility=~rooted & is_utility(pl.col("package")))
            # A root project with no models of its own is a shell around its packages.
            .with_columns(own=rooted | ~((rooted & pl.col("model")).any() | pl.col("utility")))
        )
        functions: dict[str, Strategy] = {
            "meta": partial(strategies.meta, key=settings.meta_key),
            "tag": partial(strategies.tag, known=settings.known_domains),
            "external_location": partial(strategies.external_location, keys=settings.location_keys),
            "group": strategies.group,
            "fqn": strategies.fqn,
            "folder": partial(strategies.folder, layers=settings.layers),
            "package": strategies.package,
            **custom,
        }
        self.names = (*functions, "lineage")
        self.claims = pl.concat(
            self._screen(name, self._ask(name, f)) for name, f in functions.items()
        )

    def spread(self, rows: pl.DataFrame, column: str) -> pl.Series:
        """A value for every node, from the first of the rows that name it."""
        first = rows.unique("node", keep="first")
        return pl.Series(dtype=str).clear(self.nodes.height).scatter(first["node"], first[column])

    def lineage_claims(self, keys: pl.Series, spellings: pl.DataFrame) -> pl.DataFrame:
        """The claims of `lineage`, given each node's domain key and an `answer` for each key."""
        fed = strategies.lineage(self.edges, keys, self.nodes["feeder"])
        rows = self.nodes.select("node", key=fed).filter(~self.nodes["utility"])
        return rows.join(
            spellings.select("key", "answer").unique("key", keep="first"), "key"
        ).select(
            "node", "answer", "key", strategy=pl.lit("lineage"), sole=True, flaw=pl.lit(None, str)
        )

    def conflicts(self, claims: pl.DataFrame) -> pl.DataFrame:
        """The claims on each node that has several domains, with what each was read from."""
        contested = claims.filter(
            pl.col("key").min().over("node") != pl.col("key").max().over("node")
        )
        evidence = (pl.when(strategy=name).then(source) for name, source in _EVIDENCE.items())
        return (
            contested.join(self.nodes, "node", maintain_order="left")
            .select(
                "unique_id",
                "name",
                "strategy",
                domain="answer",
                evidence=pl.coalesce(*evidence, "path"),
            )
            .sort("unique_id", maintain_order=True)
        )

    def _ask(self, name: str, strategy: Strategy) -> pl.DataFrame:
        nodes = self.project.nodes
        try:
            given = strategy(nodes)
            values = nodes.with_columns(
                answer=given if isinstance(given, pl.Expr) else pl.Series(given)
            )
            rows = values.select("answer").with_row_index("node")
            if rows["answer"].dtype == pl.List:
                rows = rows.explode("answer", empty_as_null=False)
            return rows.drop_nulls().with_columns(pl.col("answer").cast(str).str.strip_chars())
        except Exception as error:
            raise ToolkitError(
                f"The strategy {name!r} failed: {error}. It must take project.nodes and return a "
                "domain, a list of domains or None for each row."
            ) from error

    def _screen(self, name: str, rows: pl.DataFrame) -> pl.DataFrame:
        layers = self.settings.layers
        if name in (*DECLARED, "group"):
            layers = tuple(layer for layer in layers if layer not in VAGUE)
        answer, key = pl.col("answer"), pl.col("key")
        words = rows.select(answer.unique()).with_columns(
            key=fold(answer), layer=is_layer(answer, layers)
        )
        rows = rows.join(words.filter(key != ""), "answer", maintain_order="left")
        rows = rows.unique(["node", "key"], keep="first", maintain_order=True)
        rows = rows.hstack(
            self.nodes.select(pl.exclude("node"))[
                "name", "model", "feeder", "vouches", "own", "rooted", "utility"
            ][rows["node"]]
        )

        def unless_some(vouching: pl.Expr) -> pl.Expr:
            return ~key.is_in(key.filter(vouching).implode())

        flaws = {"a utility package": pl.col("utility"), "a layer": pl.col("layer")}
        if name in BY_FOLDER:
            flaws["inside an installed package"] = unless_some(pl.col("own"))
            flaws["a source system"] = unless_some(pl.col("own") & pl.col("vouches"))
            flaws["a file name"] = unless_some(pl.col("model") & (pl.col("name") != answer))
        if name == "package":
            flaws["the project itself"] = pl.col("rooted") & (len(self.project.parts) == 1)
            flaws["a source system"] = unless_some(~pl.col("feeder"))
            flaws["a package that no data reaches"] = answer.is_in(self._islands())
        return rows.select(
            "node",
            "answer",
            "key",
            strategy=pl.lit(name),
            sole=pl.col("node").is_unique(),
            flaw=pl.coalesce(pl.when(test).then(pl.lit(flaw)) for flaw, test in flaws.items()),
        )

    def _islands(self) -> list[str]:
        """Installed packages with no source, seed or link to the rest: tooling, by any name."""
        packages = self.nodes["package"]
        if not self.nodes["rooted"].gather(self.edges["child"]).any():
            return []
        links = layout.flows(self.edges, packages).filter(
            pl.col("upstream") != pl.col("downstream")
        )
        loaded = packages.filter(self.nodes["rooted"] | ~self.nodes["model"]).unique()
        return list(
            set(packages.unique().drop_nulls())
            - {*links["upstream"], *links["downstream"], *loaded}
        )
