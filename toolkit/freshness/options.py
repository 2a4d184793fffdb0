"""The options that every freshness call takes, checked once."""

from datetime import timedelta
from typing import Any

import msgspec

from toolkit.errors import ToolkitError, check_known
from toolkit.files import convert
from toolkit.freshness.timing import as_span
from toolkit.warehouse import QueryOptions


class Options(QueryOptions, frozen=True):
    """`detect_freshness` describes each."""

    holidays: str | None = None
    lag: timedelta | None = None

    @classmethod
    def parse(cls, given: dict[str, Any]) -> "Options":
        check_known(given, cls.__struct_fields__, "There is no freshness option")
        if given.get("method", "random") not in ("random", "limit"):
            raise ToolkitError(f"method is {given['method']!r}. Pass 'random' or 'limit'.")
        lag, on_query = given.get("lag"), given.get("on_query")
        if on_query is not None and not callable(on_query):
            raise ToolkitError("on_query must be a function of the SQL text, such as print.")
        options = convert(given | {"lag": None}, cls, "A freshness option")
        return options if lag is None else msgspec.structs.replace(options, lag=as_span(lag, "lag"))
