from pathlib import Path

import pytest
from datahub.emitter.mce_builder import make_user_urn
from datahub.metadata import schema_classes as model

import toolkit as tk
from tests.datahub.catalogue import actions, schema

TAGS = {"publish_as": "tags"}


def steward(text):
    Path("steward.csv").write_text(f"domain,label,description,owners,parent\n{text}\n")
    return {"steward": "steward.csv"}


def test_domains_are_created_with_their_parents_and_owners(cat):
    options = steward("opg,OPG,Guardians,ana@example.org,justice\njustice,Justice,,,")
    receipt = cat.publish(cat.choice(options, a="opg"))
    properties = cat.properties("urn:li:domain:opg")
    assert (properties.name, properties.description) == ("OPG", "Guardians")
    assert cat.properties(properties.parentDomain).name == "Justice"
    [owner] = cat.graph.get_ownership("urn:li:domain:opg").owners
    assert owner.owner == "urn:li:corpuser:ana@example.org"
    assert cat.hub.domains().row(0) == (cat.urn("a"), "OPG", "Justice", "urn:li:domain:opg", True)
    receipt.undo()
    assert cat.listed("domain") == []


def test_a_domain_made_in_the_ui_is_reused_and_left_as_it_is(cat):
    urn = cat.set_domain(None, "Prison")
    cat.publish(cat.choice(steward("prison,Prison,New text,ana,"), a="prison")).undo()
    cat.publish(cat.choice(a="prison"))
    assert cat.listed("domain") == [urn]
    assert cat.graph.get_domain(cat.urn("a")).domains == [urn]
    assert cat.properties(urn) == model.DomainPropertiesClass("Prison")


@pytest.mark.parametrize("urn", [None, "urn:li:domain:prison"])
def test_a_namesake_under_another_parent_is_another_domain(cat, urn):
    other = cat.set_domain(None, "Prison", urn, parent=cat.set_domain(None, "Archive"))
    choice = cat.choice(a="prison")
    cat.publish(choice)
    assert cat.graph.get_domain(cat.urn("a")).domains != [other]
    assert cat.domain("a") == "Prison" and not cat.hub.plan(choice).writes


def test_a_key_that_is_the_id_of_a_domain_means_that_domain(cat):
    cat.set_domain(None, "Money", "urn:li:domain:7f3a")
    cat.publish(cat.choice(a="7f3a"))
    assert cat.domain("a") == "Money" and len(cat.listed("domain")) == 1


def test_a_new_label_renames_our_domain_until_a_person_has(cat):
    cat.publish(cat.choice(a="opg"))
    cat.publish(cat.choice(steward("opg,Public Guardian,,,"), a="opg"))
    assert cat.domain("a") == "Public Guardian"
    properties = cat.properties("urn:li:domain:opg")
    properties.name = "Guardian"
    cat.put("urn:li:domain:opg", properties)
    cat.publish(cat.choice(a="opg", b="opg"))
    assert (cat.domain("a"), cat.domain("b")) == ("Guardian", "Guardian")


def test_awkward_names_stay_text(cat):
    name = "r&d (é, 100%) <script>"
    plan = cat.hub.plan(cat.choice(steward(f'"{name}","{name}",,,'), a=name))
    receipt = plan.apply()
    assert cat.domain("a") == name and "<script>" not in plan._repr_html_()
    receipt.undo()
    assert cat.listed("domain") == []


def test_peoples_domains_stay_unless_overwritten(cat):
    cat.set_domain("a", "Hand")
    cat.set_domain("b", "Hand")
    choice = cat.choice(a="sales", b=None, c="stock")
    assert actions(cat.hub.plan(choice), "domains") == ["skip", "create"]
    cat.publish(choice)
    assert "urn:li:domain:sales" not in cat.listed("domain")
    receipt = cat.publish(choice, overwrite=True)
    assert [*map(cat.domain, "abc")] == ["Sales", "Hand", "Stock"]
    receipt.undo()
    assert cat.domain("a") == "Hand" and not cat.hub.plan(choice).writes


def test_our_own_writes_are_updated_and_retracted_within_the_scope(cat):
    cat.publish(cat.choice(a="sales", b="sales", c="sales"))
    plan = tk.connect(cat.hub.url, cat.hub.token).plan(cat.choice(a="stock", b=None))
    assert actions(plan, "domains") == ["update", "remove"]
    plan.apply()
    assert [*map(cat.domain, "abc")] == ["Stock", None, "Sales"]


