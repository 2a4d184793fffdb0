"""Small manifests and catalogs, written to the working folder."""

import json
from pathlib import Path


def node(name, kind="model", package="shop", **fields):
    return {
        "unique_id": f"{kind}.{package}.{name}",
        "resource_type": kind,
        "name": name,
        "package_name": package,
        "fqn": [package, name],
        "original_file_path": f"models/{name}.sql",
        "database": "db",
        "schema": "main",
        "config": {} if kind == "source" else {"materialized": "table"},
        **fields,
    }


def write_project(folder, *nodes, name="shop", adapter="postgres", catalog=None):
    """`catalog` maps a unique id to its columns' names and comments."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    manifest = {
        "metadata": {"adapter_type": adapter, "project_name": name},
        "nodes": {n["unique_id"]: n for n in nodes if n["resource_type"] != "source"},
        "sources": {n["unique_id"]: n for n in nodes if n["resource_type"] == "source"},
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    if catalog is not None:
        tables = {
            key: {
                "metadata": {"type": "table"},
                "columns": {
                    column: {"name": column, "type": "text", "index": index, "comment": comment}
                    for index, (column, comment) in enumerate(columns.items())
                },
            }
            for key, columns in catalog.items()
        }
        content = {"metadata": {}, "nodes": tables, "sources": {}}
        (folder / "catalog.json").write_text(json.dumps(content))
    return folder
