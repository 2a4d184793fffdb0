"""What is written for a description, and what becomes of it over time."""

import re

import pytest
import yaml

import toolkit as tk
from tests.writeback.projects import (
    ROOT,
    STAGING,
    build,
    edit,
    edited_manifest,
    plan,
    read,
    shop,
    shown,
    snapshot,
    write,
    write_back,
)

TEXT = "How far the order has got."
DECLARED = "version: 2\nmodels:\n  - name: stg\n    columns:\n      - name: status\n"
DESCRIBES_AMOUNT = DECLARED.replace("status", "amount\n        description: In pence.")
FINAL = {"models/final.sql": "select status, amount from {{ ref('stg') }}"}
DOCS = {"models/docs.md": "{% docs status %}\nFrom a block.\n{% enddocs %}"}


def reload_with(**fields):
    with edited_manifest() as manifest:
        for node in manifest["nodes"].values():
            node.update(fields)
    return tk.load_dbt(ROOT)


def without_digests(text):
    return re.sub(r'"?\b[0-9a-f]{8}\b"?', "X", text)


def actions(edits):
    return edits.frame.select("table", "column", "action").rows()


def test_a_copy_and_its_mark():
    shop({"models/schema.yml": DECLARED + "        tests: [not_null]  # for now\n"})
    assert actions(write_back()) == [("stg", "status", "add")]
    assert without_digests(read("models/schema.yml")) == DECLARED + (
        f"        description: {TEXT}\n"
        "        tests: [not_null]  # for now\n"
        "        config:\n"
        "          meta:\n"
        "            toolkit_copy: {from: raw.orders.status, digest: X}\n"
    )
    assert shown("stg") == (None, TEXT)


def test_an_older_dbt_gets_the_mark_outside_config():
    shop({"models/schema.yml": DECLARED})
    write_back(version="1.8.2")
    assert "\n        meta:\n          toolkit_copy" in read("models/schema.yml")


@pytest.mark.parametrize(
    "columns",
    [
        "",
        "    columns:\n",
        "    columns: []\n",
        "    columns: [{name: status}]\n",
        '    columns:\n      - name: STATUS\n        description: ""\n',
        "    columns:\n      - description:\n        name: status\n        meta: {pii: no}\n",
        "    columns:\n      - name: status\n        config:\n",
        "    columns:\n    - {name: amount, meta: &m {a: 1}}\n    - name: status\n      meta: *m\n",
        "    columns:\n    - &a {name: amount, tags: [x]}\n    - <<: *a\n      name: status\n",
        "    columns:\n    - &a {name: id, description: ''}\n    - <<: *a\n      name: status\n",
        "    columns:\n    - # a well-known one\n      name: amount\n",
    ],
)
def test_a_copy_follows_its_origin_and_is_withdrawn_with_it(columns):
    shop({"models/schema.yml": "models:\n  - name: stg\n" + columns} | FINAL)
    write_back()
    edit("models/sources.yml", TEXT, "Placed or shipped.")
    assert actions(write_back()) == [("final", "status", "update"), ("stg", "status", "update")]
    assert shown("stg") == shown("final") == (None, "Placed or shipped.")
    edit("models/sources.yml", "description: Placed or shipped.", "")
    assert {action for *_, action in actions(write_back())} == {"withdraw"}
    assert shown("stg") == shown("final") == (None, None)
    assert "toolkit" not in read("models/schema.yml")


@pytest.mark.parametrize(
    "before",
    [
        DECLARED,
        DECLARED + '        description: ""  # fill me in\n',
        "models:\n  - name: stg\n    description: Ours.\n",
    ],
)
def test_withdrawing_restores_the_file(before):
    shop({"models/schema.yml": before})
    write_back()
    plan(reject=["stg.status"]).apply()
    assert read("models/schema.yml") == before


def test_an_entry_of_ours_stays_once_someone_adds_to_it():
    shop()
    write_back()
    edit("models/schema.yml", "- name: status\n", "- name: status\n        tests: [unique]\n")
    plan(reject=["stg.status"]).apply()
    assert read("models/schema.yml").endswith("- name: status\n        tests: [unique]\n")


