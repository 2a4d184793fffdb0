"""Small dbt projects around some SQL, and their lineage in a form that is easy to write down."""

import toolkit as tk
from tests.dbt.manifests import node, write_project

SOURCES = {"a": ["id", "x", "y"], "b": ["id", "z"], "c": ["k", "v"]}


def model(name, sql, *parents, **fields):
    depends_on = {"nodes": [parent["unique_id"] for parent in parents]}
    return node(name, compiled_code=sql, depends_on=depends_on, **fields)


def load(*nodes, adapter="postgres", catalog=None, **options):
    """`catalog` maps a node's name to its columns' names."""
    tables = catalog and {
        n["unique_id"]: dict.fromkeys(catalog[n["name"]]) for n in nodes if n["name"] in catalog
    }
    folder = write_project(
        "cataloged" if tables else "bare", *nodes, adapter=adapter, catalog=tables
    )
    return tk.load_dbt(folder, **options)


def table(urn):
    return urn.split(",")[1].rpartition(".")[2]


def written(lineage, name="m"):
    """{column: "table.column kind, ..."}, ending in "?" where the column is not resolved."""
    found = {}
    for column in lineage.columns.iter_rows(named=True):
        if table(column["dataset"]) == name:
            edges = lineage.edges.filter(dataset=column["dataset"], column=column["column"])
            parents = sorted(f"{table(e[0])}.{e[1]} {e[4]}" for e in edges.iter_rows())
            found[column["column"]] = ", ".join(parents + ["?"] * (not column["resolved"]))
    return found


def trace(sql, adapter="postgres", catalog=SOURCES):
    """The lineage of one model, `m`, that can read the sources a, b and c."""
    sources = [node(name, "source") for name in SOURCES]
    project = load(*sources, model("m", sql, *sources), adapter=adapter, catalog=catalog)
    return tk.column_lineage(project, twins=False)
