"""Parses models into outlines, within limits and on every core."""

import gc
import logging
import multiprocessing
import re
from collections.abc import Iterator
from itertools import accumulate, repeat
from operator import attrgetter

from sqlglot import Dialect, exp
from sqlglot.errors import ParseError
from sqlglot.tokenizer_core import Token, TokenType

from toolkit.collector import collector_paused
from toolkit.lineage.sql import syntax
from toolkit.lineage.sql.dialects import rules_of
from toolkit.lineage.sql.expressions import UNPARSED
from toolkit.lineage.sql.outline import WRITE_PLAINLY, Gap, Outline
from toolkit.lineage.sql.queries import QueryReader

MAX_SQL_CHARACTERS = 2_000_000
MAX_NESTING = 100
# The compiled parser follows a chain of := with no check on its stack.
MAX_ASSIGNMENTS = 1_000
# Each one costs another parse of the whole model.
MAX_UNPARSED_COLUMNS = 10
TOO_COMPLEX = Gap(
    f"The SQL is past the limit of {MAX_SQL_CHARACTERS:,} characters or {MAX_NESTING} levels of "
    "nesting, or is too intricate to trace.",
    "Split the model into smaller ones.",
)

# Some nested forms make the parser backtrack exponentially. Ordinary SQL needs under 2 a token.
_NODES_PER_TOKEN = 10
# Small enough to share the work out evenly, and large enough to be worth sending to a worker.
_BATCH_CHARACTERS = 30_000
# A worker takes about as long to start as this much SQL takes to parse.
_CHARACTERS_PER_WORKER = 400_000
_MAX_QUOTED_ERROR_CHARACTERS = 200

_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE, TokenType.CASE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE, TokenType.END)
_DEPTH_CHANGE = dict.fromkeys(_OPENING, 1) | dict.fromkeys(_CLOSING, -1)
# What follows these makes no edge, so a part that cannot be parsed can be left out.
_CLAUSES = {TokenType[name] for name in ("GROUP_BY", "HAVING", "ORDER_BY", "QUALIFY", "WHERE")}
_ITEM_ENDS = _CLAUSES | {
    TokenType[name]
    for name in ("COMMA", "EXCEPT", "FROM", "INTERSECT", "R_PAREN", "SEMICOLON", "UNION", "WINDOW")
}
_VALUE_ENDS = {TokenType.STRING, TokenType.NUMBER, TokenType.IDENTIFIER, *_CLOSING}
# The only words that can follow a value inside a condition or an ordering.
_CONTINUING_WORDS = {"and", "or", "not", "is", "in", "like", "ilike", "between", "asc", "desc"}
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
    rules = rules_of(adapter)
    dialect = (Dialect.get(rules.parser) or Dialect)()
    if rules.ignored:
        sql = re.sub(rules.ignored, " ", sql, flags=re.IGNORECASE)
    try:
        tokens = dialect.tokenize(sql)
        if max(_depths(tokens), default=0) > MAX_NESTING or sql.count(":=") > MAX_ASSIGNMENTS:
            return TOO_COMPLEX
        statements = [statement for statement in _parse(tokens, sql, dialect) if statement]
        return _outline_script(statements, QueryReader(dialect, rules))
    except RecursionError:
        return TOO_COMPLEX
    except Exception as error:  # On odd SQL, sqlglot also raises IndexError and the like.
        problem = str(error).partition("\n")[0][:_MAX_QUOTED_ERROR_CHARACTERS]
        return Gap(f"The SQL cannot be parsed as {adapter}: {problem}", WRITE_PLAINLY)


def _outline_script(statements: list[exp.Expr], reader: QueryReader) -> Outline | Gap:
    queries = [statement for statement in statements if isinstance(statement, _QUERIES)]
    if not queries:
        return Gap("The compiled SQL holds no query.", "Describe the columns by hand.")
    for statement in statements:
        makes_function = isinstance(statement, exp.Create) and statement.kind == "FUNCTION"
        if not (makes_function or isinstance(statement, _QUERIES + syntax.OTHER_STATEMENTS)):
            reason = "Beside its query, the SQL has a statement that may change what that reads."
            return Gap(reason, "Move that statement to a hook or to a model of its own.")
        if isinstance(statement, exp.Declare):
            names = statement.find_all(exp.Identifier)
            reader.expressions.variables.update(name.name.lower() for name in names)
    return Outline(reader.query(queries[-1]), reader.tables)


def _depths(tokens: list[Token]) -> Iterator[int]:
    """How many brackets are open after each token."""
    kinds = map(attrgetter("token_type"), tokens)
    return accumulate(map(_DEPTH_CHANGE.get, kinds, repeat(0)))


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
            if not is_column and _runs_into_another_clause(tokens[item]):
                raise
            last = tokens[item][-1]
            is_named = last.token_type is TokenType.IDENTIFIER or last.text.isidentifier()
            alias = [Token(TokenType.ALIAS, "as"), last] if is_column and is_named else []
            tokens[item] = [Token.var(UNPARSED), *alias]
    raise ParseError(f"{MAX_UNPARSED_COLUMNS} or more of its columns are not understood.")


def _runs_into_another_clause(tokens: list[Token]) -> bool:
    """Whether a filter is followed by a clause, such as Oracle's MODEL, that may change values."""
    outside_brackets = (t for t, depth in zip(tokens, _depths(tokens), strict=True) if depth == 0)
    follows_a_value = False
    for token in outside_brackets:
        is_word = token.text[:1].isalpha() and token.token_type is not TokenType.STRING
        continues = token.text.lower() in _CONTINUING_WORDS or token.token_type is TokenType.END
        if token.token_type is TokenType.PIPE_GT or (follows_a_value and is_word and not continues):
            return True
        follows_a_value = token.token_type in _VALUE_ENDS or (is_word and not continues)
    return False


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
