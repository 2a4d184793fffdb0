"""Turns sqlglot's syntax tree into an outline."""

from collections.abc import Iterable

from sqlglot import Dialect, exp

from toolkit.lineage.kinds import Kind
from toolkit.lineage.sql.outline import (
    Cte,
    Gap,
    Item,
    Name,
    Query,
    Select,
    Source,
    Star,
    Table,
    Union,
    Uses,
    With,
)

UNPARSED = "__unparsed__"
PLAINER = "Write that part more plainly, or describe what it makes by hand."
_AGGREGATES = (exp.AggFunc, exp.WithinGroup, exp.Filter)
_FLATTEN_COLUMNS = ["SEQ", "KEY", "PATH", "INDEX", "VALUE", "THIS"]


class Outliner:
    """Outlines one model, noting the tables that it reads."""

    def __init__(self, dialect: Dialect) -> None:
        self.tables: set[Name] = set()
        # sqlglot's `normalize_identifier` does the same, but several times more slowly.
        rule = dialect.normalization_strategy.name
        self._fold = (
            str if rule == "CASE_SENSITIVE" else str.upper if "UPPER" in rule else str.lower
        )
        self._fold_quoted = self._fold if "INSENSITIVE" in rule else str
        self._dialect = type(dialect).__name__.lower()
        self._windows: dict[str, Uses] = {}

    def query(self, node: exp.Expr) -> Query:
        body = self._body(node)
        if not (with_ := node.args.get("with_")):
            return body
        return With([self._cte(cte) for cte in with_.expressions], body)

    def _body(self, node: exp.Expr) -> Query:
        if isinstance(node, exp.Select):
            return self._select(node)
        if isinstance(node, exp.SetOperation):
            return self._union(node)
        if isinstance(node, exp.Pivot):
            return self._pivot(node, self._from(node.this))
        return Select([Star()], self._from(node))

    def _cte(self, cte: exp.CTE) -> Cte:
        name, columns = cte.alias.lower(), self._alias_columns(cte)
        outside, self.tables = self.tables, set()
        query = self.query(cte.this)
        reads_itself = any(len(table) == 1 and table[0].lower() == name for table in self.tables)
        self.tables |= outside

        def named(query: Query) -> Query:
            return Select([Star()], [Source(query, columns=columns)]) if columns else query

        anchor = named(query.branches[0][0]) if reads_itself and isinstance(query, Union) else None
        return Cte(name, named(query), anchor)

    def _union(self, node: exp.Expr) -> Union:
        branches: list[tuple[Query, Kind, bool]] = []
        # A loop, since macros write chains of hundreds of branches.
        while isinstance(node, exp.SetOperation) and not (branches and node.args.get("with_")):
            kind = Kind.EXPRESSION if isinstance(node, exp.Except) else Kind.COPY
            branches.append((self.query(node.expression), kind, bool(node.args.get("by_name"))))
            node = node.this
        return Union([(self.query(node), Kind.COPY, False), *reversed(branches)])

    def _select(self, node: exp.Select) -> Select:
        sources = self._from(node.args["from_"].this) if node.args.get("from_") else []
        sources += self._joined(node)
        if node.args.get("match"):
            sources = [Source(Select([], rest=_unknown("It comes from MATCH_RECOGNIZE.")))]
        outer_windows, self._windows = self._windows, {}
        for window in node.args.get("windows") or ():
            self._windows[window.name.lower()] = self._uses([window])
        select = Select([], sources)
        for item in node.expressions:
            if star := self._star(item):
                select.items.append(star)
            elif isinstance(item, exp.Aliases):
                select.items += [Item(self._name(a), self._uses([item.this])) for a in item.aliases]
            elif _picks_columns(item):
                select.rest = _unknown("The SQL picks columns by a pattern or from a struct.")
            else:
                select.items.append(self._item(item))
        self._windows = outer_windows
        return select

    def _star(self, node: exp.Expr) -> Star | None:
        star = node.this if isinstance(node, exp.Column) else node
        if not isinstance(star, exp.Star) or star.args.get("ilike"):
            return None
        excluded = [column.name.lower() for column in star.args.get("except_") or ()]
        changed = {new.alias.lower(): self._item(new) for new in star.args.get("replace") or ()}
        for new in star.args.get("rename") or ():
            old = new.this.name.lower()
            item = self._item(new)
            changed[old] = Item(item.name, changed.get(old, item).uses)
        return Star(self._parts(node)[:-1] if star is not node else (), excluded, changed)

    def _item(self, node: exp.Expr) -> Item:
        named = node
        while isinstance(named, (exp.Paren, exp.Cast)):
            named = named.this
        name = None
        if isinstance(named, exp.Alias):
            name = self._name(named.args["alias"])
        elif isinstance(named, (exp.Column, exp.Dot)):
            name = self._name(named.this if isinstance(named, exp.Column) else named.expression)
        return Item(None if node.name == UNPARSED else name, self._uses([node], Kind.COPY))

    def _uses(self, nodes: Iterable[exp.Expr], kind: Kind = Kind.EXPRESSION) -> Uses:
        """What the expressions read, each with the strongest change on the way to it."""
        uses: Uses = []
        pending = [(node, kind) for node in nodes]
        while pending:
            node, kind = pending.pop()
            if isinstance(node, (exp.Alias, exp.Paren)):
                pending.append((node.this, kind))
            elif isinstance(node, (exp.Column, exp.Star)):
                uses.append((self._reference(node), kind))
            elif isinstance(node, exp.Query):
                # Its filter and order pick the value, so it is never a plain copy.
                uses.append((self.query(node), max(kind, Kind.EXPRESSION)))
            elif isinstance(node, exp.PositionalColumn) or _is_numbered(node):
                uses += _unknown("The SQL reads a column by its number.")
            elif self._dialect == "duckdb" and _is_method_call(node):
                uses += _unknown("The SQL parser loses the columns in a call such as x.upper().")
            elif not _reads_rows_only(node):
                kind = max(kind, _kind(node))
                pending += [(child, kind) for child in node.iter_expressions()]
                if isinstance(node, exp.Window) and (base := self._windows.get(node.alias.lower())):
                    uses += base
        return uses

    def _reference(self, node: exp.Column | exp.Star) -> Name | Star | Gap:
        if node.name == UNPARSED:
            return Gap("The SQL parser cannot read this column's expression.", PLAINER)
        return self._star(node) or self._parts(node)

    def _from(self, node: exp.Expr) -> list[Source]:
        """The sources in one entry of a FROM clause, which can be a join in parentheses."""
        alias = node.args.get("alias")
        names: Name = (node.alias,) if alias and node.alias else ()
        columns = self._alias_columns(node)
        if isinstance(node, exp.Table) and isinstance(node.this, (exp.Identifier, exp.Dot)):
            self.tables.add(name := self._parts(node))
            sources = [Source(Table(name), names or name, columns)]
        elif isinstance(node, exp.Subquery) and not alias and not isinstance(node.this, exp.Select):
            sources = self._from(node.this)
        elif isinstance(node, exp.Subquery):
            sources = [Source(self.query(node.this), names, columns, self._dialect == "duckdb")]
        elif isinstance(node, (exp.SetOperation, exp.Select, exp.Pivot)):
            return [Source(self.query(node))]
        elif isinstance(node, exp.Lateral) and isinstance(node.this.unnest(), exp.Query):
            sources = [Source(self.query(node.this), names, columns, lateral=True)]
        else:
            sources = [Source(self._function(node, columns), names, lateral=True)]
        for pivot in node.args.get("pivots") or ():
            names = (pivot.alias,) if pivot.alias else sources[0].alias
            sources = [Source(self._pivot(pivot, sources), names, self._alias_columns(pivot))]
        return sources + self._joined(node)

    def _joined(self, node: exp.Expr) -> list[Source]:
        sources: list[Source] = []
        for join in node.args.get("joins") or ():
            if join.kind in ("SEMI", "ANTI"):
                continue
            if join.kind == "ARRAY":
                arrays = map(self._item, [join.this, *join.expressions])
                items = [Item(a.name, [(u, Kind.EXPRESSION) for u, _ in a.uses]) for a in arrays]
                sources.append(Source(Select([*items]), lateral=True))
                continue
            joined = self._from(join.this)
            first = joined[0] if len(joined) == 1 else Source(Select([Star()], joined))
            first.using = [column.name.lower() for column in join.args.get("using") or ()]
            first.side, first.natural = join.side, join.method == "NATURAL"
            sources += [first] if first.using or first.natural else joined
        for lateral in node.args.get("laterals") or ():
            sources += self._from(lateral)
        return sources

    def _function(self, node: exp.Expr, columns: list[str]) -> Select:
        """VALUES, UNNEST or a table function, whose columns are made from its arguments."""
        is_wrapped = isinstance(node, (exp.Table, exp.Lateral, exp.TableFromRows))
        call = node.this.unnest() if is_wrapped else node
        arguments = [
            argument.expression if isinstance(argument, exp.EQ) else argument  # header=true
            for argument in call.iter_expressions()
            if argument.arg_key not in ("alias", "joins", "offset", "pivots")
        ]
        uses = self._uses(arguments)
        if not uses and not isinstance(call, (exp.UDTF, exp.GenerateSeries)):
            # Its arguments are left out, since they can hold a key or a signed URL.
            reason = f"It comes from the table function {call.sql().partition('(')[0].lower()}."
            uses = _unknown(reason, "Declare that data as a dbt source.")
        if isinstance(call, exp.Explode) and self._dialect == "snowflake":
            columns = columns or _FLATTEN_COLUMNS
        items: list[Item | Star] = [Item(name, uses) for name in columns]
        if isinstance(call, exp.Values):
            cells = zip(*(row.expressions or [row] for row in arguments), strict=False)
            items[:] = [Item(n, self._uses(c)) for n, c in zip(columns, cells, strict=False)]
        elif isinstance(call, exp.Unnest) and len(arguments) == len(columns):
            items[:] = [Item(n, self._uses([a])) for n, a in zip(columns, arguments, strict=True)]
        if isinstance(counter := call.args.get("offset"), exp.Identifier):
            items.append(Item(self._name(counter), uses))
        # In BigQuery, the fields of an unnested struct are columns too.
        is_complete = columns and self._dialect != "bigquery"
        return Select(items, rest=None if is_complete else uses)

    def _pivot(self, pivot: exp.Expr, sources: list[Source]) -> Select:
        fields = pivot.args.get("fields") or []
        if pivot.args.get("unpivot"):
            into = pivot.args.get("into")
            made = [into] if into else [*(field.this for field in fields), *pivot.expressions]
            spent = [value for field in fields for value in field.expressions] or pivot.expressions
            names = [name for node in made for name in node.find_all(exp.Identifier)]
            uses = self._uses(spent)
        else:
            values = pivot.args.get("using") or pivot.expressions
            spent = [*values, *pivot.expressions, *(field.this for field in fields)]
            names, uses = pivot.args.get("columns") or [], self._uses(values, Kind.AGGREGATE)
        kept: list[Item | Star] = [
            Star(excluded=[c.name.lower() for node in spent for c in node.find_all(exp.Column)])
        ]
        if group := pivot.args.get("group"):
            kept = [self._item(key) for key in group.expressions]
        items = [Item(self._name(name), uses) for name in names]
        is_listed = names and not any(field.find(exp.PivotAny, exp.Query) for field in fields)
        return Select([*kept, *items], sources, None) if is_listed else Select(kept, sources, uses)

    def _alias_columns(self, node: exp.Expr) -> list[str]:
        alias = node.args.get("alias")
        columns = alias.columns if isinstance(alias, exp.TableAlias) else []
        return [self._name(c.this if isinstance(c, exp.ColumnDef) else c) for c in columns]

    def _parts(self, node: exp.Expr) -> Name:
        assert isinstance(node, (exp.Column, exp.Table))
        return tuple(map(self._name, node.parts))

    def _name(self, node: exp.Expr) -> str:
        """An identifier in the letter case that the dialect gives it."""
        return (self._fold_quoted if node.args.get("quoted") else self._fold)(node.name)


