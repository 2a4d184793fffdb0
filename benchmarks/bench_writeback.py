"""Writing descriptions back into a dbt project, beside real dbt-osmosis."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import duckdb
import yaml

import toolkit as tk
from benchmarks.harness import Unavailable, case, scratch

TOOLS = Path(__file__).resolve().parent.parent / ".tools"
NO_TELEMETRY = {"DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DO_NOT_TRACK": "1"}
COLUMNS = 12
MODELS_IN_A_FOLDER = 25
# Each source feeds a staging model, which feeds these many others.
CHILDREN = 4
# dbt takes minutes for more models than these, so a larger project repeats this one.
MOST_FOR_DBT = 500


def run(tool, program, folder, *arguments):
    if not (TOOLS / tool).exists():
        raise Unavailable(f"needs .tools/{tool}")
    command, environment = [TOOLS / tool / "bin" / program, *arguments], os.environ | NO_TELEMETRY
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def built_project(models):
    """A project with described sources and undescribed models, its manifest and its catalog."""
    folder = scratch() / f"writeback-{models}"
    if (folder / "target/catalog.json").exists():
        return folder
    if models > MOST_FOR_DBT:
        return repeated_project(folder, models // MOST_FOR_DBT)
    folder.mkdir(exist_ok=True)
    files = {
        "dbt_project.yml": {
            "name": "shop",
            "profile": "shop",
            "models": {"shop": {"+dbt-osmosis": "schema.yml"}},
        },
        "profiles.yml": {
            "shop": {"target": "dev", "outputs": {"dev": {"type": "duckdb", "path": "shop.duckdb"}}}
        },
    }
    queries, tables = {}, []
    with duckdb.connect(folder / "shop.duckdb") as warehouse:
        for feed in range(models // (1 + CHILDREN)):
            names = [f"feed{feed}_field{number}" for number in range(COLUMNS)]
            described = [{"name": name, "description": f"What {name} measures."} for name in names]
            tables.append({"name": f"feed{feed}", "columns": described})
            warehouse.execute(f"create table feed{feed} ({' int, '.join(names)} int)")
            parents = {f"stg{feed}": (f"feed{feed}", f"source('raw', 'feed{feed}')")}
            for child in range(CHILDREN):
                parents[f"mart{feed}_{child}"] = (f"stg{feed}", f"ref('stg{feed}')")
            for model, (table, call) in parents.items():
                area = f"models/area{len(queries) // MODELS_IN_A_FOLDER}"
                select = f"select {', '.join(names)} from"
                queries[f"{area}/{model}.sql"] = f"{select} {{{{ {call} }}}}\n"
                warehouse.execute(f"create view {model} as {select} {table}")
                schema = files.setdefault(f"{area}/schema.yml", {"version": 2, "models": []})
                key = {"name": names[0], "data_type": "integer"}
                schema["models"].append({"name": model, "description": "Rows.", "columns": [key]})
    source = {"name": "raw", "schema": "main", "tables": tables}
    files["models/sources.yml"] = {"version": 2, "sources": [source]}
    texts = {name: yaml.dump(content, sort_keys=False) for name, content in files.items()}
    for name, text in (texts | queries).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    run("dbt", "dbt", folder, "docs", "generate")
    return folder


def repeated_project(folder, times):
    """Renamed copies of the largest project that dbt builds, with its artifacts renamed alike."""
    original = built_project(MOST_FOR_DBT)

    def renamed(text, copy):
        return re.sub(r"\b(feed|stg|mart|area|sources)(?=\d|\.yml)", rf"\1_{copy}_", text)

    for path in original.glob("models/**/*.*"):
        for copy in range(times):
            target = folder / renamed(str(path.relative_to(original)), copy)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(renamed(path.read_text(), copy))
    shutil.copy(original / "dbt_project.yml", folder)
    (folder / "target").mkdir()
    for name in ("target/manifest.json", "target/catalog.json"):
        artifact = json.loads((original / name).read_text())
        for section in ("nodes", "sources"):
            text = json.dumps(artifact.pop(section))
            copies = (json.loads(renamed(text, copy)) for copy in range(times))
            artifact[section] = {key: node for nodes in copies for key, node in nodes.items()}
        (folder / name).write_text(json.dumps(artifact))
    return folder


@contextmanager
def fresh_copy(models):
    """A copy to edit. Afterwards it must hold every description, or the time means nothing."""
    with tempfile.TemporaryDirectory() as parent:
        root = shutil.copytree(built_project(models), Path(parent, "shop"))
        yield root
        written = sum(path.read_text().count("measures.") for path in root.glob("models/*/*.yml"))
        assert written == models * COLUMNS, f"{written} descriptions were written"


def write_back(root):
    project = tk.load_dbt(root)
    return tk.plan_dbt(project, tk.propagate(tk.column_lineage(project)), root=root).apply()


@case("write-back, from the manifest to the files", (50, 500, 5_000), "models")
def ours(size):
    with fresh_copy(size) as root:
        yield lambda: write_back(root)


@ours.peer("dbt-osmosis", (500,))
def osmosis(size):
    # This is its quickest way: descriptions only, from the catalog, with dbt's parse cached.
    arguments = ["yaml", "document", "--catalog-path", "target/catalog.json"]
    arguments += ["--skip-add-tags", "--skip-merge-meta", "--skip-add-data-types"]
    with fresh_copy(size) as root:
        run("osmosis", "dbt", root, "parse")
        yield lambda: run("osmosis", "dbt-osmosis", root, *arguments, "--profiles-dir", ".")


@case("write-back, with nothing to change", (500,), "models")
def second_run(size):
    with fresh_copy(size) as root:
        write_back(root)
        yield lambda: write_back(root)
