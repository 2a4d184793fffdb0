"""Labels, descriptions, owners and parents: from a steward's file, dbt groups, or the name."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from msgspec.structs import replace

from toolkit.csv_layout import find_layout
from toolkit.dbt import Project
from toolkit.domains.names import Name, default_labels, folded, label_for
from toolkit.errors import ToolkitError
from toolkit.files import convert, read_text, read_yaml

_WHAT = "steward file"
_SYNONYMS = {"owner": "owners", "parent_domain": "parent", "display_name": "label"}


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a steward says of one domain, in every dbt project or in the one named."""

    domain: Name
    label: str | None = None
    description: str | None = None
    parent: Name | None = None
    owners: list[str] = []
    project: str = ""
    # The fields that the file gives, even as empty cells. It is silent on the others.
    stated: frozenset[str] = frozenset()


_DEFINING_FIELDS = ("label", "description", "parent", "owners")
_FIELDS = ("domain", *_DEFINING_FIELDS, "project")


def read_steward(path: Path, project: Project) -> dict[str, Entry]:
    """The entries of a CSV or YAML file that apply to the project, by folded domain."""
    read = _yaml_records if path.suffix.lower() in (".yml", ".yaml") else _csv_records
    entries = [convert(_tidy(record), Entry, f"{place} of {path}") for place, record in read(path)]
    unique: dict[tuple[str, str], Entry] = {}
    projects, keys = folded(e.project for e in entries), folded(e.domain for e in entries)
    for name, key, entry in zip(projects, keys, entries, strict=True):
        if unique.setdefault((name, key), entry) != entry:
            raise ToolkitError(f"{path} defines {entry.domain!r} twice. Keep one of the entries.")
    ours = {"", *folded(part.name for part in project.parts)}
    # Sorting puts a project's own entry after the general one, which it then replaces.
    return {key: unique[name, key] for name, key in sorted(unique) if name in ours}


def following_renames(
    entries: dict[str, Entry], rename: Mapping[str, str | None], existing: Collection[str]
) -> dict[str, Entry]:
    """The entries, in which a renamed domain keeps its own, but for the label of its old name.

    It does not if the new name has an entry, or is one of the `existing` domains, which it joins.
    """
    renames = {old: new for old, new in rename.items() if new}
    keys = zip(folded(renames), folded(renames.values()), renames.values(), strict=True)
    result, new_names = dict(entries), {}
    for old, new, name in keys:
        if old in entries and new not in result and new not in existing:
            result[new], new_names[old] = replace(entries[old], domain=name, label=None), name
    parents = folded(entry.parent or "" for entry in result.values())
    return {
        key: replace(entry, parent=new_names.get(parent, entry.parent))
        for (key, entry), parent in zip(result.items(), parents, strict=True)
    }


def define(
    domains: dict[str, str | None], entries: dict[str, Entry], groups: pl.DataFrame
) -> pl.DataFrame:
    """A row for each domain and each of its ancestors, parents first.

    `domains` maps each domain to its parent, which only a subdomain has so far.
    """
    names = [*domains, *filter(None, domains.values())]
    names += [text for e in entries.values() for text in (e.domain, e.label, e.parent) if text]
    key_of = dict(zip(names, folded(names), strict=True))
    # A steward may name a parent by its label, and spells it as they please.
    spelt = {key_of[name]: name for name in reversed(names)}
    labelled = {key_of[e.label]: key for key, e in entries.items() if e.label}
    spelt |= {label: spelt[key] for label, key in labelled.items() if label not in entries}
    by_group = dict(zip(folded(groups["name"]), groups.rows(named=True), strict=True))
    labels = default_labels({parent or domain for domain, parent in domains.items()})
    rows: dict[str, tuple[Any, ...]] = {}
    waiting = sorted(domains, reverse=True)
    while waiting:
        domain = waiting.pop()
        entry, group = entries.get(key_of[domain], Entry(domain)), by_group.get(key_of[domain], {})
        label = entry.label or labels.get(domain)
        label = label or label_for(domain.removeprefix(f"{domains.get(domain)}/"))
        description = entry.description or group.get("description")
        parent = spelt[key_of[entry.parent]] if entry.parent else domains.get(domain)
        owners = entry.owners or group.get("owner_emails") or []
        rows[domain] = (domain, label, description, parent, owners)
        if parent and parent not in rows:
            waiting.append(parent)
    try:
        sorter = TopologicalSorter({domain: filter(None, [row[3]]) for domain, row in rows.items()})
        ordered = [rows[domain] for domain in sorter.static_order()]
    except CycleError as error:
        raise ToolkitError(
            f"The {_WHAT} makes a domain its own parent: {' > '.join(error.args[1])}. "
            "Clear one of those parents."
        ) from None
    texts = dict.fromkeys(["domain", "label", "description", "parent"], pl.String)
    frame = pl.DataFrame(ordered, schema={**texts, "owners": pl.List(str)}, orient="row")
    twins = frame.filter(pl.struct("parent", pl.col("label").str.to_lowercase()).is_duplicated())
    if twins.height:
        raise ToolkitError(
            f"The domains {' and '.join(twins['domain'])} share a label, so DataHub would see one. "
            f"Merge them with rename=, or label them apart in the {_WHAT}."
        )
    return frame


