"""Random sequences of plan, apply, outside edit and undo."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import toolkit as tk
from tests.datahub.catalogue import Catalogue, model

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
