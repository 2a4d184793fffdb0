import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests.domains.projects import by_name, compared, manifest, model, project, several, source
from toolkit.domains import LAYERS, load_choice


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
        [model("lookups_2020/codes", kind="seed")],
        several("edr/alerts", 30, package="elementary", group="edr", tags=["domain:edr"]),
        several("reports_x", 8, package="vendor"),
    ],
    ids=["subfolder", "prefixed", "mirror", "seed", "utility", "installed"],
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
        [*several("everything", 19), model("stray/a")],
        [*several("marts/everything", 4), model("hackday/a"), model("oneoff/b")],
        [*(model(f"{name}/{name}") for name in ("orders", "items", "users")), *several("hr", 2)],
        [model(f"raw_vault/{kind}/{kind}_1") for kind in ("hubs", "sats", "pits", "bridges")],
        [model(f"{step}/m_{step}") for step in ("1_load", "2_enrich", "3_deliver", "cubes")],
        chain("1_cellar", "2_kitchen"),
        [
            *JAFFLE,
            source("account.usage", package="watchdog"),
            source("audit.runs", package="bookkeeper"),
            *several("a", 2, "account.usage", package="watchdog"),
            *several("b", 2, "audit.runs", package="bookkeeper"),
        ],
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


def layered(folders, skipping=0, inner=0):
    """Ten pipelines. Some models also read staging, and some read only their own folder."""
    nodes = [model(f"staging/t0_{n}") for n in range(10)]
    for step, folder in enumerate(folders, start=1):
        for n in range(10):
            parents = [f"t{step}_{n - 1}" if n >= 10 - inner else f"t{step - 1}_{n}"]
            nodes.append(model(f"{folder}/t{step}_{n}", *parents, *[f"t0_{n}"] * (n < skipping)))
    return nodes


@pytest.mark.parametrize(("skipping", "inner"), [(3, 0), (10, 0), (0, 5), (5, 5)])
@pytest.mark.parametrize(
    "folders",
    [
        ("building_blocks", "data_products"),
        ("foundation", "insights", "apps"),
        ("entities", "intermediate", "activities"),
    ],
)
def test_untidy_layers_are_still_layers(folders, skipping, inner):
    assert "follow one another" in repr(compared(*layered(folders, skipping, inner)).choose())
    assert not domains(*layered(folders, skipping, inner), *several("hackday", 2))


def test_groups_may_be_layers_too():
    nodes = layered(["entities", "activities"])
    assert not domains(*(node | {"group": node["fqn"][1]} for node in nodes[10:]), *nodes[:10])


@pytest.mark.parametrize("names", [("people", "hr", "law"), ("1_people", "2_hr", "3_law")])
def test_domains_that_all_build_on_one_survive_by_what_else_they_read(names):
    first, *later = names
    nodes = [model("staging/cases"), model(f"{first}/person"), *several(first, 4)]
    nodes += [node for name in later for node in several(name, 6, "person", "cases")]
    assert domains(*nodes) == set(names)


@pytest.mark.parametrize(
    ("nodes", "expected"),
    [
        ([*several("finance", 5), model("hr/a")], {"finance", "hr"}),
        (
            [*several("marts/finance", 12), model("marts/hr/a"), model("marts/law/b")],
            {"finance", "hr", "law"},
        ),
        ([*several("marts/finance", 2), model("marts/orders/orders")], {"finance", "orders"}),
        (
            [
                *several("ledgers", 5, meta={"domain": "finance"}),
                *several("budgets", 5, meta={"domain": "finance"}),
                model("marts/a", tags=["domain:hr"]),
            ],
            {"finance", "hr"},
        ),
        (
            [model("a", meta={"domain": "finance"}), source("x.y", meta={"domain": "hr"})],
            {"finance", "hr"},
        ),
        (
            [
                *(source(f"{name}.t") for name in ("hr", "law")),
                *(model(f"{name}/{name}_1", f"{name}.t") for name in ("hr", "law")),
                model("exports/z", "hr_1"),
            ],
            {"hr", "law"},
        ),
    ],
    ids=["small", "several small", "namesake", "two declarations", "on a source", "exports"],
)
def test_plain_domains_are_found_whatever_their_sizes(nodes, expected):
    assert domains(*nodes) == expected


def test_a_constant_is_reported_with_the_answers_that_were_skipped():
    comparison = compared(*several("marts/arbitrum/live", 2), *several("marts/base/live", 2))
    reason = comparison.verdicts.filter(strategy="folder")["reason"].item()
    assert "one constant (arbitrum)" in reason and "subfolder (live)" in reason
    assert comparison.plot().get_title().startswith("No strategy is recommended")


@pytest.mark.parametrize("name", ["base", "exports", "internal_audit"])
def test_a_subject_can_be_spared_from_the_layers(name):
    nodes = [*several(f"marts/{name}/live", 2), *several("marts/hr", 2)]
    path = compared(*nodes, not_layers=[name.title()]).choose().save("d.yml")
    assert set(load_choice(path, project(*nodes)).frame["domain"]) == {name, "hr"}


def test_a_declared_exception_outranks_the_folder_but_a_default_does_not():
    assert (
        by_name(compared(*SUBJECTS, model("finance/x", meta={"domain": "law"})).choose())["x"]
        == "law"
    )
    assert domains(*(n | {"meta": {"domain": "acme"}} for n in SUBJECTS)) == {"finance", "people"}


def test_a_declared_name_is_refused_only_if_it_is_unmistakably_a_layer():
    kept = {"core", "analytics", "exports", "archives", "public", "internal", "lakes", "int_sales"}
    names = [*kept, "staging", "02_Marts", "gold", "tbd", "kitchen"]
    nodes = [model(f"m{n}", meta={"domain": name}) for n, name in enumerate(names)]
    assert set(compared(*nodes, layers=[*LAYERS, "kitchen"]).choose().frame["domain"]) == kept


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


def test_a_name_that_differs_by_a_letter_is_a_conflict_and_not_a_slip():
    nodes = [
        *several("police", 2),
        *several("courts", 2),
        model("police/x", tags=["domain:policy"]),
    ]
    choice = compared(*nodes).choose()
    assert by_name(choice)["x"] == "policy"
    assert set(choice.conflicts["domain"]) == {"police", "policy"}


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


def test_the_samples_two_forms_of_one_word_are_merged(samples):
    merged = tk.compare_domains(tk.load_dbt(samples / "target")).choose()
    assert "Merged environmental into environment" in repr(merged)
    assert merged.frame["domain"].n_unique() == 5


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