@pytest.mark.parametrize("theirs", ["Where the order is.", '""'])
def test_an_edited_copy_is_a_persons(theirs):
    shop()
    stale = build()
    write_back()
    edit("models/schema.yml", TEXT, theirs)
    assert plan(stale).diff == ""
    edit("models/sources.yml", TEXT, "Placed or shipped.")
    assert plan().diff == ""
    assert shown("stg") == (theirs.strip('"') or None, None)


def test_text_written_since_the_manifest_was_built_stays():
    shop()
    project = build()
    write({"models/new/any.yaml": DECLARED + "        description: Mine.\n"})
    edits = plan(project)
    assert edits.diff == "" and actions(edits) == [("stg", "status", "skip")]
    assert edits.problems.is_empty()


def test_a_model_deleted_since_the_manifest_was_built_is_a_problem():
    shop({"models/other.sql": "select 1 as one"})
    project = build()
    (ROOT / "models/stg.sql").unlink()
    edits = plan(project)
    assert edits.diff == "" and "manifest is older" in edits.problems["reason"].item()


def test_a_checkout_without_any_sql_still_gets_its_entries():
    shop()
    project = build()
    (ROOT / "models/stg.sql").unlink()
    assert actions(plan(project)) == [("stg", "status", "add")]


def test_a_source_whose_name_jinja_computes():
    shop(DOCS | {"models/schema.yml": DESCRIBES_AMOUNT})
    edit("models/sources.yml", "name: raw", "name: \"{{ var('source', 'raw') }}\"")
    edit("models/sources.yml", TEXT, "\"{{ doc('status') }}\"")
    assert write_back().frame.select("table", "text").sort("table").rows() == [
        ("raw.orders", "In pence."),
        ("stg", "{{ doc('status') }}"),
    ]


@pytest.mark.parametrize("text", [TEXT, "\"{{ doc('status') }}\""])
def test_a_manifest_without_sql_withdraws_nothing(text):
    """`dbt parse` writes such a manifest. It may also be older than the copies."""
    shop(DOCS)
    edit("models/sources.yml", TEXT, text)
    build()
    stale = reload_with(compiled_code=None)
    write_back()
    assert plan(stale).diff == ""
    write({"models/sources.yml": read("models/sources.yml").replace(TEXT, f'"{TEXT}\\n"')})
    build()
    edits = plan(reload_with(compiled_code=None))
    assert edits.diff == "" and edits.problems["column"].to_list() == ["status"]


def test_a_copy_stays_while_its_origin_is_disabled():
    shop({"models/schema.yml": DESCRIBES_AMOUNT})
    write_back()
    with edited_manifest() as manifest:
        manifest["disabled"] = {"model.shop.stg": [manifest["nodes"].pop("model.shop.stg")]}
    edits = plan(tk.load_dbt(ROOT))
    assert edits.diff == "" and edits.problems["column"].to_list() == ["amount"]


def test_a_copy_stays_while_the_sql_cannot_be_read():
    shop()
    write_back()
    write({"models/stg.sql": STAGING + " where ((("})
    assert plan().diff == ""


def test_a_copy_of_a_comment_stays_without_the_catalog_and_is_a_problem():
    shop()
    write_back(comments={"orders": {"amount": "In pence."}})
    (ROOT / "target/catalog.json").unlink()
    edits = plan(tk.load_dbt(ROOT))
    assert edits.diff == "" and edits.problems["column"].to_list() == ["amount"]


def test_without_the_catalog_only_a_column_that_the_sql_names_is_added():
    shop({"models/star.sql": "select * from {{ source('raw', 'orders') }}"})
    build()
    (ROOT / "target/catalog.json").unlink()
    edits = plan(tk.load_dbt(ROOT))
    assert actions(edits) == [("star", "status", "skip"), ("stg", "status", "add")]
    assert "star" not in edits.diff and edits.problems.height == 1


