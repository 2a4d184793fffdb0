"""The flat limits as checks for Soda and dbt."""

from abc import ABC, abstractmethod
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from toolkit.errors import ToolkitError
from toolkit.files import to_yaml
from toolkit.freshness.choice import Limits
from toolkit.freshness.timing import span_text, whole_units
from toolkit.freshness.verdict import Place, Verdict
from toolkit.warehouse import DIALECTS, Encoding, utc_sql

# dbt has no database level on these engines, and "memory" is only DuckDB's name for a frame's.
_WITHOUT_DATABASES = ("sqlite", "mysql", "mariadb", "spark")
_IN_MEMORY = "memory"


class _Exportable(NamedTuple):
    """A check that has all that an export needs."""

    verdict: Verdict
    place: Place
    encoding: Encoding
    limits: Limits

    def in_utc(self) -> tuple[str, str]:
        """SQL for the column as the tools read it, and a filter without which future rows pass."""
        value, now = utc_sql(DIALECTS[self.place.engine], self.encoding, self.verdict.clock)
        where = self.verdict.check.where
        return value, f"{value} <= {now}" + (f" AND ({where})" if where else "")

    def dbt_settings(self) -> dict[str, Any]:
        value, condition = self.in_utc()
        warn, error = (
            {"count": number, "period": unit} for number, unit in map(whole_units, self.limits)
        )
        freshness = {"warn_after": warn, "error_after": error, "filter": condition}
        return {"loaded_at_field": value, "freshness": freshness}


class Exports(ABC):
    """What one table's result and a survey can both export."""

    @abstractmethod
    def _all_verdicts(self) -> list[Verdict]: ...

    def dbt_freshness(self) -> dict[str, dict[str, Any] | None]:
        """Return the `column`, `loaded_at_field` and `freshness` of each dbt source, by unique id.

        A retired check gives None. A source that could not be judged is left out.

        >>> project = tk.load_dbt("data/samples/target")
        >>> warehouse = "data/samples/warehouse.duckdb"
        >>> found = tk.detect_freshness(warehouse, "raw.tenancies", project=project)
        >>> [settings["column"] for settings in found.dbt_freshness().values()]
        ['_loaded_at']
        """
        settings: dict[str, dict[str, Any] | None] = {}
        for verdict in self._all_verdicts():
            if not (verdict.node and verdict.node.is_source):
                continue
            if verdict.check.is_retired:
                settings[verdict.node.unique_id] = None
            elif (check := _exportable(verdict)) and not verdict.check.unread:
                with suppress(ToolkitError):
                    column = {"column": check.encoding.column}
                    settings[verdict.node.unique_id] = column | check.dbt_settings()
        return settings

    def to_dbt(self) -> str:
        """Return dbt source YAML, under the source names that `project=` has for the tables.

        >>> found = tk.detect_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> print(found.to_dbt().partition("  tables:")[0], end="")
        version: 2
        sources:
        - name: raw
          database: warehouse
          schema: raw
        """

        from toolkit.dbt import templates

        sources: dict[tuple[str | None, str, str], dict[str, Any]] = {}
        for check in self._checked():
            database, (_, schema, table) = _dbt_database(check.place), check.place.name.path
            source, name, node = schema, table, check.verdict.node
            if node and node.is_source:
                source, name = node.fqn[-2], node.name
            elif check.place.name.database:
                # Two databases may each have a schema of this name.
                source = f"{database}_{schema}"
            header = {"name": source, "database": database, "schema": schema}
            header = templates.escape({key: value for key, value in header.items() if value})
            entry = {"name": name, "identifier": table, "quoting": {"identifier": True}}
            listed = sources.setdefault((database, schema, source), header | {"tables": []})
            listed["tables"].append(templates.escape(entry | {"config": check.dbt_settings()}))
        return to_yaml({"version": 2, "sources": list(sources.values())})

    def to_sodacl(self) -> str:
        """Return SodaCL for Soda 3. It checks only DATEs and timestamps; comments name the rest.

        >>> found = tk.detect_freshness("data/samples/warehouse.duckdb", "raw.tenancies")
        >>> print(*found.with_thresholds("30h").to_sodacl().splitlines()[-3:], sep="\\n")
        - freshness("_loaded_at"):
            warn: when > 1d6h
            fail: when > 2d12h
        """
        document: dict[str, Any] = {}
        refusals = []
        for check in self._checked():
            encoding, clock, relation = check.encoding, check.verdict.clock, check.place.relation
            # Soda 3 reads naive times as UTC, and measures a date from the end of its day.
            shift = timedelta(days=1 if encoding.storage == "date" else 0)
            if not encoding.in_utc:
                shift += clock.now.astimezone(clock.zone).utcoffset() or timedelta(0)
            warn, error = (limit - shift for limit in check.limits)
            if encoding.storage in ("text", "number") or warn <= timedelta(0):
                zone = "" if encoding.in_utc else f" in {clock.zone}"
                refusals.append(
                    f"SodaCL cannot check {encoding.column} of {check.verdict.table}, which holds "
                    f"{encoding}{zone}. Use to_soda_contract() or to_dbt(), or check a view that "
                    "casts the column."
                )
                continue
            column = DIALECTS[check.place.engine].name(encoding.column)
            limits = {"warn": f"when > {span_text(warn)}", "fail": f"when > {span_text(error)}"}
            document[f"filter {relation} [arrived]"] = {"where": check.in_utc()[1]}
            document[f"checks for {relation} [arrived]"] = [{f"freshness({column})": limits}]
        if not document:
            raise ToolkitError(refusals[0])
        # A line break in a name would end the comment.
        return "".join(f"# {' '.join(each.split())}\n" for each in refusals) + to_yaml(document)

    def _soda_contract(self, data_source: str) -> str:
        [check] = self._checked()
        value, condition = check.in_utc()
        checks = []
        for level, limit in zip(("warn", "fail"), check.limits, strict=True):
            number, unit = whole_units(limit)
            freshness = {
                "qualifier": level,
                "column": check.encoding.column,
                "column_expression": value,
                "filter": condition,
                "threshold": {"unit": unit, "must_be_less_than_or_equal": number, "level": level},
            }
            checks.append({"freshness": freshness})
        dataset = "/".join([data_source, *check.place.name.path])
        return to_yaml({"dataset": dataset, "columns": [], "checks": checks})

    def _checked(self) -> list[_Exportable]:
        verdicts = self._all_verdicts()
        if checks := list(filter(None, map(_exportable, verdicts))):
            return checks
        statuses = ", ".join(f"{verdict.table} is {verdict.status}" for verdict in verdicts[:3])
        raise ToolkitError(
            f"There is no threshold to export ({statuses or 'no tables'}). "
            "Name a column with column=, or set limits with with_thresholds()."
        )


def _exportable(verdict: Verdict) -> _Exportable | None:
    if verdict.place and verdict.encoding and verdict.limits and not verdict.error:
        return _Exportable(verdict, verdict.place, verdict.encoding, verdict.limits)
    return None


def _dbt_database(place: Place) -> str | None:
    database = place.name.path[0]
    is_real = database not in ("", _IN_MEMORY) and place.engine not in _WITHOUT_DATABASES
    return database if is_real else None
