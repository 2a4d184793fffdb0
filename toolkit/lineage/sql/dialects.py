"""Where warehouses give the same SQL different meanings."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    """How one warehouse reads names.

    Attributes:
        parser: The name of sqlglot's dialect.
        reuses_aliases: An output column can read the alias of an earlier one.
        aliases_hide_columns: An alias, anywhere in a query, can win over a column of its name.
        numbers_repeated_names: A second column called `a` becomes `a_1`.
        tables_are_values: A table's bare name stands for its whole row.
        tables_hide_columns: It does so even where a column has that name too.
        subqueries_are_lateral: A subquery in FROM can read the sources before it.
        unnest_adds_fields: The fields of an unnested struct become columns.
        recursion_is_implicit: A CTE can read itself without the word RECURSIVE.
        renames_table_columns: `from a t (p)` renames a column, and is not a hint or a partition.
        columns_have_methods: `x.f()` may call a method of the column x.
        converts_in_brackets: `x (integer)` converts the column x, though it looks like a call.
        semi_joins_add_columns: The right table of a SEMI or ANTI join can be read.
        flatten_columns: The columns that FLATTEN makes.
        pseudo_columns: A pattern of names that can be read like columns, but that no table has.
        ignored: A pattern of phrases that change neither values nor rows, and are cut out before
            parsing because sqlglot rejects or misreads them.
    """

    parser: str
    reuses_aliases: bool = True
    aliases_hide_columns: bool = False
    numbers_repeated_names: bool = False
    tables_are_values: bool = False
    tables_hide_columns: bool = False
    subqueries_are_lateral: bool = False
    unnest_adds_fields: bool = False
    recursion_is_implicit: bool = False
    renames_table_columns: bool = True
    columns_have_methods: bool = False
    converts_in_brackets: bool = False
    semi_joins_add_columns: bool = False
    flatten_columns: tuple[str, ...] = ()
    pseudo_columns: str = ""
    ignored: str = ""

    def is_pseudo_column(self, name: str) -> bool:
        return re.fullmatch(self.pseudo_columns, name, re.IGNORECASE) is not None


def _spark(parser: str) -> Rules:
    # A quoted name with one of ? * + | in it can be a pattern that picks several columns.
    return Rules(parser, pseudo_columns=r"_metadata|input__file__name|.*[?*+|].*")


def _tsql(parser: str) -> Rules:
    return Rules(
        parser,
        reuses_aliases=False,
        recursion_is_implicit=True,
        renames_table_columns=False,
        columns_have_methods=True,
        pseudo_columns=r"\$.*|(system_|session_)?user|identitycol|rowguidcol",
        ignored=r"(with\s*)?\(\s*nolock\s*\)",
    )


_RULES = [
    Rules(
        "bigquery",
        reuses_aliases=False,
        tables_are_values=True,
        tables_hide_columns=True,
        unnest_adds_fields=True,
        pseudo_columns="_partitiontime|_partitiondate|_table_suffix|_file_name",
        # Every union by name is traced as a full one.
        ignored=r"\bfull(\s+outer)?(?=\s+union\s+\w+\s+by\s+name)",
    ),
    Rules(
        "clickhouse",
        aliases_hide_columns=True,
        semi_joins_add_columns=True,
        pseudo_columns="_(part|part_offset|partition_id|table|database|file|path|shard_num)",
        ignored=r"\binner(?=\s+array\s+join)",
    ),
    Rules(
        "duckdb",
        numbers_repeated_names=True,
        tables_are_values=True,
        subqueries_are_lateral=True,
        columns_have_methods=True,
        pseudo_columns="rowid",
    ),
    Rules("mysql", reuses_aliases=False),
    Rules(
        "oracle",
        reuses_aliases=False,
        recursion_is_implicit=True,
        renames_table_columns=False,
        columns_have_methods=True,
        pseudo_columns="rownum|rowid|level|ora_rowscn|user|uid|(db|session)timezone",
    ),
    Rules(
        "postgres",
        reuses_aliases=False,
        tables_are_values=True,
        pseudo_columns="ctid|tableoid|[xc]min|[xc]max|user",
    ),
    Rules("redshift", pseudo_columns=r"\$.*", ignored=r"\bwith\s+no\s+schema\s+binding\b"),
    Rules(
        "snowflake",
        recursion_is_implicit=True,
        flatten_columns=("SEQ", "KEY", "PATH", "INDEX", "VALUE", "THIS"),
        pseudo_columns=r"metadata\$.*",
    ),
    Rules("sqlite", reuses_aliases=False, recursion_is_implicit=True, pseudo_columns="rowid"),
    Rules(
        "teradata",
        columns_have_methods=True,
        converts_in_brackets=True,
        pseudo_columns="date|time|user|session|database|account|role|profile|partition|rowid|normalize",
        ignored=r"\(\s*title\s+'[^']*'\s*\)|\block(ing)?\s+(\S+\s+){1,2}for\s+access\b",
    ),
    Rules("trino", reuses_aliases=False, pseudo_columns=r"\$.*"),
    *map(_spark, ("databricks", "hive", "spark")),
    *map(_tsql, ("fabric", "tsql")),
]
_RULES_OF_PARSER = {rules.parser: rules for rules in _RULES}
# Any other dbt adapter has the same name as its parser.
_PARSER_OF_ADAPTER = {
    "alloydb": "postgres",
    "athena": "trino",
    "glue": "spark",
    "greenplum": "postgres",
    "impala": "hive",
    "mariadb": "mysql",
    "singlestore": "mysql",
    "sqlserver": "tsql",
    "synapse": "tsql",
    "vertica": "postgres",
}


def rules_of(adapter: str) -> Rules:
    """The rules of the warehouse behind a dbt adapter."""
    parser = _PARSER_OF_ADAPTER.get(adapter, adapter)
    return _RULES_OF_PARSER.get(parser) or Rules(parser)