def test_a_copy_goes_when_its_column_is_computed_or_dropped():
    shop()
    write_back()
    write({"models/stg.sql": STAGING.replace("status,", "amount > 0 as status,")})
    assert "-      - name: status" in plan().diff
    write({"models/stg.sql": STAGING.replace("status,", "")})
    assert "-      - name: status" in plan(build(columns=["amount"])).diff


def test_a_copy_goes_when_its_origin_is_deleted():
    shop()
    write_back()
    write({"models/sources.yml": "sources: [{name: raw, tables: [{name: sales}]}]"})
    write({"models/stg.sql": STAGING.replace("orders", "sales")})
    assert actions(write_back()) == [("stg", "status", "withdraw")]


def test_a_final_line_break_is_no_reason_to_update():
    shop()
    write_back()
    edit("models/sources.yml", TEXT, f'"{TEXT}\\n"')
    assert plan().diff == ""


def test_a_copy_goes_up_to_a_source():
    shop(
        {"models/schema.yml": DECLARED.replace("status", "amount\n        description: In pence.")}
    )
    write_back()
    [table] = yaml.safe_load(read("models/sources.yml"))["sources"][0]["tables"]
    assert [each["description"] for each in table["columns"]] == [TEXT, "In pence."]


def test_no_column_is_added_to_the_definition_of_an_external_table():
    shop({"models/schema.yml": DECLARED.replace("status", "amount\n        description: Pence.")})
    edit("models/sources.yml", "name: orders\n", "name: orders\n        external: {location: x}\n")
    assert ("raw.orders", "amount", "skip") in actions(write_back())


@pytest.mark.parametrize(
    "template",
    [
        "{{ doc('status') }}",
        'Note: {{doc("status")}} Really.',
        "From a block. Or: {{ doc('status') }} {{ doc('status') }}",
    ],
)
def test_a_doc_block_stays_a_doc_block(template):
    shop(DOCS)
    edit("models/sources.yml", TEXT, yaml.dump(template, default_style='"').strip())
    write_back()
    [model] = yaml.safe_load(read("models/schema.yml"))["models"]
    assert model["columns"][0]["description"] == template
    edit("models/docs.md", "From a block.", "Rewritten.")
    assert plan().diff == "" and shown("stg")[0] is None and "Rewritten." in shown("stg")[1]
    write(
        {
            "models/sources.yml": re.sub(
                "description: .*", f"description: {TEXT}", read("models/sources.yml")
            )
        }
    )
    write_back()
    assert shown("stg") == (None, TEXT)


def test_a_packages_doc_block_is_used_and_its_files_are_left_alone():
    shop(DOCS | {"dbt_packages/feed/dbt_project.yml": "name: feed\n"})
    write({"dbt_packages/feed/models/sources.yml": read("models/sources.yml")})
    edit("dbt_packages/feed/models/sources.yml", TEXT, "\"{{ doc('status') }}\"")
    write(
        {"models/schema.yml": DECLARED.replace("status", "amount\n        description: In pence.")}
    )
    (ROOT / "models/sources.yml").unlink()
    edits = write_back()
    assert edits.files == ["models/schema.yml"] and "Left out: 1 description" in repr(edits)
    assert "{{ doc('status') }}" in edits.diff and '"feed:raw.orders.status"' in edits.diff

    with edited_manifest() as manifest:
        manifest["docs"]["doc.other.status"] = {"name": "status", "block_contents": "Not ours."}
    assert "+        description: From a block." in plan(tk.load_dbt(ROOT)).diff


def test_text_that_looks_like_jinja_stays_text():
    text = "Such as {{ env_var('KEY') }} or {% this %}: #1\n\tand more\n"
    shop()
    write_back(comments={"orders": {"amount": text}})
    assert shown("stg", "amount") == (None, text)


