import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit as tk
from tests.domains.projects import by_name, compared, model, project, source
from toolkit.domains import LAYERS, strategies


def answer(strategy, node, **options):
    return compared(node, **options).frame[strategy].item()


SNAPSHOT = model("orders", kind="snapshot")


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (model("prison/nomis/offenders"), "prison"),
        (model("staging/stg_orders"), "staging"),
        (model("orders"), None),
        (model("orders", version=2), None),
        (model("sales/orders", version=2), "sales"),
        (model("orders/orders"), "orders"),
        (model("v1/orders"), None),
        (model("v8_engines/orders"), "v8_engines"),
        (model("a.b") | {"fqn": ["shop", "a", "b"]}, None),
        (model("a.b") | {"fqn": ["shop", "a", "b", "v2"]}, None),
        (model("a.b") | {"fqn": ["shop", "hr", "a", "b"]}, "hr"),
        (model("hr/a.b"), "hr"),
        (source("shop.orders"), None),
        (source("prison/nomis.offenders"), "prison"),
        (model("codes", kind="seed"), None),
        (SNAPSHOT | {"fqn": ["shop", "orders", "orders"]}, None),
        (SNAPSHOT | {"fqn": ["shop", "h", "orders"], "original_file_path": "s/h.sql"}, None),
        (
            SNAPSHOT | {"fqn": ["shop", "hr", "h", "orders"], "original_file_path": "s/hr/h.sql"},
            "hr",
        ),
        (SNAPSHOT | {"fqn": ["shop", "hr", "orders"], "original_file_path": "s/hr/h.yml"}, "hr"),
        (model("orders") | {"fqn": []}, None),
    ],
)
def test_fqn_is_a_folder_and_never_a_file_or_a_version(node, expected):
    assert answer("fqn", node) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"config": {"external_location": "s3://b/domain=prison/t/"}}, "prison"),
        ({"config": {"location": "s3://b/domain_name=prison/t.parquet"}}, "prison"),
        ({"config": {"location_root": "abfss://c@a/Domain=Prison"}}, "Prison"),
        ({"external": {"location": "s3://b/domain=prison/"}}, "prison"),
        ({"meta": {"external_location": "read_csv('s3://b/domain=prison')"}}, "prison"),
        ({"config": {"location": "s3://b/domain=Youth%20Justice/"}}, "Youth Justice"),
        ({"config": {"location": "s3://b/subdomain=wings/"}}, None),
        ({"config": {"location": "s3://b/domain=*/t"}}, None),
        ({"config": {"location": "s3://b/domain=/t"}}, None),
    ],
)
def test_external_location(fields, expected):
    assert answer("external_location", model("a", **fields)) == expected


def test_the_location_key_is_configurable():
    node = model("a", config={"location": "s3://b/domain=x/area.1=prison/"})
    assert answer("external_location", node, location_keys=["area.1"]) == "prison"
    assert (
        answer("external_location", model("a", config={"location": "b/=x"}), location_keys=[])
        is None
    )


@pytest.mark.parametrize(
    "tags",
    [
        ["domain:finance"],
        ["daily", "domain=finance"],
        ["domain_finance"],
        ["Domain: finance"],
        ["domain:finance", "domain_finance"],
    ],
)
def test_tag_spellings(tags):
    assert answer("tag", model("a", tags=tags)) == "finance"


def test_a_bare_tag_counts_only_if_it_is_known():
    node = model("a", tags=["daily", "finance", "domains", "subdomain:x"])
    assert answer("tag", node) is None
    assert answer("tag", node, known_domains=["Finance", "hr"]) == "finance"


@pytest.mark.parametrize(
    ("meta", "key", "expected"),
    [
        ({"domain": " Finance "}, "domain", "Finance"),
        ({"domain": ["finance"]}, "domain", "finance"),
        ({"sector": "dex", "domain": "x"}, "sector", "dex"),
        ({"owner": {"área": "hr"}}, "owner.área", "hr"),
        ({"a.b": "hr"}, "a.b", "hr"),
        ({"it's": "hr"}, "it's", "hr"),
        ({"datahub": {"domain": "urn:li:domain:finance"}}, "domain", "finance"),
        ({"domain": "", "openmetadata": {"domain": "Sales"}}, "domain", "Sales"),
        ({"domain": None, "datahub": {"domain": "hr"}}, "domain", "hr"),
        ({"domain": {"name": "x"}}, "domain", None),
        ({"domain": [1, {"a": 2}]}, "domain", None),
        ({"domain": True}, "domain", None),
        ({"domain": "[EU] Sales"}, "domain", "[EU] Sales"),
        ({"other": {"domain": "x"}, "datahub": "x"}, "domain", None),
    ],
)
def test_meta(meta, key, expected):
    assert answer("meta", model("a", meta=meta), meta_key=key) == expected


