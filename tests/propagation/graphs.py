"""Small lineages, written in a line or drawn at random."""

import polars as pl
from hypothesis import strategies as st

from toolkit.lineage import FACTS, KINDS, Lineage
from toolkit.urns import short_name

EDGE = ["upstream_dataset", "upstream_column", "dataset", "column", "kind"]


def urn(table):
    """`orders` is a dbt table, and `wh:orders` one in the warehouse."""
    platform, _, name = table.rpartition(":")
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform or 'dbt'},db.{name},PROD)"


def column(name):
    """`orders.id`, or just `orders` for its column x."""
    table, _, field = name.partition(".")
    return urn(table), field or "x"


def graph(edges, texts=(), *, siblings=(), bare=(), unresolved=(), tables=None):
    """Edges are chains of copies, such as `a b c, b d`; `a aggregate> b` gives another kind.

    Facts about an edge follow its kind: `a rename+joined+filtered> b`.
    """
    rows, names, texts = [], dict.fromkeys([*texts, *unresolved]), dict(texts)
    for chain in filter(None, edges.split(",")):
        previous, kind = None, "copy"
        for word in chain.split():
            if word.endswith(">"):
                kind = word[:-1]
                continue
            kind, *facts = kind.split("+")
            edge = (kind, *(fact in facts for fact in FACTS))
            rows += [(*column(previous), *column(word), *edge)] if previous else []
            previous, kind, names[word] = word, "copy", None
    columns = [
        (*column(name), texts.get(name), name not in unresolved, name not in bare) for name in names
    ]
    return Lineage(
        _frame(columns, ["dataset", "column", "description", "resolved", "in_schema"]),
        _frame(rows, [*EDGE, *FACTS]),
        _frame([(urn(a), urn(b)) for a, b in siblings], ["dataset", "sibling"]),
        datasets=_frame(
            [(urn(a), b) for a, b in (tables or {}).items()], ["dataset", "description"]
        ),
    )


def name(dataset, field):
    """The inverse of `column`; a table's own description is `orders.*`."""
    return short_name(dataset).removeprefix("dbt:") + {"x": "", None: ".*"}.get(field, f".{field}")


def by_name(frame, value):
    return {name(d, c): v for d, c, v in frame.select("dataset", "column", value).iter_rows()}


def _frame(rows, names):
    return pl.DataFrame(rows, schema=names, orient="row")


@st.composite
def lineages(draw, texts=None, facts=False):
    """Trees of copies, with joins, cycles, loops and siblings; with `facts`, unions too."""
    random = draw(st.randoms(use_true_random=True))
    tables = [f"t{number:02}" for number in range(random.randint(2, 14))]
    names = [
        f"{table}.{field}"
        for table in tables
        for field in random.choice([("f(a,b)", "x"), ("x", "y"), ("x",)])
    ]
    random.shuffle(names)
    pairs = [
        (random.choice(names[: random.choice([2, position])]), name)
        for position, name in enumerate(names)
        if position and random.random() < 0.8
    ]
    pairs += [random.choices(names, k=2) for _ in range(random.randint(0, 4))]
    kinds = ["copy"] * 12 + list(KINDS)
    columns = [
        (
            *column(name),
            (random.choice(texts) if texts else name) if random.random() < 0.25 else None,
            random.random() < 0.95,
            random.random() < 0.9,
        )
        for name in names
    ]
    siblings = [random.sample(tables, 2) for _ in range(random.randint(0, len(tables) // 2))]
    edges = _frame([(*column(a), *column(b), random.choice(kinds)) for a, b in pairs], EDGE)
    if facts and pairs:
        edges = edges.with_columns(
            pl.Series(fact, [random.random() < 0.1 for _ in pairs]) for fact in FACTS
        ).with_columns(union_branch=pl.struct("dataset", "column").is_duplicated())
    return Lineage(
        _frame(columns, ["dataset", "column", "description", "resolved", "in_schema"]),
        edges,
        _frame([(urn(a), urn(b)) for a, b in siblings], ["dataset", "sibling"]),
    )


limits = st.fixed_dictionaries(
    {},
    optional={
        "max_propagation_depth": st.sampled_from([50, 3, 2, 1, 0]),
        "max_propagation_fanout": st.sampled_from([2, 1, 3, 0]),
        "max_propagation_time_millis": st.sampled_from([340, 230, 120, 0]),
        "column_propagation_relationships": st.lists(
            st.sampled_from(["sibling", "upstream", "downstream"]), min_size=1, unique=True
        ),
    },
)
