"""Runs the strategies, and marks each answer that cannot be a domain.

For `staging/stripe/stg_charges` and `marts/Finance/revenue`, some of the claims are:

    node  strategy  answer   key      flaw
    0     fqn       staging  staging  a layer
    0     folder    stripe   stripe   a source system or subfolder
    1     fqn       marts    marts    a layer
    1     folder    Finance  finance

Nothing is chosen here: `recommend` ranks the strategies, and `rules` picks among their claims.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import partial
from typing import Any

import msgspec
import polars as pl

from toolkit.dbt import Project
from toolkit.domains import layout, strategies
from toolkit.domains.names import (
    AMBIGUOUS,
    LAYERS,
    VAGUE,
    fold,
    folded,
    is_layer,
    is_utility,
    spells,
)
from toolkit.domains.strategies import LOCATION_KEYS, Strategy
from toolkit.errors import ToolkitError, as_list
from toolkit.files import convert

# Someone wrote "domain" beside these answers; the other strategies only guess.
DECLARED = ("meta", "tag", "external_location")
BY_FOLDER = ("fqn", "folder")
_RESERVED = (*DECLARED, "group", *BY_FOLDER, "package", "lineage", "override", "unique_id")
OPTIONS = ("meta_key", "location_keys", "known_domains", "layers", "not_layers")
# Each key of BigQuery's labels is a strategy. The rarest of many keys cover too little to matter.
MAX_LABEL_KEYS = 8


class Flaw(StrEnum):
    """Why an answer is no domain. `screen=True` skips these, so they are part of the format."""

    LAYER = "a layer"
    # Of `fqn` and `folder`:
    INSTALLED = "an installed package's folder"  # none of the project's own tables is in it
    SOURCE_FOLDER = "a source system or subfolder"  # no model shows it to be a subject
    FILE_NAME = "a file name"  # `orders/orders.sql`, where most models have such a folder
    # Of `package`:
    OWN_PACKAGE = "the project itself"  # in a mesh of several, each project is a domain
    UNLINKED_PACKAGE = "a package linked to nothing"
    SOURCE_PACKAGE = "a source system"  # it has only feeders
    # Of any answer for a table in such a package:
    UTILITY = "a utility package"


class Settings(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The options of the built-in strategies. `layers` replaces `LAYERS`; the next two amend it."""

    meta_key: str = "domain"
    location_keys: tuple[str, ...] = LOCATION_KEYS
    known_domains: tuple[str, ...] = ()
    layers: tuple[str, ...] = LAYERS
    added_layers: tuple[str, ...] = ()
    removed_layers: tuple[str, ...] = ()
    not_layers: tuple[str, ...] = ()

    def layer_words(self) -> tuple[str, ...]:
        kept = (word for word in self.layers if word not in self.removed_layers)
        return (*kept, *self.added_layers)

    def shortened(self) -> "Settings":
        """The same settings, with the layers given as changes to `LAYERS` if that is shorter."""
        words = self.layer_words()
        added = tuple(word for word in words if word not in LAYERS)
        removed = tuple(word for word in LAYERS if word not in words)
        if len(added) + len(removed) > len(words):
            return self
        changes = {"layers": LAYERS, "added_layers": added, "removed_layers": removed}
        return msgspec.structs.replace(self, **changes)


def settings_from(options: Mapping[str, Any]) -> Settings:
    """The settings, from the `OPTIONS` as a user gave them."""
    if isinstance(options["layers"], str):
        raise ToolkitError(
            f"layers replaces the whole list. To add one, pass [*LAYERS, {options['layers']!r}]."
        )
    lists = {name: as_list(value) for name, value in options.items() if name != "meta_key"}
    return convert({**options, **lists}, Settings, "An argument of compare_domains").shortened()


