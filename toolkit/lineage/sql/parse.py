"""Parses models into outlines, within limits and on every core."""

import gc
import logging
import multiprocessing
from collections.abc import Iterator
from itertools import accumulate

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from toolkit.collector import collector_paused
from toolkit.lineage.sql.outline import Gap, Outline
from toolkit.lineage.sql.queries import PLAINER, UNPARSED, Outliner

MAX_SQL_CHARACTERS = 2_000_000
MAX_NESTING = 100
MAX_UNPARSED_COLUMNS = 10
TOO_COMPLEX = Gap(
    f"The SQL is past the limit of {MAX_SQL_CHARACTERS:,} characters or {MAX_NESTING} levels of "
    "nesting, or is too intricate to trace.",
    "Split the model into smaller ones.",
)

# Some nested forms make the parser backtrack exponentially. Ordinary SQL needs under 2 a token.
_NODES_PER_TOKEN = 10
_BATCH_CHARACTERS = 30_000
# A worker takes about as long to start as this much SQL takes to parse.
_CHARACTERS_PER_WORKER = 400_000
_DIALECT_OF_ADAPTER = {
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
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END)
_DEPTH_CHANGE = dict.fromkeys(_OPENING, 1) | dict.fromkeys(_CLOSING, -1)
# What follows these makes no edge, so losing it costs nothing.
_CLAUSES = {TokenType[name] for name in ("GROUP_BY", "HAVING", "ORDER_BY", "QUALIFY", "WHERE")}
_ITEM_ENDS = _CLAUSES | {
    TokenType[name]
    for name in ("COMMA", "EXCEPT", "FROM", "INTERSECT", "R_PAREN", "SEMICOLON", "UNION", "WINDOW")
}
_QUERIES = (exp.Query, exp.Pivot, exp.Values)

Model = tuple[str, str, str]  # key, compiled SQL, dbt adapter


def outline_all(models: list[Model]) -> Iterator[tuple[str, Outline | Gap]]:
    """Each model's key and outline, in any order."""
    import loky

    batches: list[list[Model]] = [[]]
    size = 0
    for model in sorted(models, key=lambda model: -len(model[1])):
        if size > _BATCH_CHARACTERS * len(batches):
            batches.append([])
        batches[-1].append(model)
        size += len(model[1])
    workers = min(loky.cpu_count() - 1, size // _CHARACTERS_PER_WORKER)
    # A daemon, such as a Celery worker, may not start processes.
    if not workers or multiprocessing.current_process().daemon:
        for batch in batches:
            yield from _outline_batch(batch)
        return
    pool = loky.ProcessPoolExecutor(workers)
    futures = [pool.submit(_outline_batch, batch) for batch in batches]
    try:
        # This process works from the other end and never waits, so a slow start costs nothing.
        for future, batch in zip(reversed(futures), reversed(batches), strict=True):
            yield from future.result() if future.done() else _outline_batch(batch)
    finally:
        pool.shutdown(kill_workers=True)


@collector_paused()
def _outline_batch(batch: list[Model]) -> list[tuple[str, Outline | Gap]]:
    # sqlglot warns of SQL that it could not translate to another dialect, which is no concern here.
    logger = logging.getLogger("sqlglot")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        return [(key, outline(sql, adapter)) for key, sql, adapter in batch]
    finally:
        logger.disabled = was_disabled
        gc.collect(0)  # Frees the syntax trees, which are full of cycles.


def outline(sql: str, adapter: str) -> Outline | Gap:
    """The outline of the last query in `sql`, or why there is none."""
    if len(sql) > MAX_SQL_CHARACTERS:
        return TOO_COMPLEX
    dialect = (Dialect.get(_DIALECT_OF_ADAPTER.get(adapter, adapter)) or Dialect)()
    try:
        tokens = dialect.tokenize(sql)
        # The compiled parser follows a chain of := with no check on its stack.
        if max(_depths(tokens), default=0) > MAX_NESTING or sql.count(":=") > 10 * MAX_NESTING:
            return TOO_COMPLEX
        queries = [tree for tree in _parse(tokens, sql, dialect) if isinstance(tree, _QUERIES)]
        if not queries:
            return Gap("The compiled SQL holds no query.", "Describe the columns by hand.")
        outliner = Outliner(dialect)
        return Outline(outliner.query(queries[-1]), outliner.tables)
    except RecursionError:
        return TOO_COMPLEX
    except Exception as error:  # On odd SQL, sqlglot also raises IndexError and the like.
        problem = str(error).partition("\n")[0][:200]
        return Gap(f"The SQL cannot be parsed as {adapter}: {problem}", PLAINER)


def _depths(tokens: list[Token]) -> Iterator[int]:
    return accumulate(_DEPTH_CHANGE.get(token.token_type, 0) for token in tokens)


def _parse(tokens: list[Token], sql: str, dialect: Dialect) -> list[exp.Expr | None]:
    """Parse, putting a marker in the place of each column or filter that the parser rejects."""
    for _ in range(MAX_UNPARSED_COLUMNS):
        try:
            return dialect.parser(max_nodes=_NODES_PER_TOKEN * len(tokens)).parse(tokens, sql)
        except ParseError as error:
            place = [(detail["line"], detail["col"]) for detail in error.errors[:1]]
            at = next((i for i, token in enumerate(tokens) if (token.line, token.col) in place), 0)
            item, is_column = _item_at(tokens, at)
            if not item or tokens[item.start].text == UNPARSED:
                raise
            last = tokens[item][-1]
            is_named = last.token_type is TokenType.IDENTIFIER or last.text.isidentifier()
            alias = [Token(TokenType.ALIAS, "as"), last] if is_column and is_named else []
            tokens[item] = [Token.var(UNPARSED), *alias]
    raise ParseError(f"{MAX_UNPARSED_COLUMNS} or more of its columns are not understood.")


def _item_at(tokens: list[Token], at: int) -> tuple[slice | None, bool]:
    """The innermost item that holds the token `at` or ends before it, and if it is a column."""
    starts: dict[int, tuple[int, bool]] = {}  # by depth, where the item now being read began
    for index, depth in enumerate([0, *_depths(tokens)]):
        kind = tokens[index].token_type if index < len(tokens) else TokenType.SEMICOLON
        if kind is TokenType.FROM and tokens[index - 1].token_type is TokenType.DISTINCT:
            continue
        if kind in _ITEM_ENDS and depth in starts:
            start, is_column = starts.pop(depth)
            if start <= at <= index and start < index:
                return slice(start, index), is_column
            if kind is TokenType.COMMA:
                starts[depth] = index + 1, is_column
        if kind is TokenType.SELECT or kind in _CLAUSES:
            starts[depth] = index + 1, kind is TokenType.SELECT
    return None, False
