"""The recommendation on the ways in which real projects are laid out."""

import gzip
import json
import runpy

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import toolkit as tk
from tests.domains.projects import by_name, compared, model, project, several, source
from toolkit.domains import load_choice


def domains(*nodes, **options):
    return set(compared(*nodes).choose(**options).frame["domain"])


def pipelines(subjects, *steps, **fields):
    """For each subject, three pipelines from a source through paths such as `raw/{}/a`."""
    nodes = []
    for subject in subjects:
        for word in ("daily", "open", "paid"):
            nodes.append(source(f"erp.{subject}_{word}"))
            parent = f"erp.{subject}_{word}"
            for number, step in enumerate(steps):
                path = step.format(s=subject, name=f"t{len(nodes)}x{number}", word=word)
                values = {key: text.format(s=subject) for key, text in fields.items()}
                nodes.append(model(path, parent, **values))
                parent = nodes[-1]["name"]
    return nodes


SUBJECTS = ("ventes", "paie", "stocks")


@pytest.mark.parametrize(
    "steps",
    [
        ["staging/{name}", "pour_appli/{s}/{name}"],
        ["acme/staging/{name}", "acme/marts/{s}/{name}"],
        ["brut/{s}/{name}", "propre/{s}/{name}", "metier/{s}/{name}"],
        ["brut/{s}/{name}", "metier/{s}/{name}", "metier/{s}/{name}", "metier/{s}/{name}"],
        ["{s}/brut/{name}", "{s}/metier/{name}"],
        ["sap/{name}", "pour_appli/{s}/{name}"],
        ["brut/sys_{word}/{name}", "metier/{s}/{name}"],
        ["common/{name}", "workspaces/workspace_{s}/{name}"],
        ["staging/{name}", "warehouse/w_{s}/{name}"],
        ["staging/{name}", "mart_{s}/{name}"],
        ["modelling/{s}/{name}", "reporting/{s}/{name}"],
        ["stg_{s}_{word}", "{s}_{word}"],
        ["staging/{name}", "marts/fct_{s}__{word}"],
        ["staging/{name}", "metier/vw_acme_{s}_{word}"],
    ],
    ids=" > ".join,
)
def test_the_subjects_are_found_at_any_depth_and_in_any_language(steps):
    nodes = pipelines(SUBJECTS, *steps)
    chosen = by_name(compared(*nodes).choose())
    assert set(chosen.values()) == set(SUBJECTS)
    assert chosen[nodes[-1]["name"]] == "stocks"


def test_source_folders_beside_the_layer_that_they_feed_are_not_domains():
    nodes = [*pipelines(["eau"], "insee/{name}", "insee/{name}", "appli/{s}/{name}")]
    nodes += [model("cadastre/parcelles"), *several("cadastre", 9, "parcelles")]
    assert domains(*nodes, *several("appli/sols", 4, "parcelles")) == {"eau", "sols"}


@pytest.mark.parametrize("topics", [("kpi", "board"), ("paie_a", "paie_b")])
def test_a_report_on_top_of_the_domains_does_not_make_feeders_of_them(topics):
    parts = [f"{subject}_{letter}" for subject in SUBJECTS for letter in "abcde"]
    nodes = [model(f"{part[:-2]}/{part}/{part}_{n}") for part in parts for n in range(2)]
    for topic, letter in zip(topics, "ab", strict=True):
        read = ["ventes_a_0", "stocks_a_0"] if topic == "kpi" else []
        nodes += several(f"trimestre/{topic}", 4, f"paie_{letter}_0", *read)
    chosen = by_name(compared(*nodes).choose())
    assert [chosen[f"{subject}_c_0"] for subject in SUBJECTS] == list(SUBJECTS)


def test_subjects_in_a_listed_layer_are_kept_when_another_layer_reads_them():
    nodes = pipelines(SUBJECTS, *["reporting/{s}/{name}"] * 2, "published/for_{word}/{name}")
    assert domains(*nodes) >= set(SUBJECTS)


def test_a_large_domain_is_no_wrapper_where_it_recurs_beside_a_small_one():
    steps = ["modelling/{s}/by_{word}/{name}", "reporting/{s}/by_{word}/{name}"]
    large = pipelines(
        ["care"], *steps * 6, "published/board/{s}/{name}", "published/press/{s}/{name}"
    )
    small = [model("modelling/costs/a"), *several("reporting/costs", 3, "a")]
    assert domains(*large, *small) == {"care", "costs"}


