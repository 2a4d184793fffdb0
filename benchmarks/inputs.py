"""Large dbt projects, made of renamed copies of a real one."""

import json
import re
from pathlib import Path

from benchmarks.harness import scratch

SAMPLES = Path(__file__).resolve().parent.parent / "data" / "samples"
TABLES = ("model.", "seed.", "snapshot.", "source.")
DOMAINS = re.compile(r"housing|transport|education|health|environment")
COPIES_WITH_OWN_DOMAINS = 30


def dbt_project(nodes, original=SAMPLES / "target"):
    """A target folder with at least `nodes` models, seeds, snapshots and sources.

    Each copy has its own database and ids. Copies of the samples spread over 150 domains.
    """
    folder = scratch() / f"dbt-{original.name}-{nodes}"
    if folder.exists():
        return folder
    folder.mkdir()
    manifest, catalog = (
        json.loads((original / f"{kind}.json").read_bytes()) for kind in ("manifest", "catalog")
    )
    originals = manifest["nodes"] | manifest["sources"]
    copies = -(-nodes // sum(key.startswith(TABLES) for key in originals))
    databases = "|".join({re.escape(n["database"]) for n in originals.values() if n["database"]})
    ids = re.compile(r'"((?:model|seed|snapshot|source|test|operation)\.[^".]+\.)')
    database = re.compile(rf'("database": "|\\"|`)({databases})(?=\\?"|`)')

    def repeated(section):
        text = json.dumps(section)[1:-1]
        for copy in range(copies if text else 0):
            renamed = database.sub(rf"\1\2_{copy}", ids.sub(rf'"\1c{copy}_', text))
            yield DOMAINS.sub(rf"\g<0>{_suffix(copy % COPIES_WITH_OWN_DOMAINS)}", renamed)

    for kind, artifact in (("manifest", manifest), ("catalog", catalog)):
        sections = [
            f'"{key}": {{{", ".join(repeated(value))}}}'
            if key in ("nodes", "sources", "parent_map", "child_map")
            else f'"{key}": {json.dumps(value)}'
            for key, value in artifact.items()
        ]
        (folder / f"{kind}.json").write_text(f"{{{', '.join(sections)}}}")
    return folder


def _suffix(number):
    """Letters, since a trailing number reads as a version."""
    return f"_{'aeiou'[number % 5] * 2}{'bcdfgh'[number // 5] * 2}" if number else ""