def _unknown(reason: str, remedy: str = PLAINER) -> Uses:
    return [(Gap(reason, remedy), Kind.UNKNOWN)]


def _kind(node: exp.Expr) -> Kind:
    if isinstance(node, (exp.Cast, exp.Convert)):
        # With a format, it can keep as little as the month of a date.
        return Kind.EXPRESSION if node.args.get("format") or node.args.get("style") else Kind.CAST
    return Kind.AGGREGATE if isinstance(node, _AGGREGATES) else Kind.EXPRESSION


def _is_method_call(node: exp.Expr) -> bool:
    return isinstance(node, exp.Dot) and isinstance(node.expression, exp.Func)


def _is_numbered(node: exp.Expr) -> bool:
    return isinstance(node, exp.Parameter) and node.name.isdigit()


def _reads_rows_only(node: exp.Expr) -> bool:
    """`count(*)` and `exists (select * ...)` look at no column."""
    if isinstance(node, exp.Count):
        return isinstance(node.this, exp.Star)
    return isinstance(node, exp.Exists) and isinstance(node.this, exp.Select) and node.this.is_star


def _picks_columns(item: exp.Expr) -> bool:
    """Whether one select item stands for several columns, as `* like 'a%'` and `(row).*` do."""
    if isinstance(item, exp.Alias) or isinstance(item.this, exp.Identifier):
        return False
    has_star = any(isinstance(child, exp.Star) for child in (item, *item.iter_expressions()))
    return (has_star and not isinstance(item, exp.Func)) or item.find(exp.Columns) is not None