def test_a_prefix_counts_its_names_in_every_layer():
    words = {"bronze": ["raw_feed"], "gold": ["towns", "years"]}
    nodes = [
        model(f"{layer}/{layer}_{s}_{w}") for layer in words for w in words[layer] for s in SUBJECTS
    ]
    assert domains(*nodes, model("gold/paies_total")) == set(SUBJECTS)


def test_a_domain_with_layers_of_its_own_stands_beside_the_marts():
    nodes = [*several("marts/hr", 9), *several("marts/law", 9), *several("hackday", 2)]
    assert domains(*nodes, model("loans/gold/a")) == {"hr", "law", "loans"}


@pytest.mark.parametrize(("large", "loose"), [(42, 0), (6, 18)])
def test_folders_in_marts_need_no_other_evidence(large, loose):
    sizes = {"marts/hr": large, "marts/law": 3, "marts/tax": 3, "marts": loose}
    nodes = [model(f"{f}/t{k}x{n}") for k, f in enumerate(sizes) for n in range(sizes[f])]
    assert domains(*nodes) == {"hr", "law", "tax"}


def test_scratch_folders_are_not_domains():
    assert domains(*several("hr", 3), *several("law", 3), *several("sandbox_ann", 3)) == {
        "hr",
        "law",
    }


def test_the_schema_serves_under_any_target():
    def nodes(target):
        return pipelines(SUBJECTS, "marts/{name}", schema=f"{target}_{{s}}")

    choice = compared(*nodes("prod"), model("marts/loose", schema="prod")).choose()
    assert set(choice.frame["domain"]) == set(SUBJECTS)
    assert compared(*nodes("pr_12")).choose().drift(choice).frame.is_empty()


@pytest.mark.parametrize("key", ["domain", "area"])
def test_bigquery_labels_serve(key):
    labelled = [
        model(f"marts/t{n}", config={"labels": {key: SUBJECTS[n % 3], "env": "prod"}})
        for n in range(6)
    ]
    comparison = compared(*labelled)
    assert comparison.recommended == (f"label:{key}", "lineage")
    assert set(comparison.choose().frame["domain"]) == set(SUBJECTS)
    unlabelled = project(*(node | {"config": {}} for node in labelled))
    assert set(comparison.choose(f"label:{key}").drift(unlabelled).frame["change"]) == {"appeared"}


def test_folders_outrank_the_databases_inside_them():
    nodes = [
        node
        for subject in ("hr", "law")
        for node in pipelines(
            [f"{subject}one", f"{subject}two"], subject + "/{s}/{s}__{word}", schema="{s}"
        )
    ]
    assert domains(*nodes) == {"hr", "law"}


def test_prefixes_that_cut_across_the_lineage_are_one_subject():
    orders = [model(f"orders_{word}") for word in ("open", "paid", "late")]
    customers = [
        model(f"customers_{n}", "orders_open", "orders_paid") for n in ("new", "lost", "top")
    ]
    assert not domains(*orders, *customers)


def test_a_family_is_one_domain_with_subdomains():
    nodes = [
        node
        for name in ("sales_orders", "sales_returns", "hr")
        for node in several(f"marts/{name}", 2)
    ]
    assert domains(*nodes) == {"sales", "hr"}
    assert "sales_returns" in domains(*nodes, overrides={"*returns*": "sales_returns"})
    assert compared(*nodes).choose(subdomains=True).definitions["domain", "label", "parent"].sort(
        "domain"
    ).rows() == [
        ("hr", "Hr", None),
        ("sales", "Sales", None),
        ("sales/orders", "Orders", "sales"),
        ("sales/returns", "Returns", "sales"),
    ]


def test_subdomains_lie_below_a_decorated_folder():
    assert domains(model("marts/w_hr/pay/a"), model("marts/w_law/b"), subdomains=True) == {
        "hr/pay",
        "law",
    }


def test_reporting_is_a_subject_only_where_it_has_data_of_its_own():
    subjects = pipelines(["tax", "land"], "{s}/{s}_{word}")
    own_data = pipelines(["reporting", "model"], "{s}/{name}")
    assert domains(*subjects, *own_data) == {"tax", "land", "reporting", "model"}
    assert domains(*subjects, *several("reporting", 3, "tax_open", "land_open")) == {"tax", "land"}


def test_a_package_that_holds_most_models_is_judged_as_the_project():
    package = pipelines(SUBJECTS, "data_marts/{s}/{name}", package="tuva")
    choice = compared(*package, model("input/claims")).choose()
    assert set(choice.frame["domain"]) == set(SUBJECTS)
    assert "packages:\n    - tuva" in choice.save("d.yml").read_text()


