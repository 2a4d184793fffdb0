"""Real dbt reads what we write, builds with it, and shows the same texts."""

import json
import subprocess

import duckdb
import pytest

import toolkit as tk
from tests.writeback.projects import ROOT, edit, read, write

pytestmark = pytest.mark.full

AWKWARD = "Such as {{ this }}, {% that %} or #1: 'a' \"b\"\n\tand more\n"
FROM_STAGING = "select id, status, note from {{ ref('stg') }}"
PROJECT = {
    "dbt_project.yml": "name: shop\nprofile: shop\nflags: {send_anonymous_usage_stats: false}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}\n",
    "models/docs.md": "{% docs status %}\nHow far the order has got.\n{% enddocs %}\n",
    "models/sources.yml": r"""
        version: 2
        sources:
        - name: raw
          tables:
          - name: orders
            identifier: Orders_2024
            columns:
            - name: id
              description: The number on the receipt.
            - name: status
              description: '{{ doc("status") }}'
            - name: note
              description: "Such as {{ '{{' }} this }}, {{ '{%' }} that %} or
                #1: 'a' \"b\"\n\tand more\n\n"
            - name: Net Amount
              quote: true
              description: |
                In pence.
                Before tax.
        """,
    "models/stg.sql": """
        {{ config(materialized='table', persist_docs={'columns': true}) }}
        select id, status, note, "Net Amount" from {{ source('raw', 'orders') }}
        """,
    "models/marts/orders_v1.sql": FROM_STAGING,
    "models/marts/orders_v2.sql": FROM_STAGING.replace("status,", "status || '!' as status,"),
    "models/marts/orders_v3.sql": FROM_STAGING.replace("note", "'none' as note"),
    "models/marts/towns.sql": "select town from {{ ref('places') }}",
    "models/marts/_marts.yml": """
        version: 2
        models:
            - name: orders
              config:
                  materialized: table
                  contract: {enforced: true}
              columns:
                  - name: id
                    data_type: int
                    meta: &pii {pii: false}
                  - name: status
                    data_type: text
                    meta: *pii
                    data_tests: [not_null]
                    constraints: [{type: not_null}]
                  - {name: note, data_type: text}
              versions:
                  - v: 1
                  - v: 2
                  - v: 3
                    columns:
                        - include: all
                          exclude: [note]
                        - name: note
                          data_type: text
            - name: towns
              columns:
                  - name: town
                    description: Where the shop is.
        """,
    "seeds/places.csv": "town\nLeek\n",
    "snapshots/history.sql": """
        {% snapshot history %}
        {{ config(unique_key='id', strategy='check', check_cols='all') }}
        select id, status from {{ ref('stg') }}
        {% endsnapshot %}
        """,
}
TABLE = """
    create schema raw;
    create table raw.Orders_2024 as
    select i::int as id, 'sent' as status, 'a' as note, 1 as "Net Amount",
        now() - to_hours(i) as loaded_at
    from range(1000) as hours(i)
"""


@pytest.fixture
def dbt(tools):
    def run(*arguments):
        command = [tools / "dbt/bin/dbt", *arguments, "--no-version-check"]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout
        return done.stdout

    write(PROJECT)
    edit("models/marts/_marts.yml", "\n", "\r\n")
    with duckdb.connect(ROOT / "shop.duckdb") as warehouse:
        warehouse.execute(TABLE)
    run("build")
    run("docs", "generate")
    return run


def plan():
    project = tk.load_dbt(ROOT, use_identifiers=True)
    reach = tk.propagate(tk.column_lineage(project), max_propagation_depth=10)
    survey = tk.survey_freshness(ROOT / "shop.duckdb", project=project)
    return tk.plan_dbt(project, reach, survey, root=ROOT)


def descriptions():
    manifest = json.loads(read("target/manifest.json"))
    return {
        f"{key.split('.', 2)[2]}.{name}": column["description"]
        for key, node in (manifest["nodes"] | manifest["sources"]).items()
        for name, column in node["columns"].items()
    }


def test_the_life_of_the_copies(dbt):
    edits = plan()
    assert "skip" not in edits.frame["action"]
    edits.apply()
    dbt("build")
    dbt("docs", "generate")
    texts = descriptions()
    assert texts["stg.note"] == texts["orders.v2.note"] == texts["raw.orders.note"] == AWKWARD
    assert texts["stg.Net Amount"] == texts["raw.orders.Net Amount"] != ""
    assert texts["places.town"] == "Where the shop is."
    assert {texts[f"orders.v{v}.id"] for v in "123"} == {"The number on the receipt."}
    for table in ("stg", "history", "orders.v1", "orders.v3"):
        assert texts[f"{table}.status"] == "How far the order has got."
    assert texts["orders.v2.status"] == texts["orders.v3.note"] == ""
    assert plan().diff == ""

    dbt("source", "freshness")
    [result] = json.loads(read("target/sources.json"))["results"]
    assert result["status"] == "pass" and result["criteria"]["warn_after"]["count"]
    assert tk.load_dbt(ROOT).nodes["warn_after"].count() == 0

    # The warehouse still has the earlier texts, as comments on stg.
    edit("models/docs.md", "How far the order has got.", "Placed or sent.")
    edit("models/sources.yml", "description: The number on the receipt.", "")
    dbt("docs", "generate")
    assert set(plan().frame.select("column", "action").rows()) == {("id", "withdraw")}
    plan().apply()
    dbt("docs", "generate")
    texts = descriptions()
    assert texts["orders.v1.status"] == "Placed or sent."
    assert not any(text for name, text in texts.items() if name.endswith(".id"))
    assert plan().diff == ""
