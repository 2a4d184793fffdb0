"""Small dbt projects in the working folder, and a quick stand-in for `dbt docs generate`.

test_real_dbt.py checks the same behaviour against dbt itself.
"""

import json
import re
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

import jinja2
import yaml

import toolkit as tk
from tests.dbt.manifests import node, write_project

ROOT = Path("shop")
SOURCES = """\
    version: 2
    sources:
      - name: raw
        schema: main
        tables:
          - name: orders
            columns:
              - name: status
                description: How far the order has got.
    """
STAGING = "select status, amount from {{ source('raw', 'orders') }}"


def write(files):
    for name, content in files.items():
        (ROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (ROOT / name).write_bytes(
            content if isinstance(content, bytes) else dedent(content).encode()
        )


def shop(files=None):
    """A source with a described `status`, and a model `stg` that copies it."""
    basics = {"dbt_project.yml": "name: shop\n", "models/sources.yml": SOURCES}
    write(basics | {"models/stg.sql": STAGING} | (files or {}))


def read(name):
    return (ROOT / name).read_bytes().decode()


def edit(name, old, new):
    assert old in read(name)
    (ROOT / name).write_bytes(read(name).replace(old, new).encode())


def snapshot():
    return {path: path.read_bytes() for path in ROOT.rglob("*.y*ml")}


def build(columns=("status", "amount"), version="1.10.23", comments=None, adapter="postgres"):
    """Load the project as it is now. Every table has `columns`; `comments` are by table name."""
    declared, nodes = {}, []
    for path in sorted(ROOT.glob("**/models/**/*.yml")):
        home = next(folder for folder in path.parents if (folder / "dbt_project.yml").exists())
        place = {"package": home.name, "patch_path": path.relative_to(home).as_posix()}
        content = yaml.safe_load(path.read_text("utf-8-sig").replace("\t#", " #")) or {}
        for entry in content.get("models") or []:
            for each in entry.get("versions", [None]):
                stem = f"{entry['name']}_v{each['v']}" if each else entry["name"]
                declared[stem] = _properties(entry, each) | place
        for source in content.get("sources") or []:
            for entry in source["tables"]:
                fields = _properties(entry) | {"original_file_path": place["patch_path"]}
                nodes.append(node(kind="source", package=home.name, source_name="raw", **fields))
    for path in sorted(ROOT.glob("models/**/*.sql")):
        template = path.read_text()
        parents = [f"model.shop.{name}" for name in re.findall(r"ref\('(\w+)", template)]
        parents += [each["unique_id"] for each in nodes if f"'raw', '{each['name']}'" in template]
        relation = {name: lambda *names: f"db.main.{names[-1]}" for name in ("ref", "source")}
        fields = {"name": path.stem, "original_file_path": path.relative_to(ROOT).as_posix()}
        fields |= {"compiled_code": jinja2.Template(template).render(relation), "alias": path.stem}
        fields |= {"depends_on": {"nodes": parents}, "unique_id": f"model.shop.{path.stem}"}
        nodes.append(node(**fields | declared.get(path.stem, {})))
    catalog = {
        each["unique_id"]: dict.fromkeys(columns) | (comments or {}).get(each["name"], {})
        for each in nodes
    }
    target = write_project(ROOT / "target", *nodes, catalog=catalog, adapter=adapter)
    with edited_manifest() as manifest:
        manifest["metadata"]["dbt_version"] = version
        manifest["docs"] = {
            name: {"name": name, "block_contents": text} for name, text in _doc_blocks().items()
        }
    return tk.load_dbt(target)


@contextmanager
def edited_manifest():
    manifest = json.loads(read("target/manifest.json"))
    yield manifest
    (ROOT / "target/manifest.json").write_text(json.dumps(manifest))


def plan(project=None, **options):
    project = project or build()
    return tk.plan_dbt(project, tk.propagate(tk.column_lineage(project), **options), root=ROOT)


def write_back(**inputs):
    """Build, plan and apply, and check that neither manifest leaves anything more to do."""
    project = build(**inputs)
    edits = plan(project)
    edits.apply()
    assert plan(project).diff == plan(build(**inputs)).diff == ""
    return edits


def shown(table, column="status", **inputs):
    """The description of people's, and our copy, that a new manifest has for a column."""
    columns = build(**inputs).columns.filter(unique_id=f"model.shop.{table}", column=column)
    return columns.select("description", "copied_description").row(0)


def _doc_blocks():
    text = "".join(path.read_text() for path in ROOT.rglob("*.md"))
    return dict(re.findall(r"{% docs (\w+) %}\s*(.*?)\s*{% enddocs %}", text, re.DOTALL))


def render(template):
    if not re.search(r"{[{%#]|[#}%]}", template or ""):
        return template
    return jinja2.Template(template).render(doc=lambda *names: _doc_blocks()[names[-1]])


def _properties(entry, version=None):
    listed = (entry.get("columns") or []) + (version or {}).get("columns", [])
    excluded = [name for each in listed for name in each.get("exclude", [])]
    inherited = [each for each in entry.get("columns") or [] if each["name"] in excluded]
    columns = {
        each["name"]: each | {"description": render(each.get("description"))}
        for each in listed
        if "name" in each and not any(each is other for other in inherited)
    }
    config = {"materialized": "table"} | (entry.get("config") or {})
    settings = {key: (entry | config).get(key) for key in ("meta", "loaded_at_field", "freshness")}
    return settings | {
        "name": entry["name"],
        "version": version and version["v"],
        "description": render(entry.get("description")),
        "columns": columns,
        "config": config,
    }
