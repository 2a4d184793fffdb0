"""Made-up dbt projects, written as manifests and loaded as a user's would be."""

import json
import tempfile
from pathlib import Path, PurePosixPath

import toolkit as tk


def model(path, *parents, package="shop", kind="model", version=None, schema="main", **fields):
    """A node at `models/<path>.sql`. Parents are names, or `source_name.table`."""
    *folders, name = PurePosixPath(path).parts
    suffix = [f"v{version}"] if version else []
    return {
        "unique_id": ".".join([kind, package, name, *suffix]),
        "resource_type": kind,
        "name": name,
        "alias": "_".join([name, *suffix]),
        "version": version,
        "package_name": package,
        "fqn": [package, *folders, name, *suffix],
        "original_file_path": f"{kind}s/{path}.sql",
        "database": "db",
        "schema": schema,
        "depends_on": {"nodes": list(parents)},
        **fields,
    }


def source(path, package="shop", **fields):
    """A source table, given as `<folders>/<source name>.<table>`."""
    *folders, dotted = PurePosixPath(path).parts
    source_name, name = dotted.split(".")
    return model(name, package=package, kind="source", schema=source_name, **fields) | {
        "unique_id": f"source.{package}.{dotted}",
        "source_name": source_name,
        "fqn": [package, *folders, source_name, name],
        "original_file_path": "/".join(["models", *folders, "sources.yml"]),
    }


def several(folder, number, *parents, **fields):
    """Models named after their folder: `marts_finance_0` and so on."""
    stem = "".join(c if c.isalnum() else "_" for c in folder)
    return [model(f"{folder}/m_{stem}_{n}", *parents, **fields) for n in range(number)]


def manifest(*nodes, name="shop", groups=()):
    """The path of a manifest, in the working folder, with these nodes."""
    ids = {node["unique_id"].split(".", 2)[2]: node["unique_id"] for node in nodes}
    sections = {"nodes": {}, "sources": {}}
    for node in nodes:
        parents = {"nodes": [ids[parent] for parent in node["depends_on"]["nodes"]]}
        section = "sources" if node["resource_type"] == "source" else "nodes"
        sections[section][node["unique_id"]] = node | {"depends_on": parents}
    content = sections | {
        "metadata": {"project_name": name, "adapter_type": "postgres"},
        "groups": {f"group.{name}.{group['name']}": group for group in groups},
    }
    path = Path(tempfile.mkdtemp(dir=".")) / "manifest.json"
    path.write_text(json.dumps(content))
    return path


def project(*nodes, **options):
    return tk.load_dbt(manifest(*nodes, **options))


def compared(*nodes, **options):
    return tk.compare_domains(project(*nodes), **options)


def by_name(result, column="domain"):
    """A column of a result's frame, by the end of each unique id."""
    rows = result.frame.select("unique_id", column).rows()
    return {unique_id.split(".", 2)[2]: value for unique_id, value in rows}
