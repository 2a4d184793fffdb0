"""Tables side by side."""

import threading

import pytest

import toolkit as tk
from tests.freshness.tables import every
from toolkit.warehouse import QueryOptions, Table, find_table, open_source, run_on_tables


@pytest.fixture
def database():
    with open_source(every("1h")) as database:
        yield database


def test_work_overlaps_and_answers_keep_their_order(database):
    all_three = threading.Barrier(3, timeout=30)

    def work(number):
        all_three.wait()
        if number == 1:
            raise tk.ToolkitError("one")
        return number

    assert list(map(str, run_on_tables(database, work, range(6), 3))) == ["0", "one", *"2345"]


def test_an_interrupt_cancels_the_running_query(database):
    sent, stopped = threading.Event(), []
    endless = f"(SELECT max(hash(range)) FROM range({10**14})) > 0"
    options = QueryOptions(where=endless, on_query=lambda sql: sent.set())

    def work(number):
        if number == 1:
            sent.wait(30)
            raise KeyboardInterrupt
        with pytest.raises(tk.ToolkitError, match="interrupted"):
            Table(database, find_table(database, None), options).count()
        stopped.append(number)

    with pytest.raises(KeyboardInterrupt):
        run_on_tables(database, work, range(50), 2)
    assert 0 in stopped and len(stopped) < 10