def test_an_empty_choice_sweeps_nothing(cat):
    cat.publish(cat.choice(a="sales"))
    plan = cat.hub.plan(cat.choice(a=None, b=None))
    assert not plan.writes and "empty" in repr(plan)


@pytest.mark.parametrize("domains", [[], ["urn:li:domain:sales"]])
def test_our_mark_does_not_outlive_a_persons_removal_or_confirmation(cat, domains):
    cat.publish(cat.choice(a="sales", b="sales"))
    cat.put(cat.urn("a"), model.DomainsClass(domains))
    assert not cat.hub.plan(cat.choice(a="sales", b="sales")).writes
    assert not cat.hub.plan(cat.choice(a=None, b="sales")).writes


@pytest.mark.parametrize(
    ("name", "env", "ours", "option"),
    [
        ("db.main.x", "DEV", {}, "env='DEV'"),
        ("DB.Main.X", "PROD", {}, "convert_urns_to_lowercase=False"),
        ("main.x", "PROD", {}, "include_database_name=False"),
        ("db.main.x", "PROD", {"include_database_name": False}, "include_database_name=True"),
        ("cadet.db.main.x", "PROD", {}, "platform_instance='cadet'"),
        ("db.main.x", "PROD", {"platform_instance": "cadet"}, "platform_instance=None"),
        ("live.db.main.x", "PROD", {"platform_instance": "cadet"}, "platform_instance='live'"),
    ],
)
def test_when_nothing_matches_the_error_names_the_nearest_and_the_option(
    cat, name, env, ours, option
):
    real = f"urn:li:dataset:(urn:li:dataPlatform:dbt,{name},{env})"
    cat.put(real, schema("id"))
    with pytest.raises(tk.ToolkitError, match="Nothing in these results matches") as error:
        cat.hub.plan(cat.choice(urn_options=ours, x="sales"))
    assert f"{real}; load_dbt(..., {option}) would" in str(error.value)


def test_missing_and_soft_deleted_datasets_are_skipped(cat):
    cat.put(cat.urn("b"), model.StatusClass(removed=True))
    plan = cat.hub.plan(cat.choice(a="sales", b="stock", ghost="stock"))
    plan.apply()
    assert plan.skipped["urn"].to_list() == [cat.urn("b"), cat.urn("ghost")]
    assert not cat.graph.exists(cat.urn("ghost"))
    assert cat.listed("domain") == ["urn:li:domain:sales"]


def test_a_container_takes_the_domain_that_its_tables_share(cat):
    for table, container in {"a": "one", "b": "two", "c": "two"}.items():
        twin = cat.urn(table, "hive")
        cat.put(f"urn:li:container:{container}", model.ContainerPropertiesClass(container))
        cat.put(twin, model.ContainerClass(f"urn:li:container:{container}"))
        cat.put(twin, model.UpstreamLineageClass([model.UpstreamClass(cat.urn(table), "COPY")]))
    plan = cat.hub.plan(cat.choice({"containers": True}, a="sales", b="sales", c="stock"))
    plan.apply()
    assert cat.graph.get_domain("urn:li:container:one").domains == ["urn:li:domain:sales"]
    assert cat.graph.get_domain("urn:li:container:two") is None
    assert "sales, stock" in plan.skipped["reason"].item()


def test_tags_sit_beside_peoples_and_only_ours_are_taken_back(cat):
    cat.add_tag("a", "pii")
    first = cat.publish(cat.choice(TAGS, a=["sales", "stock"], b="sales"))
    assert (cat.tags("a"), cat.domain("a")) == (["pii", "sales", "stock"], None)
    cat.add_tag("b", "gold")
    second = cat.publish(cat.choice(TAGS, a="stock", b="sales"))
    assert cat.tags("a") == ["pii", "stock"]
    second.undo()
    cat.add_tag("c", "stock")
    undone = first.undo()
    assert [*map(cat.tags, "abc")] == [["pii"], ["gold"], ["stock"]]
    assert cat.listed("tag") == undone.conflicts["urn"].to_list() == ["urn:li:tag:stock"]


def test_a_tag_that_a_person_took_off_is_not_put_back(cat):
    choice = cat.choice(TAGS, a="sales")
    cat.publish(choice)
    cat.put(cat.urn("a"), model.GlobalTagsClass([]))
    assert actions(cat.hub.plan(choice), "globalTags") == ["skip"]