@pytest.mark.parametrize(
    "layer",
    [
        "staging",
        "01_staging",
        "stg",
        "_intermediate",
        "Bronze",
        "3-Gold",
        "DataMarts",
        "raw_vault",
        "silver_layer",
        "L2_core",
        "b_int",
        "stg_stripe",
        "_sector",
        "v2",
        "marts/core",
    ],
)
def test_folder_passes_over_a_layer_in_any_spelling(layer):
    assert answer("folder", model(f"{layer}/finance/ledger")) == "finance"
    assert answer("folder", model(f"{layer}/ledger")) is None


@pytest.mark.parametrize(
    "subject",
    ["marketing", "raw_materials", "customer_base", "interest", "core_banking", "données", "財務"],
)
def test_a_subject_that_resembles_a_layer_is_kept(subject):
    assert answer("folder", model(f"marts/{subject}/a")) == subject


def test_layers_can_be_changed():
    node = model("kitchen/base/a")
    assert answer("folder", node, layers=["Kitchen"]) == "base"
    assert answer("folder", node, layers=[*LAYERS, "kitchen"]) is None
    assert answer("folder", model("staging/a"), layers=[]) == "staging"


def test_lineage_reaches_back_only_where_it_is_unambiguous():
    comparison = compared(
        source("stripe.payments"),
        source("crm.people"),
        source("crm.unused"),
        model("rates", kind="seed"),
        model("staging/stripe/stg_payments", "stripe.payments"),
        model("staging/crm/stg_people", "crm.people"),
        model("marts/finance/revenue", "stg_payments", "stg_people", "rates"),
        model("marts/sales/leads", "stg_people", "revenue"),
    )
    found = {name: domain for name, domain in by_name(comparison, "lineage").items() if domain}
    assert found == dict.fromkeys(["stripe.payments", "stg_payments", "rates"], "finance")


def test_lineage_stops_at_a_model_with_several_domains():
    comparison = compared(
        model("staging/stg_a"),
        model("both", "stg_a", tags=["domain:hr", "domain:law"]),
        model("f", "stg_a", "both", tags=["domain:finance"]),
        model("h", tags=["domain:hr"]),
    )
    assert by_name(comparison, "lineage")["stg_a"] is None
    assert "stg_a" not in by_name(comparison.choose("tag", "lineage"))
    assert by_name(comparison.choose(overrides={"both": "finance"}))["stg_a"] == "finance"


@given(st.data())
def test_lineage_matches_a_search_from_each_node(data):
    own = data.draw(st.lists(st.sampled_from([None, None, "a", "b", "c"]), min_size=1, max_size=9))
    node = st.integers(0, len(own) - 1)
    edges = data.draw(st.lists(st.tuples(node, node), max_size=16))
    feeders = data.draw(st.lists(st.booleans(), min_size=len(own), max_size=len(own)))

    def search(start):
        reached = {child for parent, child in edges if parent == start}
        for _ in own:
            reached |= {c for p, c in edges if p in reached and own[p] is None}
        domains = {own[each] for each in reached} - {None}
        return domains.pop() if len(domains) == 1 and feeders[start] else None

    frame = pl.DataFrame(edges, dict.fromkeys(["parent", "child"], pl.UInt32), orient="row")
    found = strategies.lineage(frame, pl.Series(own, dtype=pl.String), pl.Series(feeders))
    assert found.to_list() == [search(start) for start in range(len(own))]


@pytest.mark.parametrize(
    "own",
    [
        lambda n: n["schema"],
        lambda _: pl.col("schema"),
        lambda n: n.to_pandas()["schema"],
        lambda n: [[s] for s in n["schema"]],
    ],
)
def test_a_strategy_of_ones_own_is_compared_and_recommended(own):
    comparison = compared(
        model("a", schema="hr"), model("b", schema="law"), strategies={"schema": own}
    )
    assert by_name(comparison, "schema") == by_name(comparison.choose()) == {"a": "hr", "b": "law"}


def test_a_strategy_may_mix_names_and_lists():
    own = {"mine": lambda _: ["hr", ["hr", "law"], None]}
    comparison = compared(model("a"), model("b"), model("c"), strategies=own)
    assert comparison.frame["mine"].to_list() == ["hr", None, None]
    assert comparison.conflicts["name", "domain"].rows() == [("b", "hr"), ("b", "law")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategies": {"mine": lambda nodes: nodes["nope"]}}, "'mine' failed"),
        ({"strategies": {"mine": lambda _: ["a", "b", "c"]}}, "for each row"),
        ({"strategies": {"mine": lambda _: None}}, "for each row"),
        ({"strategies": {"fqn": strategies.group}}, "taken"),
        ({"strategies": [strategies.group]}, "map new names"),
        ({"layers": "staging"}, "layers"),
        ({"meta_key": 3}, "meta_key"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(tk.ToolkitError, match=message):
        tk.compare_domains(project(model("a"), model("b")), **options)


def test_a_path_is_not_a_project():
    with pytest.raises(tk.ToolkitError, match="load_dbt"):
        tk.compare_domains("target/")
