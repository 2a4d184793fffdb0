"""Rebuilds the warehouse and, with real dbt, the artifacts. `make samples` runs it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

HERE = Path(__file__).resolve().parent
GENERATED_AT = "2026-03-10T06:00:00Z"

# Where things under models/ lay in the earlier manifest. None: it did not exist yet.
EARLIER = {
    "transport/school_travel": "education/school_travel",
    "council_scorecard.sql": "environment/places/council_scorecard.sql",
    "housing/rents/rents__letter_queue.sql": "housing/rents/rents__print_queue.sql",
    "environment/floods/floods__by_ward.sql": None,
}


def build_warehouse(path: Path) -> None:
    path.unlink(missing_ok=True)
    with duckdb.connect() as connection:
        # Small blocks keep the file small.
        quoted = str(path).replace("'", "''")
        connection.execute(f"attach '{quoted}' as warehouse (block_size 16384); use warehouse")
        connection.execute((HERE / "warehouse.sql").read_text())


def dbt(project: Path, *command: str) -> None:
    program = shutil.which("dbt", path=Path(sys.executable).parent) or "dbt"
    options = ["--quiet", "--no-partial-parse", "--profiles-dir", "."]
    environment = os.environ | {"DO_NOT_TRACK": "1"}
    subprocess.run([program, *command, *options], cwd=project, env=environment, check=True)


def keep(project: Path, artifact: str, folder: Path) -> None:
    """Copy an artifact without this machine's paths, or anything that differs between runs."""
    volatile = {
        "created_at": 0,
        "generated_at": GENERATED_AT,
        "invocation_id": None,
        "invocation_started_at": GENERATED_AT,
        "root_path": ".",
        "run_started_at": GENERATED_AT,
        "user_id": None,
    }
    content = json.loads(
        (project / "target" / artifact).read_text(),
        object_hook=lambda entry: {key: volatile.get(key, value) for key, value in entry.items()},
    )
    folder.mkdir(exist_ok=True)
    (folder / artifact).write_text(json.dumps(content) + "\n")


def main() -> None:
    build_warehouse(HERE / "warehouse.duckdb")
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(HERE / "project", Path(scratch) / "project"))
        shutil.copy(HERE / "warehouse.duckdb", project)
        dbt(project, "build")
        dbt(project, "docs", "generate")
        keep(project, "manifest.json", HERE / "target")
        keep(project, "catalog.json", HERE / "target")
        for now, earlier in EARLIER.items():
            if earlier is None:
                (project / "models" / now).unlink()
            else:
                (project / "models" / now).rename(project / "models" / earlier)
        dbt(project, "parse")
        keep(project, "manifest.json", HERE / "earlier")


if __name__ == "__main__":
    main()