def unstated_fields(
    definitions: pl.DataFrame, entries: dict[str, Entry], groups: pl.DataFrame, path: str | None
) -> pl.DataFrame:
    """Each `domain` and `field` on which the file at `path` is silent, and the `reason`."""
    by_group = dict(zip(folded(groups["name"]), groups.rows(named=True), strict=True))
    domains = definitions["domain"].to_list() if path else []
    rows = []
    for domain, key in zip(domains, folded(domains), strict=True):
        group = by_group.get(key, {})
        from_group = {"description": group.get("description"), "owners": group.get("owner_emails")}
        for field in _DEFINING_FIELDS:
            if not entries:
                lack = "has no entry for this project. Correct its rows or its `project` column"
            elif key not in entries:
                lack = f"has no entry for {domain}. Add one, with empty cells for what should go"
            elif field not in entries[key].stated and not from_group.get(field):
                lack = f"does not give the {field} of {domain}. Add that, or an empty cell for none"
            else:
                continue
            rows.append((domain, field, f"The {_WHAT} {path} {lack}."))
    return pl.DataFrame(rows, dict.fromkeys(["domain", "field", "reason"], pl.String), orient="row")


def _heading(text: object) -> str:
    heading = re.sub(r"[\s_-]+", "_", str(text).strip().lower())
    return _SYNONYMS.get(heading, heading)


def _tidy(record: dict[Any, Any]) -> dict[str, Any]:
    tidy = {
        _heading(name): value.replace("\xa0", " ").strip() if isinstance(value, str) else value
        for name, value in record.items()
    }
    if isinstance(owners := tidy.get("owners"), str):
        tidy["owners"] = [name.strip() for name in re.split(r"[;,|\n]", owners) if name.strip()]
    filled = {name: value for name, value in tidy.items() if value not in (None, "")}
    return filled | {"stated": list(tidy)}


def _yaml_records(path: Path) -> list[tuple[str, dict[Any, Any]]]:
    content = read_yaml(path, _WHAT)
    if isinstance(content, dict) and content.keys() == {"domains"}:
        content = content["domains"]
    if isinstance(content, dict):
        content = [
            {"domain": domain} | (fields if isinstance(fields, dict) else {"label": fields})
            for domain, fields in content.items()
        ]
    records = convert(content, list[dict[Any, Any]], f"The {_WHAT} {path}")
    return [(f"Entry {number}", record) for number, record in enumerate(records, start=1)]


def _check_headings(headings: list[str], path: Path) -> None:
    """A sheet may have columns of its own, such as notes, but a slip must not drop one of ours."""
    for field in _FIELDS:
        if headings.count(field) > 1:
            raise ToolkitError(f"{path} has the column {field!r} twice. Keep one.")
        if field not in headings and (near := get_close_matches(field, headings, cutoff=0.8)):
            raise ToolkitError(f"{path} has a column {near[0]!r}. Did you mean {field!r}?")


def _is_header(cells: list[str]) -> bool:
    """Whether a row has a `domain` cell beside another. Alone, that word could be a title."""
    headings = [_heading(cell) for cell in cells if cell.strip()]
    return "domain" in headings and len(headings) > 1


def _csv_records(path: Path) -> list[tuple[str, dict[Any, Any]]]:
    lines = io.StringIO(read_text(path, _WHAT), newline=None).readlines()
    try:
        layout = find_layout(lines, _is_header)
    except csv.Error as error:
        raise ToolkitError(f"Cannot read the {_WHAT} {path}: {error}. Save it as CSV.") from None
    if layout is None:
        raise ToolkitError(
            f"The {_WHAT} {path} has no header with a `domain` column. Save it as CSV that starts "
            "with: domain,label,description,owners,parent"
        )
    headings, skipped = [_heading(cell) for cell in layout.header], layout.lines_before_rows
    _check_headings(headings, path)
    body = lines[skipped:]
    reader = csv.reader(body, delimiter=layout.separator, skipinitialspace=True, strict=True)
    records = []
    try:
        for row in reader:
            if any(cell.strip() for cell in row[len(headings) :]):
                raise csv.Error("it has more cells than the header")
            record = {h: cell for h, cell in zip(headings, row, strict=False) if h in _FIELDS}
            if any(cell.strip() for cell in record.values()):
                records.append((f"Line {skipped + reader.line_num}", record))
    except csv.Error as error:
        raise ToolkitError(
            f"Cannot read line {skipped + reader.line_num} of the {_WHAT} {path}: {error}. "
            "Put double quotes around each cell that holds the separator."
        ) from None
    return records
