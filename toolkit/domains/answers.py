"""Runs the strategies, and marks each answer that cannot be a domain."""

from collections.abc import Mapping
from functools import partial

import msgspec
import polars as pl

from toolkit.dbt import Project
from toolkit.domains import layout, names, strategies
from toolkit.domains.names import AMBIGUOUS, LAYERS, VAGUE, fold, is_layer, is_utility, spells
from toolkit.domains.strategies import LOCATION_KEYS, Strategy
from toolkit.errors import ToolkitError, suggest

# Someone wrote "domain" beside these answers; the other strategies only guess.
DECLARED = ("meta", "tag", "external_location")
BY_FOLDER = ("fqn", "folder")
_RESERVED = (*DECLARED, "group", *BY_FOLDER, "package", "lineage", "override", "unique_id")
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
    not_layers: tuple[str, ...] = ()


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
        if not isinstance(custom, Mapping) or any(name in _RESERVED for name in custom):
            raise ToolkitError(
                'strategies must map new names to functions, as in {"schema": by_schema}. '
                f"These names are taken: {', '.join(_RESERVED)}."
            )
        self.project, self.settings, self.custom = project, settings, custom
        layers, spared = settings.layers, settings.not_layers
        self.edges = layout.edges(project.nodes)
        rooted = pl.col("package").eq_missing(pl.col("project"))
        packages = project.nodes["package"].unique().to_frame()
        tooling = packages.filter(is_utility(pl.col("package")))["package"].implode()
        self.nodes = (
            project.nodes.hstack(layout.roles(project.nodes, layers, spared))
            .with_row_index("node")
            .with_columns(model=pl.col("resource_type") == "model", rooted=rooted)
            .with_columns(utility=~rooted & pl.col("package").is_in(tooling, nulls_equal=True))
            # A root project with no models of its own is a shell around its packages.
            .with_columns(own=rooted | ~((rooted & pl.col("model")).any() | pl.col("utility")))
        )
        functions: dict[str, Strategy] = {
            "meta": partial(strategies.meta, key=settings.meta_key),
            "tag": partial(strategies.tag, known=settings.known_domains),
            "external_location": partial(strategies.external_location, keys=settings.location_keys),
            "group": strategies.group,
            "fqn": strategies.fqn,
            "folder": partial(strategies.folder, layers=layers, not_layers=spared),
            "package": strategies.package,
            **custom,
        }
        self.names = (*functions, "lineage")
        self.claims = self._screen(pl.concat(map(self._ask, functions, functions.values())))
        self.blank = project.nodes["name"].clear(project.nodes.height)

    def spread(self, rows: pl.DataFrame, column: str) -> pl.Series:
        """A value or null for every node, from rows that name each node at most once."""
        return self.blank.clone().scatter(rows["node"], rows[column])

    def require(self, strategy: str) -> str:
        """The name, if it is a strategy's."""
        if strategy not in self.names:
            raise ToolkitError(
                f"There is no strategy {strategy!r}. {suggest(str(strategy), self.names)} "
                "Pass one of your own in strategies=."
            )
        return strategy

    def lineage_claims(self, keys: pl.Series, claims: pl.DataFrame) -> pl.DataFrame:
        """The claims of `lineage`, given the others' `claims` and the key that each node won."""
        # A node that is claimed but not won has several domains, so lineage must not look past it.
        keys = keys.fill_null(self.blank.clone().scatter(claims["node"], ""))
        fed = strategies.lineage(self.edges, keys, self.nodes["feeder"])
        rows = self.nodes.select("node", key=fed).filter(~self.nodes["utility"])
        rows = rows.join(claims["key", "answer"].unique("key", keep="first"), "key")
        return rows.with_columns(strategy=pl.lit("lineage"), sole=True)

    def conflicts(self, claims: pl.DataFrame) -> pl.DataFrame:
        """The claims on each node that has several domains, with what each was read from."""
        contested = claims.filter(pl.col("key").n_unique().over("node") > 1)
        rows = contested.join(self.nodes, "node", maintain_order="left")
        sources = (pl.when(strategy=name).then(source) for name, source in _EVIDENCE.items())
        evidence = pl.coalesce(*sources, "path")
        shown = rows.select("unique_id", "name", "strategy", domain="answer", evidence=evidence)
        return shown.sort("unique_id", maintain_order=True)

    def _ask(self, name: str, strategy: Strategy) -> pl.DataFrame:
        nodes = self.project.nodes
        try:
            given = strategy(nodes)
            if isinstance(given, list | tuple) and list in map(type, given):
                lists = [each if isinstance(each, list) else [each] for each in given]
                given = pl.Series(lists, dtype=pl.List(str), strict=False)
            answer = given if isinstance(given, pl.Expr) else pl.lit(pl.Series(given))
            rows = nodes.with_columns(answer=answer).select("answer").with_row_index("node")
            if rows["answer"].dtype == pl.List:
                rows = rows.explode("answer", empty_as_null=False)
            answer = pl.col("answer").cast(pl.String).str.strip_chars()
            return rows.drop_nulls().with_columns(answer, strategy=pl.lit(name))
        except Exception as error:
            raise ToolkitError(
                f"The strategy {name!r} failed: {error}. It must take project.nodes and return a "
                "domain, a list of domains or None for each row."
            ) from error

    def _screen(self, rows: pl.DataFrame) -> pl.DataFrame:
        strategy, answer, key = pl.col("strategy"), pl.col("answer"), pl.col("key")
        facts = self.nodes["name", "model", "feeder", "vouches", "own", "rooted", "utility"]
        rows = rows.rechunk().hstack(facts[rows["node"]])
        # Each distinct answer is judged once, by what is true of any table that has it.
        words = rows.group_by(strategy, answer).agg(
            pl.col("own", "rooted").any(),
            vouchers=(pl.col("own") & pl.col("vouches")).sum(),
            finished=(~pl.col("feeder")).any(),
            shared=(pl.col("model") & (pl.col("name") != answer)).any(),
        )
        words = words.with_columns(key=fold(answer)).filter(key != "")
        vouchers, shared = pl.col("vouchers"), pl.col("shared")
        words = words.with_columns(pl.col(pl.Boolean).any().over(strategy, key))
        layers, by_folder = self.settings.layers, strategy.is_in(BY_FOLDER)
        by_package = strategy == "package"
        plain_layer = is_layer(answer, set(layers) - set(VAGUE))
        # A group called `core` is a subject, unless the groups beside it are plainly layers.
        meant = (strategy == "group") & ~plain_layer.any().over(strategy)
        # Where someone wrote "domain", only an unmistakable layer is refused.
        stated = pl.when(strategy.is_in(DECLARED)).then(is_layer(answer, set(layers) - AMBIGUOUS))
        layer = stated.otherwise(plain_layer | (spells(answer, layers) & ~meant))
        # `orders/orders.sql` says nothing where it is the custom to give each model a folder.
        customary = (vouchers.filter(~shared).sum() > vouchers.filter(shared).sum()).over(strategy)
        flaws = {
            "a layer": layer & ~key.is_in(names.folded(self.settings.not_layers)),
            "an installed package's folder": by_folder & ~pl.col("own"),
            "a source system or subfolder": by_folder & (vouchers.sum().over(strategy, key) == 0),
            "a file name": by_folder & ~shared & customary,
            "the project itself": by_package & pl.col("rooted") & (len(self.project.parts) == 1),
            "a package linked to nothing": by_package & answer.is_in(self._islands()),
            "a source system": by_package & ~pl.col("finished"),
        }
        flaw = pl.coalesce(pl.when(test).then(pl.lit(text)) for text, test in flaws.items())
        judged = words.select(strategy, answer, key, flaw=flaw)
        flaw = pl.when("utility").then(pl.lit("a utility package")).otherwise("flaw")
        claims = rows["node", "strategy", "answer", "utility"]
        claims = claims.join(judged, ["strategy", "answer"], maintain_order="left")
        # One strategy's answers for a node are neighbours, which is cheaper than grouping them.
        follows = (pl.col("node").diff().eq_missing(0)) & (strategy == strategy.shift())
        sole = ~follows & ~follows.shift(-1, fill_value=False)
        claims = claims.filter(~(follows & (key == key.shift())))
        return claims.select("node", answer, key, strategy, sole=sole, flaw=flaw).rechunk()

    def _islands(self) -> list[str]:
        """Installed packages that no lineage links to another package: tooling, by any name."""
        packages = self.nodes["package"]
        if not self.nodes["rooted"].gather(self.edges["child"]).any():
            return []
        links = layout.crossing(layout.flows(self.edges, packages))
        reached = {*links["upstream"], *links["downstream"], *packages.filter(self.nodes["rooted"])}
        return list(set(packages.unique().drop_nulls()) - reached)
