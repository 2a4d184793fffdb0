"""A choice saved by commit 4148d99 gives the assignments that it gave there.

`version_1/digests.json` was written by running `digests` below on that commit's code.
"""

import hashlib
import json
from pathlib import Path

import yaml

import toolkit as tk
from toolkit.domains import load_choice

FOLDER = Path(__file__).with_name("version_1")


def digests(project):
    """For each choice in `choices.yml`, saved for this project, a digest of what it assigns."""
    result = {}
    for name, rules in yaml.safe_load((FOLDER / "choices.yml").read_text()).items():
        header = {"format": "toolkit/domains", "version": 1, "projects": [project.name]}
        Path("domains.yml").write_text(yaml.safe_dump(header | rules))
        choice = load_choice("domains.yml", project)
        rows = [choice.frame["unique_id", "domain", "strategy"].rows(), choice.assignments.rows()]
        result[name] = hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:12]
    return result


def released(name):
    return json.loads((FOLDER / "digests.json").read_text())[name]


def test_on_the_samples(samples):
    assert digests(tk.load_dbt(samples / "target")) == released("samples")


def test_on_the_corpus(corpus_project):
    assert digests(tk.load_dbt(corpus_project)) == released(corpus_project.name)
