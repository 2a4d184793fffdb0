"""Random sequences of runs, outside edits and undos, by one dbt project and by two."""

from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import toolkit as tk
from tests.datahub.catalogue import Catalogue, model, schema, write_package
from tests.dbt.manifests import node
from toolkit.datahub.changes import comparable
from toolkit.datahub.client import Write

TABLES = st.sampled_from("abc")
DOMAINS = st.sampled_from(["sales", "stock", None])


class Publishing(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cat = Catalogue(tk.sandbox())
        self.plans, self.receipts = [], []
        self.hand_set, self.hand_written = {}, set()

    def teardown(self):
        self.cat.hub.close()

    def shown(self):
        return [(self.cat.domain(table), self.cat.texts(table)) for table in "abc"]

    @rule(
        domains=st.tuples(DOMAINS, DOMAINS, DOMAINS),
        text=st.sampled_from(["One.", "Two.", None]),
        then=st.sampled_from(["wait", "apply", "apply and undo"]),
    )
    def plan(self, domains, text, then):
        wanted = dict(zip("abc", domains, strict=True))
        results, before = (self.cat.choice(**wanted), self.cat.reach(text)), self.shown()
        self.plans.append(self.cat.hub.plan(*results))
        assert self.shown() == before
        if then != "wait":
            self.receipts.append(self.plans[-1].apply(receipt=False))
            assert self.receipts[-1].conflicts.is_empty()
            assert not self.cat.hub.plan(*results).writes
            for table in wanted.keys() - self.hand_set.keys() if any(domains) else ():
                assert self.cat.domain(table) == (wanted[table] and wanted[table].title())
            for table in {"b", "c"} - self.hand_written:
                assert self.cat.texts(table) == ([text] if text else [])
        if then == "apply and undo":
            self.receipts[-1].undo()
            assert self.shown() == before

    @precondition(lambda self: self.plans)
    @rule(pick=st.integers(0, 9))
    def apply_an_old_plan(self, pick):
        self.receipts.append(self.plans[pick % len(self.plans)].apply(receipt=False))

    @precondition(lambda self: self.receipts)
    @rule(pick=st.integers(0, 9))
    def undo(self, pick):
        self.receipts[pick % len(self.receipts)].undo()

    @rule(table=TABLES, name=st.sampled_from(["Hand", "Sales"]))
    def set_a_domain(self, table, name):
        domains = self.cat.hub.client.scroll("domain", ["domainProperties"])
        named = {held["domainProperties"].value["name"]: urn for urn, held in domains}
        self.cat.set_domain(table, name, named.get(name))
        self.hand_set[table] = name

    @rule(table=TABLES)
    def write_a_description(self, table):
        if table not in self.hand_written:
            entries = [*self.cat.entries(table), model.DocumentationAssociationClass("Hand.")]
            self.cat.put(self.cat.field(table), model.DocumentationClass(entries))
            self.hand_written.add(table)

    @invariant()
    def nothing_is_lost_dangling_or_doubled(self):
        for table, (domain, texts) in zip("abc", self.shown(), strict=True):
            assert domain == self.hand_set.get(table, domain)
            assert texts.count("Hand.") == (table in self.hand_written)
            assert len(texts) - texts.count("Hand.") <= 1
        domains = self.cat.listed("domain")
        assert len({self.cat.properties(u).name for u in domains}) == len(domains)


TestPublishing = Publishing.TestCase
TestPublishing.settings = settings(max_examples=5, stateful_step_count=10)


@pytest.mark.full
class TestLongerSequences(Publishing.TestCase):
    settings = settings(max_examples=40, stateful_step_count=25)


PROJECTS = ("shop", "depot")
FAULTS = ("no catalog", "uncompiled", "lacks the origin", "lacks the mart", "stale steward")
# What a project's people can decide: its mart's domain, its origin's comment, and finance's owner.
DECISIONS = st.tuples(
    st.sampled_from(["finance", "sales", None]),
    st.sampled_from(["In pence.", "In pounds.", None]),
    st.sampled_from(["ana", "bo", ""]),
)
FIRST_DECISION = ("finance", "In pence.", "ana")


def manifest(project, decision, faults=()):
    """A shared source and an origin of the project's own, then a copy, a mart and a ledger."""
    domain, comment, _ = decision

    def made_from(name, parent, *others, **fields):
        sql = f"select x from db.main.{parent['name']}"
        parents = {"nodes": [each["unique_id"] for each in (parent, *others)]}
        return node(f"{project}_{name}", compiled_code=sql, depends_on=parents, **fields)

    shared = node("shared", "source")
    origin = node(f"{project}_origin", compiled_code="select 1 as x")
    copy = made_from("copy", origin)
    mart = made_from("mart", copy, shared, meta={"domain": domain})
    ledger = node(f"{project}_ledger", compiled_code="select 1 as x", meta={"domain": "finance"})
    if "uncompiled" in faults:
        copy["compiled_code"] = None
    lacking = [origin] * ("lacks the origin" in faults) + [mart] * ("lacks the mart" in faults)
    nodes = [each for each in (shared, origin, copy, mart, ledger) if each not in lacking]
    catalog = {each["unique_id"]: {"x": comment if each is origin else None} for each in nodes}
    return write_package(project, *nodes, catalog=None if "no catalog" in faults else catalog)


@cache
def ingested():
    """The proposals that fill a server with both projects, as they first are."""
    project = tk.load_dbt([manifest(name, FIRST_DECISION) for name in PROJECTS])
    with tk.sandbox(project) as hub:
        return hub.client.read([urn for urn, _ in hub.client.scroll("dataset", [])], [])


class TwoProjects(RuleBasedStateMachine):
    """Nothing that a project has published goes or changes, unless that project decides so."""

    def __init__(self):
        super().__init__()
        self.cat = Catalogue(tk.sandbox(), tables="")
        self.cat.hub.client.write(
            [
                Write(urn, name, stored.value, "ingestion", None)
                for urn, aspects in ingested().items()
                for name, stored in aspects.items()
                if name in ("datasetProperties", "schemaMetadata", "siblings")
            ]
        )
        self.decisions = dict.fromkeys(PROJECTS, FIRST_DECISION)
        # The project that wrote each value that is on the server.
        self.authors = {}

    def teardown(self):
        self.cat.hub.close()

    def values(self):
        """What a reader sees, by URN and aspect."""
        kinds = {
            "dataset": ["domains"],
            "schemaField": ["documentation"],
            "domain": ["domainProperties", "ownership"],
        }
        return {
            (urn, name): value
            for kind, names in kinds.items()
            for urn, aspects in self.cat.hub.client.scroll(kind, names)
            for name, stored in aspects.items()
            if (value := comparable(stored.value))
        }

    def run(self, project, faults=()):
        """Publish, and return the plan and the values that it changed or removed."""
        decision = self.decisions[project]
        named = "another" if "stale steward" in faults else project
        row = f"finance,{named},Money,Kept by {project}.,{decision[2]}"
        Path("steward.csv").write_text(f"domain,project,label,description,owners\n{row}")
        loaded = tk.load_dbt(manifest(project, decision, faults))
        choice = tk.compare_domains(loaded).choose("meta", "lineage", steward="steward.csv")
        before = self.values()
        plan = self.cat.hub.plan(choice, tk.propagate(tk.column_lineage(loaded)))
        assert plan.apply(receipt=False).conflicts.is_empty()
        after = self.values()
        lost = {key for key in before if after.get(key) != before[key]}
        assert {self.authors[key] for key in lost} <= {project}
        self.authors = {key: self.authors.get(key, project) for key in after}
        return plan, lost

    @initialize(order=st.permutations(PROJECTS))
    def publish_both(self, order):
        for project in order:
            self.run(project)

    @rule(project=st.sampled_from(PROJECTS), decision=DECISIONS)
    def decide(self, project, decision):
        self.decisions[project] = domain, comment, _ = decision
        described = schema("x")
        described.fields[0].description = comment
        self.cat.put(self.cat.urn(f"{project}_origin"), described)
        plan, _ = self.run(project)
        assert not plan.problems
        label = {"finance": "Money", "sales": "Sales", None: None}[domain]
        assert self.cat.domain(f"{project}_mart") == label
        assert self.cat.texts(f"{project}_mart", "x") == ([comment] if comment else [])

    @rule(project=st.sampled_from(PROJECTS), faults=st.sets(st.sampled_from(FAULTS), max_size=3))
    def run_with_no_decision(self, project, faults):
        plan, lost = self.run(project, faults)
        assert not lost
        has_copies = self.decisions[project][1] is not None
        if has_copies and faults & {"no catalog", "uncompiled", "lacks the origin"}:
            assert plan.problems


TestTwoProjects = TwoProjects.TestCase
TestTwoProjects.settings = settings(max_examples=3, stateful_step_count=6)


@pytest.mark.full
class TestLongerWithTwoProjects(TwoProjects.TestCase):
    settings = settings(max_examples=25, stateful_step_count=15)
