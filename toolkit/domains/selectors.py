"""Finds the tables that an override names, by a name or by one of dbt's selectors."""

import fnmatch
from collections.abc import Iterable

import polars as pl

from toolkit.errors import ToolkitError, suggest
from toolkit.urns import name_of, platform_of

METHODS = ("path", "tag", "source", "package", "group")
_MATCHES = {"target": pl.String, "node": pl.UInt32}


def is_selector(target: str) -> bool:
    """Whether the text may stand for many tables, and is not the name of one."""
    if target.startswith("urn:li:"):
        return False
    method, colon, _ = target.partition(":")
    return (bool(colon) and method.strip() in METHODS) or any(mark in target for mark in "*?/\\")


def matches(nodes: pl.DataFrame, targets: Iterable[str]) -> pl.DataFrame:
    """A row for each `target` and each `node` that it names, the most specific target first.

    A table's own name comes before any selector. Of two selectors, the one that matches fewer
    tables comes first, and then the longer.
    """
    targets = list(targets)
    named = _named(nodes, [target for target in targets if not is_selector(target)])
    selected = {target: _selected(nodes, target) for target in targets if is_selector(target)}
    order = sorted(selected, key=lambda target: (len(selected[target]), -len(target), target))
    rows = (pl.DataFrame({"target": each, "node": selected[each]}, _MATCHES) for each in order)
    return pl.concat([named, *rows])


def no_such_table(nodes: pl.DataFrame, name: str) -> ToolkitError:
    """The error for an override whose name is no table's."""
    selectors = ", ".join(f"{method}:" for method in METHODS)
    return ToolkitError(
        f"Cannot override {name!r}: no table has that name. {suggest(name, nodes['name'])} "
        f"For several tables, use * or one of {selectors}."
    )


def folder_selectors(nodes: pl.DataFrame) -> pl.DataFrame:
    """The `selector` of each folder, and how many `tables` are in or below it."""
    parts = nodes.select(part=pl.col("path").str.split("/")).drop_nulls()
    depths = parts.with_columns(depth=pl.int_ranges(1, pl.col("part").list.len()))
    folders = depths.explode("depth", empty_as_null=False)
    selector = "path:" + pl.col("part").list.head(pl.col("depth")).list.join("/")
    return folders.group_by(selector=selector).len("tables").sort("selector")


def _named(nodes: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """The tables with these names, in any form that the toolkit, dbt or DataHub shows."""
    if not names:
        return pl.DataFrame(schema=_MATCHES)
    name, is_source = pl.col("name"), pl.col("resource_type") == "source"
    urns = [pl.col("urn"), pl.col("target_urn")]
    forms = [
        pl.col("unique_id"),
        *urns,
        pl.format("{}.v{}", name, "version"),
        pl.format("{}.{}", "source_name", name),
        *(platform_of(urn) + ":" + name_of(urn).str.extract("([^.]*)$") for urn in urns),
        name,
    ]
    parts = []
    for form in forms:
        rows = nodes.select("node", target=form, is_source=is_source)
        rows = rows.filter(pl.col("target").is_in(names))
        # A source often shares its name with the model that cleans it, which is the one meant.
        rows = rows.filter(~pl.col("is_source") | pl.col("is_source").all().over("target"))
        parts.append(rows["target", "node"])
        if not (names := list(set(names) - set(rows["target"]))):
            break
    return pl.concat(parts)


def _selected(nodes: pl.DataFrame, selector: str) -> pl.Series:
    """The nodes that a selector matches. As in dbt, a comma joins conditions that must all hold."""
    for condition in selector.split(","):
        nodes = nodes.filter(_condition(nodes, condition.strip()))
    return nodes["node"]


def _condition(nodes: pl.DataFrame, condition: str) -> pl.Series:
    method, colon, value = (part.strip() for part in condition.partition(":"))
    if not colon:
        method, value = "path" if "/" in condition or "\\" in condition else "name", condition
    if method not in (*METHODS, "name") or value.endswith("+"):
        raise ToolkitError(
            f"Cannot read the selector {condition!r}. Use a name with *, or one of "
            f"{', '.join(f'{each}:' for each in METHODS)}, without + or @."
        )
    if method == "path":
        folder = value.replace("\\", "/").removeprefix("./").rstrip("/")
        return _like(nodes["path"], folder, f"{folder}/*")
    if method == "tag":
        tags = _fitting(nodes["tags"].explode(empty_as_null=False), value)
        return nodes["tags"].list.eval(pl.element().is_in(tags)).list.any()
    if method == "source":
        parts = {1: ["source_name"], 2: ["source_name", "name"]}
        columns = parts.get(value.count(".") + 1, ["package", "source_name", "name"])
        return _like(nodes.select(pl.concat_str(columns, separator=".")).to_series(), value)
    if method == "name":
        return _like(nodes["name"], value) & (nodes["resource_type"] != "source")
    return _like(nodes[method], value)


def _like(texts: pl.Series, *patterns: str) -> pl.Series:
    return texts.is_in([text for pattern in patterns for text in _fitting(texts, pattern)])


def _fitting(texts: pl.Series, pattern: str) -> list[str]:
    """The distinct texts that a pattern with `*` and `?` matches."""
    start = pattern.replace("?", "*").partition("*")[0]
    distinct = texts.filter(texts.str.starts_with(start)).unique()
    return [text for text in distinct if fnmatch.fnmatchcase(text, pattern.replace("[", "[[]"))]
