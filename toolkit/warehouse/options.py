"""The options that shape every query on a table."""

from typing import Annotated, Any

import msgspec

from toolkit.warehouse.clock import DAY


class QueryOptions(msgspec.Struct, frozen=True):
    """`detect_freshness` describes each."""

    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    where: str | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, le=DAY)] = 300
    on_query: Any = None
