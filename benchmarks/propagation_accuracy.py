"""`python -m benchmarks.propagation_accuracy --corpus DIR`: columns filled, against names alone.

Inheritance by name is dbt-osmosis's rule: an empty column takes the text of the nearest ancestor
model or source that describes a column of that name. It is worked out here from the project's
`depends_on`, without our lineage. `--sample N` prints published texts beside their SQL.
"""

import argparse
import random
from pathlib import Path

import polars as pl

import toolkit as tk
from toolkit.display import share
from toolkit.propagation.safety import classify
from toolkit.urns import short_name


def filled_by_name(project):
    """How many empty columns have an ancestor that describes their name with a real text."""
    parents = dict(project.nodes.select("unique_id", "depends_on").iter_rows())
    columns = project.columns.with_columns(pl.col("name").str.to_lowercase())
    real = columns.filter(~classify(columns["description"]).is_placeholder).drop_nulls(
        "description"
    )
    described = set(real.select("unique_id", "name").iter_rows())

    def ancestors(node):
        queue = list(parents[node])
        for ancestor in queue:
            queue += [each for each in parents.get(ancestor, []) if each not in queue]
        return queue

    empty = columns.filter(pl.col("description").is_null()).group_by("unique_id").agg("name")
    filled = 0
    for node, names in empty.iter_rows():
        above = ancestors(node)
        filled += sum(any((each, name) in described for each in above) for name in names)
    return filled


def print_sample(reaches, size, seed):
    """Draw from all the projects' published columns alike."""
    published = [
        (name, reach, row)
        for name, reach in reaches.items()
        for row in reach.backfill.iter_rows(named=True)
    ]
    for number, (name, reach, row) in enumerate(random.Random(seed).sample(published, size), 1):
        print(f"{number}. {name}, {row['relationship']}")
        for label, prefix in (("To", ""), ("From", "origin_")):
            dataset, column = row[f"{prefix}dataset"], row[f"{prefix}column"]
            sql = reach.lineage.columns.filter(dataset=dataset, column=column)["sql"][0]
            print(f"   {label}: {short_name(dataset)}.{column}" + (f"   [{sql}]" if sql else ""))
        print(f"   Text: {' '.join(row['description'].split())}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, required=True, help="holds dbt/*/manifest.json")
    parser.add_argument("--sample", type=int, default=0, help="how many published texts to print")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    reaches = {}
    print("| Project | Described | By name | Published | With proposals |")
    print("|---|--:|--:|--:|--:|")
    for manifest in sorted(arguments.corpus.glob("dbt/*/manifest.json")):
        project = tk.load_dbt(manifest.parent)
        reach = reaches[manifest.parent.name] = tk.propagate(tk.column_lineage(project))
        if by_name := filled_by_name(project):
            counts = (reach.backfill.height, reach.backfill.height + reach.review.height)
            cells = " | ".join(f"{each:,} ({each / by_name:.2f}x)" for each in counts)
            described = share(project.columns["description"].count(), project.columns.height)
            print(f"| {manifest.parent.name} | {described} | {by_name:,} | {cells} |")
    print_sample(reaches, arguments.sample, arguments.seed)


if __name__ == "__main__":
    main()
