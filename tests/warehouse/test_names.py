"""Finding the table that a user means."""

import duckdb
import pytest

import toolkit as tk
from toolkit.warehouse import NoSuchTable, find_table, name_table, open_source, tables_in


@pytest.fixture(scope="module")
def database():
    with duckdb.connect() as connection:
        connection.execute(
            "ATTACH ':memory:' AS raw; CREATE SCHEMA raw.shop; "
            "CREATE SCHEMA shop; CREATE SCHEMA old"
        )
        for name in ("people", "shop.orders", "old.orders", "raw.shop.orders", 'shop."v1.items"'):
            connection.execute(f"CREATE TABLE {name} (t TIMESTAMP)")
        with open_source(connection) as database:
            yield database


@pytest.mark.parametrize(
    ("wanted", "parts"),
    [
        ("PEOPLE", ("people",)),
        ("memory.main.people", ("people",)),
        ("shop.orders", ("shop", "orders")),
        ('"Shop"."Orders"', ("shop", "orders")),
        ("RAW.shop.orders", ("raw", "shop", "orders")),
        ("shop.v1.items", ("shop", "v1.items")),
        ("v1.items", ("shop", "v1.items")),
    ],
)
def test_a_name_as_people_write_it(database, wanted, parts):
    name = find_table(database, wanted)
    assert name.parts == parts
    assert name_table(database, parts) == name


def test_a_name_that_fits_none_or_several(database):
    for wanted in ("raw.old.orders", "elsewhere.shop.orders", "old.people", ""):
        with pytest.raises(NoSuchTable):
            find_table(database, wanted)
    with pytest.raises(tk.ToolkitError, match="more than one table 'orders'"):
        find_table(database, "orders")


def test_a_schema_of_another_database(database):
    assert [name.label for name in tables_in(database, "raw.SHOP")] == ["raw.shop.orders"]
    assert [name.label for name in tables_in(database, "shop")] == ["shop.orders", "shop.v1.items"]
