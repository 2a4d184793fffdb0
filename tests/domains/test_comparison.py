import duckdb
import pytest

from tests.domains.projects import by_name, compared, model, source
from toolkit.domains.names import near_duplicates


@pytest.fixture
def comparison():
    return compared(
        source("raw.cells"),
        model("prison/a", "raw.cells", meta={"domain": "Prison"}),
        model("prison/b", "a", meta={"domain": "prisons"}),
        model("courts/c", "b", tags=["domain:courts", "daily", "domain:victims"]),
        model("courts/d", "c"),
        model("staging/e", meta={"domain": "courts"}),
    )


def test_the_frame_holds_raw_answers(comparison):
    assert comparison.frame.columns == [
        "unique_id",
        "fqn",
        "external_location",
        "tag",
        "meta",
        "group",
        "folder",
        "package",
        "lineage",
    ]
    assert by_name(comparison, "fqn")["e"] == "staging"
    assert by_name(comparison, "meta")["a"] == "Prison"
    assert duckdb.sql("select count(fqn) from comparison").fetchall() == [(5,)]


def test_a_model_tagged_with_two_domains_is_a_conflict_that_shows_both(comparison):
    assert by_name(comparison, "tag")["c"] is None
    assert comparison.conflicts.filter(strategy="tag")["name", "domain", "evidence"].rows() == [
        ("c", "courts", "domain:courts, daily, domain:victims"),
        ("c", "victims", "domain:courts, daily, domain:victims"),
    ]


def test_letter_case_layers_and_merged_names_are_not_conflicts(comparison):
    assert set(comparison.conflicts["name"]) == {"c"}
    assert comparison.conflicts.equals(comparison.choose().conflicts)
    assert comparison.conflicts.filter(strategy="fqn")["evidence"].item() == "models/courts/c.sql"


def test_coverage_by_resource_type(comparison):
    assert comparison.coverage.filter(strategy="fqn").drop("strategy").rows() == [
        ("model", 5, 5, 4),
        ("source", 1, 0, 0),
    ]


def test_agreement(comparison):
    assert comparison.agreement.filter(first="meta", second="fqn").row(0)[2:] == (3, 1, 1 / 3)


def test_lineage_inside_a_domain(comparison):
    assert comparison.verdicts.filter(strategy="fqn")["inside"].item() == 2 / 3
    flow = comparison.choose("fqn").flow
    assert flow.rows() == [
        ("courts", "courts", 1),
        ("prison", "courts", 1),
        ("prison", "prison", 1),
    ]


def test_near_duplicates(comparison):
    assert ("prison", 2, "prisons", 1) in comparison.near_duplicates.rows()


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("companies", "company", True),
        ("Data Science", "data_science", True),
        ("finacne", "finance", True),
        ("environment", "environmental", True),
        ("nba", "nfl", False),
        ("region_1", "region_2", False),
        ("probation", "production", False),
    ],
)
def test_which_names_are_alike(first, second, alike):
    assert near_duplicates([first, second]) == [(first, second)] * alike


def test_markup_in_a_name_stays_text():
    comparison = compared(model("a", group="<script>x"), model("b", group="$y$"))
    for result in (
        comparison,
        comparison.choose(),
        comparison.choose().drift(comparison.choose("fqn")),
    ):
        assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;x" in comparison.choose()._repr_html_()
