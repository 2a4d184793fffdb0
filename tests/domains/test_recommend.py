import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests.domains.projects import by_name, compared, manifest, model, project, several, source


def domains(*nodes):
    return set(compared(*nodes).choose().frame["domain"])


def chain(*folders):
    """Three pipelines, each with one model in every folder."""
    return [
        model(f"{folder}/t{step}_{n}", *([f"t{step - 1}_{n}"] if step else []))
        for step, folder in enumerate(folders)
        for n in range(3)
    ]


JAFFLE = [
    source("app.orders"),
    model("staging/stg_orders", "app.orders"),
    model("marts/orders", "stg_orders"),
]
SUBJECTS = [*several("finance", 4), *several("people", 4)]


def test_domain_first_layout_uses_fqn_and_skips_its_few_layers():
    comparison = compared(
        *SUBJECTS, model("staging/nomis/stg_x"), model("utils/dates"), model("loose")
    )
    choice = comparison.choose()
    assert comparison.recommended == ("fqn", "lineage")
    assert set(choice.frame["domain"]) == {"finance", "people"}
    assert set(choice.unassigned["name"]) == {"stg_x", "dates", "loose"}
    assert "skips a layer (staging, utils)" in repr(choice)


def test_layer_first_layout_takes_the_marts_folders_and_not_the_source_systems():
    choice = compared(
        source("staging/stripe/stripe.payments"),
        model("01_staging/stripe/payments", "stripe.payments"),
        model("01_staging/zendesk/tickets"),
        model("02_intermediate/finance/joined", "payments"),
        model("03_marts/finance/revenue", "joined"),
        model("03_marts/sales/leads"),
    ).choose()
    finance = dict.fromkeys(["stripe.payments", "payments", "joined", "revenue"], "finance")
    assert by_name(choice) == finance | {"leads": "sales"}


@pytest.mark.parametrize(
    "extra",
    [
        several("core/calendar", 3),
        [model("stripe/stg_stripe__a"), model("stripe/stg_stripe__b")],
        [source("stripe.a"), model("stripe/charges", "stripe.a"), model("marts/x", "charges")],
        [model("scorecard/scorecard")],
        [model("lookups_2020/codes", kind="seed")],
        several("edr/alerts", 30, package="elementary", group="edr", tags=["domain:edr"]),
        several("reports_x", 30, package="vendor"),
    ],
    ids=["subfolder", "prefixed", "mirror", "file", "seed", "utility", "installed"],
)
def test_nothing_else_slips_in_beside_good_folders(extra):
    assert domains(*SUBJECTS, *extra) == {"finance", "people"}


@pytest.mark.parametrize(
    "nodes",
    [
        [],
        JAFFLE,
        [model("a"), model("b", version=1)],
        several("shop", 6),
        [*several("v1", 3), *several("v2", 3)],
        chain("bronze", "silver", "gold"),
        [*several("bronze_shop", 3), *several("silver_shop", 3), *several("gold_shop", 3)],
        [model(f"m_{layer}", group=layer) for layer in ("staging", "core", "reporting")],
        chain("cellar", "kitchen", "dining"),
        [*several("staging/stripe", 3), *several("staging/zendesk", 3), *several("marts", 3)],
        [*several("marts/dims", 3), *several("marts/facts", 3)],
        [*several("marts", 20), *several("hackday", 2), *several("oneoff", 2)],
        [*several("marts", 3), model("hackday/a"), model("oneoff/b")],
        [*several("everything", 9), model("stray/a")],
        [model("orders/orders"), model("customers/customers")],
        several("marts", 4, meta={"domain": "shop"}, group="data"),
        [model("a", group="staging"), model("b", group="marts"), model("c", tags=["domain:raw"])],
        [
            *JAFFLE,
            *several("a", 9, package="elementary"),
            *several("b", 9, package="dbt_artifacts"),
        ],
        [*JAFFLE, *several("a", 9, package="watchdog"), *several("b", 9, package="bookkeeper")],
    ],
)
def test_no_signal_gives_an_empty_choice_that_says_how_to_add_one(nodes):
    choice = compared(*nodes).choose()
    assert choice.frame.is_empty()
    assert "no signal" in repr(choice) and "+meta: {domain: finance}" in repr(choice)