class Answers:
    """What the strategies say of a project, `lineage` aside.

    Attributes:
        nodes: `project.nodes`, with the row number `node`, and these flags.
            `model`: it is not a source, seed or snapshot.
            `feeder` and `in_subject`: see `layout.roles`.
            `in_root_project`: it is in a loaded project, and not in an installed package.
            `utility`: it is in an installed package of tooling, such as Elementary.
            `own`: it is in the root project or, if that has no models, any package but a utility.
        folders: The `layout.folder_rows` of the nodes.
        edges: The `layout.edges` between them.
        names: The strategies that were run.
        declared: Those of them that read a declaration, and do not guess.
        claims: A row for each answer: `node`, `strategy`, `answer`, its folded `key`, whether it
            is the strategy's `sole` answer for that node, and its `flaw` if it has one.
    """

    def __init__(
        self,
        project: Project,
        settings: Settings,
        custom: Mapping[str, Strategy],
        named: Sequence[str] = (),
    ):
        """`named` are the strategies of a choice, whose labels are read even if they are rare."""
        _check_arguments(project, custom)
        self.project, self.settings, self.custom = project, settings, custom
        self.project_names = tuple(sorted({part.name for part in project.parts}))
        self.layers = settings.layer_words()
        self.folders = layout.folder_rows(project.nodes, self.layers, settings.not_layers)
        self.edges = layout.edges(project.nodes)
        self.nodes = _with_roles(project.nodes, self.folders)
        functions = self._built_in(named) | dict(custom)
        self.names = tuple(functions)
        declaring = (*DECLARED, f"label:{settings.meta_key}")
        self.declared = tuple(name for name in self.names if name in declaring)
        rows = pl.concat(_run(project.nodes, *each) for each in functions.items())
        self.claims = self._screen(rows.rechunk())

    def blank(self) -> pl.Series:
        """A null for every node."""
        return self.nodes["name"].clear(self.nodes.height)

    def per_node(self, rows: pl.DataFrame, column: str) -> pl.Series:
        """A value or null for every node, from rows that name each node at most once."""
        return self.blank().scatter(rows["node"], rows[column])

    def lineage_claims(self, keys: pl.Series, claims: pl.DataFrame) -> pl.DataFrame:
        """The claims of `lineage`, given the others' `claims` and the key that each node won."""
        # A node with claims and no winner has several domains. It gets the key "", which stops
        # lineage from looking past it and is dropped by the join below.
        keys = keys.fill_null(self.blank().scatter(claims["node"], ""))
        fed = strategies.lineage(self.edges, keys, self.nodes["feeder"])
        rows = self.nodes.select("node", key=fed).filter(~self.nodes["utility"])
        rows = rows.join(claims["key", "answer"].unique("key", keep="first"), "key")
        return rows.with_columns(strategy=pl.lit("lineage"), sole=True)

    def conflicts(self, claims: pl.DataFrame) -> pl.DataFrame:
        """The claims on each node that has several domains, with what each was read from."""
        contested = claims.filter(pl.col("key").n_unique().over("node") > 1)
        rows = contested.join(self.nodes, "node", maintain_order="left")
        evidence = (
            pl.when(strategy="meta").then("meta")
            .when(strategy="tag").then(pl.col("tags").list.join(", "))
            .when(strategy="external_location").then("location")
            .when(strategy="group").then("group: " + pl.col("group"))
            .when(strategy="package").then("package: " + pl.col("package"))
            .when(strategy="schema").then("schema: " + pl.col("schema"))
            .when(pl.col("strategy").str.starts_with("label:")).then("labels")
            .otherwise("path")
        )  # fmt: skip
        shown = rows.select("unique_id", "name", "strategy", domain="answer", evidence=evidence)
        return shown.sort("unique_id", maintain_order=True)

    def _built_in(self, named: Sequence[str]) -> dict[str, Strategy]:
        settings = self.settings
        first_subjects = self.folders.filter(~pl.col("layer")).unique("node", keep="first")
        label_keys = _label_keys(self.nodes["labels"], settings.meta_key)
        label_keys += [name.removeprefix("label:") for name in named if name.startswith("label:")]
        return {
            "meta": partial(strategies.meta, key=settings.meta_key),
            "tag": partial(strategies.tag, known=settings.known_domains),
            "external_location": partial(strategies.external_location, keys=settings.location_keys),
            **{f"label:{key}": partial(strategies.label, key=key) for key in label_keys},
            "group": strategies.group,
            "fqn": strategies.fqn,
            # `strategies.folder` gives the same, but would list the folders again.
            "folder": lambda _: self.per_node(first_subjects, "folder"),
            "package": strategies.package,
        }

    def _screen(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The `claims`, from rows of `node`, `strategy` and `answer`."""
        facts = self.nodes[
            "name", "model", "feeder", "in_subject", "own", "in_root_project", "utility"
        ]
        rows = rows.hstack(facts[rows["node"]])
        flaws = _distinct_answers(rows).select("strategy", "answer", "key", flaw=self._flaw())
        # A flaw belongs to an answer, and so holds for every node that is given that answer.
        claims = rows["node", "strategy", "answer", "utility"]
        claims = claims.join(flaws, ["strategy", "answer"], maintain_order="left")
        flaw = pl.when("utility").then(pl.lit(Flaw.UTILITY.value)).otherwise("flaw")
        claims = _with_sole(claims)
        return claims.select("node", "answer", "key", "strategy", "sole", flaw=flaw).rechunk()

    def _flaw(self) -> pl.Expr:
        """The first flaw of each of the `_distinct_answers`, or null."""
        strategy, in_subject = pl.col("strategy"), pl.col("models_in_subject")
        by_folder, by_package = strategy.is_in(BY_FOLDER), strategy == "package"
        # `orders/orders.sql` names no subject where most models have such a folder to themselves.
        is_namesake = ~pl.col("has_model_of_another_name")
        mostly_namesakes = in_subject.filter(is_namesake).sum() > in_subject.sum() / 2
        tests = {
            Flaw.LAYER: self._names_a_layer(),
            Flaw.INSTALLED: by_folder & ~pl.col("own"),
            Flaw.SOURCE_FOLDER: by_folder & (in_subject.sum().over(strategy, "key") == 0),
            Flaw.FILE_NAME: by_folder & is_namesake & mostly_namesakes.over(strategy),
            Flaw.OWN_PACKAGE: by_package
            & pl.col("in_root_project")
            & (len(self.project.parts) == 1),
            Flaw.UNLINKED_PACKAGE: by_package & pl.col("answer").is_in(self._unlinked_packages()),
            Flaw.SOURCE_PACKAGE: by_package & ~pl.col("has_finished_model"),
        }
        return pl.coalesce(pl.when(test).then(pl.lit(flaw.value)) for flaw, test in tests.items())

    def _names_a_layer(self) -> pl.Expr:
        """Whether an answer is a layer. The more deliberate the signal, the fewer words count."""
        strategy, answer, layers = pl.col("strategy"), pl.col("answer"), set(self.layers)
        is_clear_layer = is_layer(answer, layers - set(VAGUE))
        # A group called `core` is a subject, unless the groups beside it are clearly layers.
        vague_is_subject = (strategy == "group") & ~is_clear_layer.any().over(strategy)
        if_guessed = is_clear_layer | (spells(answer, layers) & ~vague_is_subject)
        # Where someone wrote "domain", only an unmistakable layer is refused.
        if_declared = is_layer(answer, layers - AMBIGUOUS)
        names_layer = pl.when(strategy.is_in(self.declared)).then(if_declared).otherwise(if_guessed)
        return names_layer & ~pl.col("key").is_in(folded(self.settings.not_layers))

    def _unlinked_packages(self) -> list[str]:
        """Installed packages that no lineage links to another package: tooling, by any name."""
        packages, in_root_project = self.nodes["package"], self.nodes["in_root_project"]
        # If the project reads nothing at all, a missing link shows nothing.
        if not in_root_project.gather(self.edges["child"]).any():
            return []
        links = layout.crossing(layout.flows(self.edges, packages))
        linked = {
            *links["upstream"],
            *links["downstream"],
            *packages.filter(in_root_project).unique(),
        }
        return list(set(packages.unique().drop_nulls()) - linked)


def _check_arguments(project: object, custom: object) -> None:
    if not isinstance(project, Project):
        raise ToolkitError(
            f"Expected a dbt project, not a {type(project).__name__}. "
            "Pass the result of load_dbt(path)."
        )
    if not isinstance(custom, Mapping) or any(name in _RESERVED for name in custom):
        raise ToolkitError(
            'strategies must map new names to functions, as in {"owner": by_owner}. '
            f"These names are taken: {', '.join(_RESERVED)}."
        )


def _with_roles(nodes: pl.DataFrame, folders: pl.DataFrame) -> pl.DataFrame:
    package = pl.col("package")
    utilities = nodes.select(package.unique()).filter(is_utility(package))["package"].implode()
    is_model, in_root_project = (
        pl.col("resource_type") == "model",
        package.eq_missing(pl.col("project")),
    )
    in_utility = ~in_root_project & package.is_in(utilities, nulls_equal=True)
    # A root project with no models is a shell, and its packages are then its own.
    is_shell = ~(in_root_project & is_model).any()
    numbered = nodes.hstack(layout.roles(nodes, folders)).with_row_index("node")
    return numbered.with_columns(
        model=is_model,
        in_root_project=in_root_project,
        utility=in_utility,
        own=in_root_project | (is_shell & ~in_utility),
    )


def _label_keys(labels: pl.Series, declaring_key: str) -> list[str]:
    """The commonest keys of the labels, with the one that declares a domain first."""
    tables: Counter[str] = Counter()
    for text, number in labels.value_counts().rows():
        tables.update(dict.fromkeys(json.loads(text), number))
    keys = sorted(tables, key=lambda key: (key != declaring_key, -tables[key], key))
    return keys[:MAX_LABEL_KEYS]


def _run(nodes: pl.DataFrame, name: str, strategy: Strategy) -> pl.DataFrame:
    """A row of `node`, `answer` and `strategy` for each answer that a strategy gives."""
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


def _with_sole(claims: pl.DataFrame) -> pl.DataFrame:
    """The claims, without repeats, and whether each is its strategy's `sole` one for the node.

    A strategy's answers for one node are adjacent, and to compare rows is faster than to group.
    """

    def same_as_above(column: str) -> pl.Expr:
        return pl.col(column).eq_missing(pl.col(column).shift())

    has_rival_above = same_as_above("node") & same_as_above("strategy")
    has_rival_below = has_rival_above.shift(-1, fill_value=False)
    distinct = claims.filter(~(has_rival_above & same_as_above("key")))
    return distinct.with_columns(sole=~has_rival_above & ~has_rival_below)


def _distinct_answers(rows: pl.DataFrame) -> pl.DataFrame:
    """A row for each `strategy` and `answer`, with what `_flaw` needs to know of its tables.

    A flag is true if it holds for any table that has the answer, in this spelling or another.
    """
    distinct = rows.group_by("strategy", "answer").agg(
        pl.col("own", "in_root_project").any(),
        models_in_subject=(pl.col("own") & pl.col("in_subject")).sum(),
        has_finished_model=(~pl.col("feeder")).any(),
        has_model_of_another_name=(pl.col("model") & (pl.col("name") != pl.col("answer"))).any(),
    )
    distinct = distinct.with_columns(key=fold(pl.col("answer"))).filter(pl.col("key") != "")
    return distinct.with_columns(pl.col(pl.Boolean).any().over("strategy", "key"))