def test_counts_agree_on_the_samples(samples):
    comparison = tk.compare_domains(tk.load_dbt(samples / "target"))
    usable = dict(comparison.coverage["strategy", "usable"].group_by("strategy").sum().rows())
    for strategy, tables, reason in comparison.verdicts.filter("taken")[
        "strategy", "tables", "reason"
    ].rows():
        assert usable[strategy] == tables
        assert strategy == "lineage" or f"on {tables} tables" in reason
    contested = comparison.choose().conflicts["unique_id"].n_unique()
    assert f"{contested} tables in conflict" in repr(comparison)


@pytest.mark.full
def test_accuracy_on_labelled_projects(corpus):
    """Run with -s to see each project's score and domains."""
    folder = corpus / "domains"
    score = runpy.run_path(folder / "score.py")["score"]
    several_subjects = []
    for entry in json.loads((folder / "labels.json").read_text()):
        path = folder / entry["file"]
        frame = tk.compare_domains(tk.load_dbt(path)).choose().frame
        assigned = dict(frame["unique_id", "domain"].rows())
        result = score(json.loads(gzip.decompress(path.read_bytes())), entry["domains"], assigned)
        print(f"{result:.2f} {entry['repo']}: {', '.join(sorted(set(assigned.values())))}")
        if entry["domains"]:
            several_subjects.append(result)
        else:
            assert result == 1, entry["repo"]
    assert min(several_subjects) >= 0.5
    assert sum(several_subjects) / len(several_subjects) >= 0.85


WORDS = [
    "marts",
    "staging",
    "reporting",
    "hr",
    "HR",
    "w_tax",
    "w_tax_x",
    "app",
    "--",
    "é (1)",
    "_x",
]


# Each example takes half a second, which is too slow to shrink.
@settings(max_examples=15, phases=[Phase.generate])
@given(st.data())
def test_any_layout_gives_the_same_in_any_order_and_once_saved(data):
    words = st.lists(st.sampled_from(WORDS), max_size=3)
    nodes = []
    for number, folders in enumerate(data.draw(st.lists(words, min_size=4, max_size=14))):
        earlier = [node["name"] for node in nodes]
        parents = data.draw(st.lists(st.sampled_from(earlier), max_size=2)) if nodes else []
        name = "_".join([*data.draw(words), f"m{number}"])
        nodes.append(model("/".join([*folders, name]), *parents, schema=name.partition("_")[0]))
    choice = compared(*nodes).choose()
    shuffled = project(*data.draw(st.permutations(nodes)))
    assert in_lower_case(tk.compare_domains(shuffled).choose()) == in_lower_case(choice)
    for each in (choice, choice.take() if choice.best_rejected else choice):
        assert in_lower_case(load_choice(each.save("d.yml"), shuffled)) == in_lower_case(each)


def in_lower_case(choice):
    return {name: domain.lower() for name, domain in by_name(choice).items()}


def test_many_loose_reports_do_not_hide_the_subjects():
    nodes = pipelines(SUBJECTS, "staging/{name}", *["marts/{s}/{name}"] * 2)
    assert domains(*nodes, *several("reporting", 200, nodes[-1]["name"])) == set(SUBJECTS)


def test_subjects_side_by_side_on_an_unlisted_layer_are_no_pipeline():
    nodes = pipelines(SUBJECTS, *["vorbereitung/{name}"] * 2, "{s}/{name}")
    assert domains(*nodes) >= set(SUBJECTS)


def test_one_stray_reference_does_not_make_a_layer_of_a_subject():
    nodes = []
    for league in ("nba", "nfl"):
        nodes += [*several(league, 3), *several(f"{league}/final", 12, f"m_{league}_0")]
    nodes[15]["depends_on"]["nodes"].append("m_nba_0")
    nodes += several("hackday", 6, "m_nba_final_0", "m_nfl_final_0")
    assert domains(*nodes) >= {"nba", "nfl"}


def test_a_folder_of_the_marts_subjects_is_a_layer_whatever_its_size():
    nodes = pipelines(["hr", "law"], "marts/{s}/{name}", "ateliers/{s}/{name}")
    chosen = by_name(compared(*nodes, *several("hackday", 9)).choose())
    assert chosen[nodes[-1]["name"]] == "law"


def test_subjects_in_marts_may_build_on_one_another():
    steps = ["marts/clients/{name}", "marts/ventes/{name}"]
    assert domains(*pipelines(["a", "b"], *steps)) == {"clients", "ventes"}


def test_numbered_layers_need_no_lineage():
    folders = [f"{layer}/{s}" for layer in ("L1_inlets", "L2_coves") for s in ("hr", "law")]
    assert domains(*(node for folder in folders for node in several(folder, 3))) == {"hr", "law"}
