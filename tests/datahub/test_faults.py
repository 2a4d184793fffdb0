"""Every fault must end with nothing lost and nothing doubled."""

import errno
import os
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from datahub.metadata import schema_classes as model

import toolkit as tk
from tests.datahub.catalogue import Catalogue
from tests.datahub.proxy import proxy
from toolkit.datahub import client
from toolkit.datahub.publishing import writer


@pytest.fixture
def results(cat):
    return cat.choice(a="sales", b="sales", c="stock"), cat.reach("Net."), cat.freshness()


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr("urllib3.Retry.get_backoff_time", lambda self: 0)


def assert_published_once(cat, results):
    assert [*map(cat.domain, "abc")] == ["Sales", "Sales", "Stock"]
    assert cat.texts("b") == cat.texts("c") == ["Net."]
    assert (len(cat.listed("domain")), len(cat.listed("assertion"))) == (2, 1)
    held = cat.hub.client.read(map(cat.urn, "abc"), ["domains"])
    assert {aspects["domains"].version for aspects in held.values()} == {"1"}
    assert not cat.hub.plan(*results).writes


def assert_nothing_published(cat):
    assert [*map(cat.domain, "abc"), *cat.texts("b"), *cat.texts("c")] == [None] * 3
    assert cat.listed("domain") == cat.listed("assertion") == []


def saved_receipt(cat):
    [path] = Path("receipts").iterdir()
    return tk.Receipt.load(path, cat.hub)


@pytest.mark.parametrize("fault", [429, 500, 502, 503, 504, "lost reply", "502 after commit"])
def test_every_other_write_fails(cat, results, fault):
    def fail(request):
        if request.number % 2 and isinstance(fault, int):
            return fault, b"busy"
        if request.number % 2:
            request.forward()
            return "drop" if fault == "lost reply" else (502, b"")
        return None

    with proxy(cat.hub.url, fail) as faulty:
        receipt = tk.connect(faulty.url, cat.hub.token).plan(*results).apply()
        assert set(receipt.outcomes) == {"applied"}
        assert_published_once(cat, results)
        assert receipt.undo().conflicts.is_empty()
    assert_nothing_published(cat)


def test_a_write_that_timed_out_and_arrives_late_changes_nothing(cat, results):
    released, arrived = threading.Event(), threading.Event()

    def stall(request):
        if request.number == 1:
            released.wait()
            request.forward()
            arrived.set()
            return "drop"
        return None

    with proxy(cat.hub.url, stall) as faulty:
        tk.connect(faulty.url, cat.hub.token, timeout=1).plan(*results).apply()
        released.set()
        arrived.wait()
    assert_published_once(cat, results)


@pytest.mark.parametrize("then", ["finish", "undo"])
@pytest.mark.parametrize(("status", "said"), [(401, "expired"), (403, "privilege"), (500, "later")])
def test_a_run_that_is_refused_midway_can_be_finished_or_undone(cat, results, status, said, then):
    def refuse(request):
        return (status, str(request.headers).encode()) if request.server.writes > 2 else None

    with proxy(cat.hub.url, refuse) as faulty, pytest.raises(tk.ToolkitError) as error:
        tk.connect(faulty.url, cat.hub.token).plan(*results).apply()
    receipt = saved_receipt(cat)
    assert said in str(error.value) and receipt.path.name in str(error.value)
    printed = "".join(traceback.format_exception(error.value))
    assert cat.hub.token not in printed + receipt.path.read_text()
    assert set(receipt.outcomes) == {"applied", "not applied"}
    getattr(receipt, then)()
    assert_published_once(cat, results) if then == "finish" else assert_nothing_published(cat)


@pytest.mark.parametrize("then", ["finish", "undo"])
def test_one_of_many_batches_in_flight_is_refused(cat, monkeypatch, then):
    monkeypatch.setattr(writer, "WRITE_BATCH", 2)
    monkeypatch.setattr(client, "READ_BATCH", 7)
    tables = {f"t{n}": "sales" for n in range(40)}
    Catalogue(cat.hub, tables)

    def refuse(request):
        return (401, b"") if request.is_write and b"main.t11," in request.body else None

    with proxy(cat.hub.url, refuse) as faulty, pytest.raises(tk.ToolkitError, match="401"):
        tk.connect(faulty.url, cat.hub.token).plan(cat.choice(**tables)).apply()
    receipt = saved_receipt(cat)
    assert set(receipt.outcomes) == {"applied", "not applied"}
    assert getattr(receipt, then)().conflicts.is_empty()
    assert cat.hub.domains()["label"].count() == (40 if then == "finish" else 0)