def test_results_that_disagree_are_refused(cat):
    with pytest.raises(tk.ToolkitError, match="Two results disagree"):
        cat.hub.plan(cat.choice(a="sales"), cat.choice(a="stock"))


def test_overwriting_a_persons_domain_never_costs_the_fields_that_we_lack(cat):
    cat.put("urn:li:domain:1234", model.DomainPropertiesClass("SALES", description="By Ann."))
    cat.publish(choice := cat.choice(a="sales"), overwrite=True)
    assert not cat.hub.plan(choice).writes and not cat.hub.plan(choice, overwrite=True).writes
    assert cat.properties("urn:li:domain:1234") == model.DomainPropertiesClass(
        "Sales", description="By Ann."
    )


def test_a_domain_on_the_warehouse_twin_is_not_hidden(cat):
    twin = cat.urn("a", "hive")
    cat.put(twin, model.UpstreamLineageClass([model.UpstreamClass(cat.urn("a"), "COPY")]))
    cat.put(twin, model.DomainsClass([cat.set_domain(None, "Hand")]))
    assert twin in cat.hub.plan(cat.choice(a="sales")).skipped["reason"].item()
    assert actions(cat.hub.plan(cat.choice(a="sales"), overwrite=True), "domains") == ["create"]


def test_a_folder_does_not_name_an_unrelated_domain_by_its_id(cat, samples):
    cat.set_domain(None, "Health checks", "urn:li:domain:health", cat.set_domain(None, "IT"))
    choice = tk.compare_domains(tk.load_dbt(samples / "target")).choose("fqn")
    urn = choice.assignments.filter(domain="health")["urn"][0]
    cat.put(urn, schema("id"))
    cat.publish(choice)
    assert cat.hub.domains().filter(urn=urn)["label", "parent_label"].row(0) == ("Health", None)


def test_a_deleted_tag_is_not_assigned(cat):
    cat.put("urn:li:tag:sales", model.TagPropertiesClass("Sales"))
    cat.graph.soft_delete_entity("urn:li:tag:sales")
    cat.publish(cat.choice(TAGS, a="sales"))
    assert cat.tags("a") == ["sales-2"]


def test_a_retraction_is_undone_beside_a_later_tag(cat):
    cat.publish(cat.choice(TAGS, a="sales", b="sales"))
    retraction = cat.publish(cat.choice(TAGS, a=None, b="sales"))
    cat.add_tag("a", "pii")
    assert retraction.undo().conflicts.is_empty() and cat.tags("a") == ["pii", "sales"]


def test_undo_finds_a_user_of_the_domain_while_the_index_is_draining(cat):
    receipt = cat.publish(cat.choice(a="sales"))
    cat.set_domain("c", "Sales", "urn:li:domain:sales")
    stale, request = [{"urn": cat.urn(f"t{n}")} for n in range(250)], cat.hub.client.request

    def draining(path, body=None, **query):
        if "relationships" not in path:
            return request(path, body, **query)
        page = [*stale, {"urn": cat.urn("c")}][query["start"] :][:200]
        del stale[:100]
        return {"entities": page}

    cat.hub.client.request = draining
    receipt.undo()
    assert cat.domain("c") == "Sales"


def test_a_tag_of_ours_that_ingestion_deleted_comes_back(cat):
    cat.publish(cat.choice(TAGS, a="sales"))
    cat.graph.soft_delete_entity("urn:li:tag:sales")
    receipt = cat.publish(cat.choice(TAGS, a="sales", b="sales"))
    assert receipt.conflicts.is_empty() and cat.listed("tag") == ["urn:li:tag:sales"]
    assert cat.tags("a") == cat.tags("b") == ["sales"]


@pytest.mark.parametrize("name", ["o'brien@example.org", "josé@example.org", "ana (hr)"])
def test_owners_are_named_as_datahub_names_users(cat, name):
    cat.publish(cat.choice(steward(f"opg,,,{name},"), a="opg"))
    [owner] = cat.graph.get_ownership("urn:li:domain:opg").owners
    assert owner.owner == make_user_urn(name)


def test_a_domain_whose_urn_the_server_would_refuse_costs_only_its_tables(cat):
    plan = cat.hub.plan(cat.choice(a="é" * 200, b="sales"))
    assert plan.apply().conflicts.is_empty() and cat.domain("b") == "Sales"
    assert plan.skipped["urn"].to_list() == [cat.urn("a")]
