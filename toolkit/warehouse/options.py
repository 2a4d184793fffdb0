"""The options that shape every query on a table."""

from typing import Annotated, Any, Literal

import msgspec

from toolkit.warehouse.clock import DAY

MAX_THREADS = 64


class QueryOptions(msgspec.Struct, frozen=True):
    """`sample_datetimes` describes each."""

    n: Annotated[int, msgspec.Meta(ge=1, le=100_000)] = 1000
    method: Literal["random", "limit"] = "random"
    repeats: Annotated[int, msgspec.Meta(ge=1, le=25)] = 5
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    dayfirst: bool | None = None
    where: str | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, le=DAY)] = 300
    on_query: Any = None
    threads: Annotated[int, msgspec.Meta(ge=1, le=MAX_THREADS)] = 8
    max_bytes: Annotated[int, msgspec.Meta(ge=1)] | None = None