def test_advice_names_a_meta_key_that_might_serve():
    nodes = [
        model(f"marts/m{n}", meta={"sector": ["dex", "nft"][n % 2], "id": f"{n}"}) for n in range(6)
    ]
    assert "meta key (sector)" in repr(compared(*nodes))
    assert compared(*nodes, meta_key="sector").recommended == ("meta", "lineage")


def test_domains_that_feed_one_another_are_not_taken_for_layers():
    own_sources = [model("finance/ledger"), model("finance/rates"), model("sales/leads")]
    assert domains(*chain("people", "finance", "sales"), *own_sources) == {
        "people",
        "finance",
        "sales",
    }


def test_a_declared_exception_outranks_the_folder_but_a_default_does_not():
    assert (
        by_name(compared(*SUBJECTS, model("finance/x", meta={"domain": "law"})).choose())["x"]
        == "law"
    )
    assert domains(*(n | {"meta": {"domain": "acme"}} for n in SUBJECTS)) == {"finance", "people"}


def test_a_vague_name_is_a_domain_when_it_is_declared():
    nodes = [model("a", meta={"domain": "core"}), model("b", meta={"domain": "analytics"})]
    assert domains(*nodes) == {"core", "analytics"}


def test_two_schemes_are_never_mixed():
    declared = [
        model(f"{region}/{region}_{domain}", meta={"domain": domain})
        for region in ("emea", "apac")
        for domain in ("hr", "law")
    ]
    comparison = compared(*declared, model("emea/undeclared"))
    assert set(comparison.choose().frame["domain"]) == {"hr", "law"}
    assert "Left fqn: divides the project another way (emea, apac)" in repr(comparison.choose())


def test_groups_serve_unless_they_are_teams_across_better_folders():
    assert domains(model("marts/a", group="hr"), model("marts/b", group="law")) == {"hr", "law"}
    teams = [node | {"group": f"team_{'ab'[n % 2]}"} for n, node in enumerate(SUBJECTS)]
    assert domains(*teams) == {"finance", "people"}


def test_packages_serve_when_they_hold_the_subjects():
    choice = compared(
        model("stg_pay", package="payroll_source"),
        model("pay", "stg_pay", package="payroll"),
        model("marts/leads", package="sales"),
        model("runs", package="elementary"),
        model("overview", "pay", "leads"),
    ).choose()
    assert by_name(choice) == {"stg_pay": "payroll", "pay": "payroll", "leads": "sales"}


def test_each_project_of_a_mesh_is_a_domain():
    paths = [manifest(model(f"marts/{name}_1", package=name), name=name) for name in ("hr", "law")]
    assert by_name(tk.compare_domains(tk.load_dbt(paths)).choose()) == {
        "hr_1": "hr",
        "law_1": "law",
    }


def test_a_slip_is_merged_only_if_another_strategy_shows_it_to_be_one():
    assert domains(*SUBJECTS, model("finance/x", tags=["domain:finances"])) == {"finance", "people"}
    assert domains(*several("austria", 2), *several("austrias", 2)) == {"austria", "austrias"}


@settings(max_examples=20)
@given(
    st.lists(
        st.lists(st.sampled_from(["stg", "02_Marts", "_tmp", "v3", "hr", "law"]), max_size=3),
        max_size=8,
    ),
    st.randoms(),
)
def test_only_subjects_are_recommended_whatever_the_order_of_the_nodes(paths, random):
    nodes = [model("/".join([*path, f"m{n}"])) for n, path in enumerate(paths)]
    found = by_name(compared(*nodes).choose())
    assert set(found.values()) in (set(), {"hr", "law"})
    assert by_name(compared(*random.sample(nodes, len(nodes))).choose()) == found


def test_every_strategy_gets_a_reason():
    comparison = tk.compare_domains(project(*SUBJECTS))
    for strategy in comparison.frame.columns[1:]:
        assert f" {strategy}: " in repr(comparison.choose())


def test_corpus(corpus_project):
    """Model-labelled: of these projects, only one is laid out by subject."""
    loaded = tk.load_dbt(corpus_project)
    comparison = tk.compare_domains(loaded)
    assert comparison.frame["unique_id"].equals(loaded.nodes["unique_id"])
    expected = {"nba", "nfl"} if corpus_project.name == "nba-monte-carlo" else set()
    assert set(comparison.choose().frame["domain"]) == expected
