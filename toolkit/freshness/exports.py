"""The flat thresholds as checks for Soda and dbt."""

from abc import ABC, abstractmethod
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from toolkit.errors import ToolkitError
from toolkit.files import to_yaml
from toolkit.freshness.options import span_text, whole_units
from toolkit.warehouse.dialects import DIALECTS

if TYPE_CHECKING:
    from toolkit.freshness.result import Freshness


class Exports(ABC):
    """Each method returns YAML text, for every table that has thresholds."""

    @abstractmethod
    def _results(self) -> list["Freshness"]: ...

    def to_dbt(self) -> str:
        """dbt source YAML, under the source names that `project=` has for the tables."""
        sources: dict[tuple[str, str], list[Any]] = {}
        for found in self._checked():
            schema, name = found.name.schema[-1], found.name.table
            source = schema
            if found.node and found.node["resource_type"] == "source":
                source, name = found.node["fqn"][-2], found.node["name"]
            value, condition = _in_utc(found)
            warn, error = (whole_units(limit) for limit in _limits(found))
            freshness = {
                "warn_after": {"count": warn[0], "period": warn[1]},
                "error_after": {"count": error[0], "period": error[1]},
                "filter": _without_jinja(condition),
            }
            table = {
                "name": _without_jinja(name),
                "identifier": _without_jinja(found.name.table),
                "quoting": {"identifier": True},
                "config": {"loaded_at_field": _without_jinja(value), "freshness": freshness},
            }
            sources.setdefault((source, schema), []).append(table)
        listed = [
            {"name": _without_jinja(source), "schema": _without_jinja(schema), "tables": tables}
            for (source, schema), tables in sources.items()
        ]
        return to_yaml({"version": 2, "sources": listed})

    def to_sodacl(self) -> str:
        """SodaCL for Soda 3. It checks only DATE and timestamp columns; comments name the rest."""
        document: dict[str, Any] = {}
        refusals = []
        for found in self._checked():
            assert found.checked
            encoding = found.sample.encodings[found.checked]
            # Soda 3 reads naive times as UTC, and measures a date from the end of its day.
            shift = timedelta(days=encoding.storage == "date")
            if not encoding.in_utc:
                shift += found.now.astimezone(found.clock.zone).utcoffset() or timedelta(0)
            warn, error = (limit - shift for limit in _limits(found))
            if encoding.storage in ("text", "number") or warn <= timedelta(0):
                held = f"{encoding}" + ("" if encoding.in_utc else f" in {found.clock.zone}")
                refusals.append(
                    f"SodaCL cannot check {found.checked} of {found.table}, which holds {held}. "
                    "Use to_soda_contract() or to_dbt(), or check a view that casts the column."
                )
                continue
            column = DIALECTS[found.engine].name(found.checked)
            limits = {"warn": f"when > {span_text(warn)}", "fail": f"when > {span_text(error)}"}
            document[f"filter {found.relation} [arrived]"] = {"where": _in_utc(found)[1]}
            document[f"checks for {found.relation} [arrived]"] = [{f"freshness({column})": limits}]
        if not document:
            raise ToolkitError(refusals[0])
        # A line break in a name would end the comment.
        return "".join(f"# {' '.join(each.split())}\n" for each in refusals) + to_yaml(document)

    def _checked(self) -> list["Freshness"]:
        typed = [found for found in self._results() if found.checked in found.sample.encodings]
        if checked := [found for found in typed if found.warn_after]:
            return checked
        found = ", ".join(f"{each.table} is {each.status}" for each in self._results()[:3])
        raise ToolkitError(
            f"There is no threshold to export ({found or 'no tables'}). "
            "Name a column with column=, or set limits with with_thresholds()."
        )


def soda_contract(found: "Freshness", data_source: str) -> str:
    value, condition = _in_utc(found)
    checks = [
        {
            "freshness": {
                "qualifier": level,
                "column": found.checked,
                "column_expression": value,
                "filter": condition,
                "threshold": {"unit": unit, "must_be_less_than_or_equal": number, "level": level},
            }
        }
        for level, limit in zip(("warn", "fail"), _limits(found), strict=True)
        for number, unit in [whole_units(limit)]
    ]
    dataset = "/".join([data_source, *found.name.path])
    return to_yaml({"dataset": dataset, "columns": [], "checks": checks})


def logic(found: "Freshness") -> str:
    """SQL for the time of the newest row."""
    assert found.checked
    value = found.sample.encodings[found.checked].timestamp(DIALECTS[found.engine])
    where = f" WHERE {found.options.where}" if found.options.where else ""
    return f"SELECT max({value}) FROM {found.relation}{where}"


def _in_utc(found: "Freshness") -> tuple[str, str]:
    """SQL for the column as both tools read it, and a filter without which future rows pass."""
    assert found.checked
    dialect, encoding = DIALECTS[found.engine], found.sample.encodings[found.checked]
    value, now = encoding.timestamp(dialect), dialect.now
    if encoding.storage == "zoned" and found.engine not in ("mysql", "mariadb"):
        value, now = dialect.name(found.checked), "current_timestamp"
    elif not encoding.in_utc and found.clock.zone.key != "UTC":
        value = dialect.local.format(value, zone=found.clock.zone.key)
    if not value or "toolkit_strptime" in value:
        raise ToolkitError(
            f"Plain SQLite cannot turn {found.checked} of {found.table} into UTC. "
            "Store it as ISO text in UTC."
        )
    where = f" AND ({found.options.where})" if found.options.where else ""
    return value, f"{value} <= {now}{where}"


def _limits(found: "Freshness") -> tuple[timedelta, timedelta]:
    assert found.warn_after and found.error_after
    return found.warn_after, found.error_after


def _without_jinja(text: str) -> str:
    """dbt renders every text as a template."""
    templated = any(mark in text for mark in ("{{", "{%", "{#"))
    return text.replace("{", "{{ '{' }}") if templated else text