def test_a_persisted_copy_never_becomes_an_origin():
    persisting = DECLARED.replace(
        "    columns", "    config: {persist_docs: {columns: true}}\n    columns"
    )
    shop({"models/schema.yml": persisting} | FINAL)
    write_back()
    comments = {"stg": {"status": TEXT}}
    edit("models/sources.yml", TEXT, "Placed or shipped.")
    write_back(comments=comments)
    assert shown("final", comments=comments) == (None, "Placed or shipped.")
    edit("models/sources.yml", "description: Placed or shipped.", "")
    write_back(comments=comments)
    assert shown("stg", comments=comments) == shown("final", comments=comments) == (None, None)
    write_back()
    assert read("models/schema.yml").startswith(persisting + "  - name: final")


def test_a_tables_description():
    shop({"models/stg.sql": "select * from {{ source('raw', 'orders') }}"})
    edit("models/sources.yml", "name: orders\n", "name: orders\n        description: Orders.\n")
    plan(datasets_enabled=True).apply()
    stg = build().nodes.filter(name="stg")
    assert stg.select("description", "copied_description", "meta").row(0) == (None, "Orders.", "{}")
    assert plan(datasets_enabled=True).diff == ""


@pytest.mark.parametrize(
    ("entries", "reason"),
    [
        ("  - {name: stg, columns: &c [{name: status}]}\n  - {name: b, columns: *c}\n", "anchor"),
        ("  - {name: b, columns: [&s {name: status}]}\n  - {name: stg, columns: [*s]}\n", "anchor"),
        ("  - &m {name: b, columns: [{name: id}]}\n  - {<<: *m, name: stg}\n", "anchor"),
        ("  - {name: stg, config: {contract: {enforced: true}}}\n", "contract"),
        ("  - {name: stg, columns: [{name: \"{{ var('c') }}\"}]}\n", "Jinja"),
        ("  - {name: stg, columns: [{name: status, description: &d ''}], x: *d}\n", "layout"),
    ],
)
def test_what_cannot_be_edited_safely_is_skipped(entries, reason):
    shop({"models/schema.yml": "models:\n" + entries})
    before, edits = snapshot(), write_back()
    assert snapshot() == before and reason in edits.frame.filter(action="skip")["reason"].item()


@pytest.mark.parametrize(
    ("adapter", "name", "entry"),
    [
        ("snowflake", "AMOUNT", {"name": "amount"}),
        ("snowflake", "Amount", {"name": "Amount", "quote": True}),
        ("postgres", "Net: amount", {"name": "Net: amount", "quote": True}),
        ("postgres", "no", {"name": "no"}),
    ],
)
def test_the_name_of_a_new_column(adapter, name, entry):
    shop({"models/stg.sql": f"select \"{name}\" from {{{{ source('raw', 'orders') }}}}"})
    write_back(columns=[name], comments={"orders": {name: "In pence."}}, adapter=adapter)
    [column] = yaml.safe_load(read("models/schema.yml"))["models"][0]["columns"]
    assert {key: column[key] for key in ("name", "quote") if key in column} == entry


def test_versions_share_a_copy_only_while_it_is_true_of_all():
    model = DECLARED + "        data_type: text\n        tests: [not_null]\n"
    model += "    versions:\n      - v: 1\n      - v: 2\n"
    shop({"models/schema.yml": model, "models/stg_v1.sql": STAGING, "models/stg_v2.sql": STAGING})
    (ROOT / "models/stg.sql").unlink()
    write_back()
    shared = read("models/schema.yml")
    assert shared.count(TEXT) == 1 and shown("stg_v1") == shown("stg_v2") == (None, TEXT)

    write({"models/stg_v2.sql": STAGING.replace("status,", "amount > 0 as status,")})
    write_back()
    assert (shown("stg_v1"), shown("stg_v2")) == ((None, TEXT), (None, None))
    edit("models/schema.yml", "\n        data_type: text", "\n        data_type: varchar")
    write_back()
    [own] = yaml.safe_load(read("models/schema.yml"))["models"][0]["versions"][0]["columns"]
    assert own["data_type"] == "varchar" and "tests" not in own

    write({"models/stg_v2.sql": STAGING})
    write_back()
    assert read("models/schema.yml") == shared.replace("text", "varchar")