@pytest.mark.full
def test_the_process_is_killed_mid_apply(cat, results):
    def kill(request):
        if request.number == 3:
            request.forward()
            child.kill()
            return "drop"
        return None

    cat.hub.plan(*results).save("plan.json")
    code = "import toolkit as tk; tk.Plan.load('plan.json', tk.connect()).apply()"
    with proxy(cat.hub.url, kill) as faulty:
        login = {"TOOLKIT_DATAHUB_URL": faulty.url, "TOOLKIT_DATAHUB_TOKEN": cat.hub.token}
        child = subprocess.Popen([sys.executable, "-c", code], env=os.environ | login)
        assert child.wait() != 0
    receipt = saved_receipt(cat)
    assert set(receipt.outcomes) == {"applied", "not applied"}
    receipt.finish()
    assert_published_once(cat, results)
    saved_receipt(cat).undo()
    assert_nothing_published(cat)


def test_two_publishers_at_once_share_the_work(cat, results):
    together = threading.Barrier(2, timeout=30)

    def race(request):
        if request.number in (1, 2):
            together.wait()

    with proxy(cat.hub.url, race) as racing, ThreadPoolExecutor() as pool:
        plans = [tk.connect(racing.url, cat.hub.token).plan(*results) for _ in range(2)]
        one, other = pool.map(tk.Plan.apply, plans)
    assert_published_once(cat, results)
    assert one.conflicts.is_empty() and other.conflicts.is_empty()
    claims = zip(one.record.changes, one.outcomes, other.outcomes, strict=True)
    assert all(pair.count("applied") == 1 for c, *pair in claims if c.aspect != "assertionRunEvent")


@pytest.mark.parametrize("moment", ["before apply", "during the write"])
def test_a_persons_edit_since_planning_is_reported_and_stays(cat, results, moment):
    def edit(request):
        if request.is_write and "/dataset" in request.path and cat.domain("b") is None:
            cat.set_domain("b", "Hand")

    with proxy(cat.hub.url, edit) as racing:
        plan = tk.connect(racing.url, cat.hub.token).plan(*results, overwrite=True)
        if moment == "before apply":
            cat.set_domain("b", "Hand")
        receipt = plan.apply()
        assert [*map(cat.domain, "abc")] == ["Sales", "Hand", "Stock"]
        assert receipt.conflicts["urn"].to_list() == [cat.urn("b")]
        assert "Plan again" in repr(receipt)
        receipt.undo()
    assert [*map(cat.domain, "abc")] == [None, "Hand", None]


def test_what_appears_or_goes_since_planning_is_neither_doubled_nor_revived(cat, results):
    plan = cat.hub.plan(*results)
    cat.set_domain(None, "Sales")
    cat.graph.hard_delete_entity(cat.urn("c"))
    assert plan.apply().conflicts.height == 5
    assert "urn:li:domain:sales" not in cat.listed("domain")
    assert not cat.graph.exists(cat.urn("c")) and not cat.graph.exists(cat.field("c"))
    assert cat.graph.get_aspect(cat.urn("a"), model.DomainsClass) is None


def test_nothing_is_written_if_the_receipt_cannot_be(cat, results, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(tk.ToolkitError, match="No space left"):
        cat.publish(*results)
    assert_nothing_published(cat)


def test_a_write_that_is_acknowledged_but_dropped_is_caught_by_the_read_back(cat):
    def drop(request):
        return (200, b"[]") if request.is_write else None

    with proxy(cat.hub.url, drop) as faulty, pytest.raises(tk.ToolkitError, match="not show"):
        tk.connect(faulty.url, cat.hub.token).plan(cat.reach("Net.")).apply()


def test_a_lagging_index_neither_keeps_nor_doubles_a_domain(cat):
    def lag(request):
        if "relationships" in request.path and "start=0" in request.path:
            return 200, f'{{"entities": [{{"urn": "{cat.urn("a")}"}}]}}'.encode()
        return (200, b'{"entities": []}') if "scroll" in request.path else None

    with proxy(cat.hub.url, lag) as lagging:
        hub, choice = tk.connect(lagging.url, cat.hub.token), cat.choice(a="sales")
        receipt = hub.plan(choice).apply()
        assert not hub.plan(choice).writes
        receipt.undo()
    assert_nothing_published(cat)
