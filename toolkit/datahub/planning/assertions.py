"""Plans freshness checks as CUSTOM assertions, each with its latest result."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from toolkit.datahub.changes import CHECK_URN_START, EVENT, Change, aspect_mark, digest
from toolkit.datahub.client import Aspects, Json
from toolkit.datahub.lineage import by_name, field, field_urn, is_deleted
from toolkit.datahub.planning.diff import Diff, set_by_another
from toolkit.freshness import Freshness, Survey, whole_units

_INFO, _PLATFORM = "assertionInfo", "dataPlatformInstance"
# DataHub has no result for a warning. Like its dbt source, we count one as a success.
_PASSING = ("fresh", "warn")


def plan_assertions(diff: Diff, results: Iterable[Freshness | Survey]) -> None:
    """Add the changes that publish some tables' checks and results."""
    rows = []
    for result in results:
        rows += result.checks.rows(named=True)
        if isinstance(result, Survey):
            diff.notes += result.notes
            listed = set(result.checks["table"])
            for table in [table for table in result.errors if table not in listed]:
                diff.miss(table, _INFO, None, result.errors[table], is_problem=True)
    datasets = diff.datasets.read((urn for row in rows for urn in _twins(row)), "schemaMetadata")
    urns = [_assertion_urn(row) for row in rows if _twins(row)]
    stored = diff.client.read(urns, ["assertionKey", _INFO, _PLATFORM, "status", EVENT])
    for row in rows:
        if twins := {urn: datasets[urn] for urn in _twins(row) if urn in datasets}:
            _Check(diff, row, twins, stored.get(_assertion_urn(row), {})).plan()
        elif row["error"] or (row["column"] and not row["is_retired"]):
            _miss(diff, row)


def _miss(diff: Diff, row: Json) -> None:
    """Skip a check with no dataset. That is a problem, unless its table is simply not dbt's."""
    if _twins(row):
        urn = _twins(row)[0]
        reason = diff.datasets.why_absent(urn)
    else:
        urn = row["table"]
        reason = "It is in no dbt project given, so its dataset is unknown. Give it a urn=."
    is_problem = bool(row["error"] or _twins(row))
    diff.miss(urn, _INFO, row["description"], row["error"] or reason, is_problem=is_problem)


class _Check:
    """One table's row of `Survey.checks`, beside its assertion on the server."""

    def __init__(self, diff: Diff, row: Json, twins: dict[str, Aspects], stored: Aspects) -> None:
        self.diff, self.row, self.twins, self.stored = diff, row, twins, stored
        self.urn, self.dataset = _assertion_urn(row), next(iter(twins))
        self.reason = f"The freshness of {row['table']}."
        # Deleting an assertion in the UI leaves its results, so only its key shows that it exists.
        self.exists = "assertionKey" in stored
        self.is_live = self.exists and not is_deleted(stored)
        self.mark = aspect_mark(stored.get(_INFO))

    def plan(self) -> None:
        diff, row = self.diff, self.row
        has_limits = row["column"] is not None and row["error_after"] is not None
        is_anothers = self.is_live and bool(self.mark) and not diff.owns(self.mark)
        if row["is_retired"]:
            if self.is_live and not is_anothers:
                self._set_status(removed=True, reason=f"{row['table']} has no check now.")
        elif is_anothers and not (diff.overwrite and has_limits):
            diff.skip(self.urn, _INFO, set_by_another(self.mark))
        elif has_limits and row["status"] != "failed":
            if self._define():
                self._report(row["error"])
        elif self.is_live:
            # A table that has lost its times may be in trouble. Only the user's word ends a check.
            self._report(
                row["error"]
                or f"The status of {row['table']} is now {row['status']}, so it cannot be judged. "
                "To retire its check, set its `column: null` in the saved choice."
            )
        elif row["error"]:
            diff.skip(self.dataset, _INFO, row["error"], is_problem=True)
        elif row["column"] is not None:
            diff.skip(self.urn, _INFO, f"{row['table']} has too little history for a threshold.")

    def _define(self) -> bool:
        """Plan the assertion itself. False if a person has soft-deleted it."""
        want, urn, stored = self.diff.want, self.urn, self.stored
        want(
            urn,
            _INFO,
            stored.get(_INFO),
            self._info(),
            self.reason,
            lambda info: info.get("description", ""),
            needs=[self.dataset, urn] if self.exists else [self.dataset],
            makes_entity=not self.exists,
        )
        platform = {"platform": self.dataset.removeprefix("urn:li:dataset:(").partition(",")[0]}
        want(urn, _PLATFORM, stored.get(_PLATFORM), platform, self.reason, _platform, needs=[urn])
        return self._set_status(removed=False, reason=self.reason).action != "skip"

    def _info(self) -> Json:
        row = self.row
        check = {"type": "Freshness", "entity": self.dataset}
        if row["logic"]:
            check["logic"] = row["logic"]
        # dbt's ingestion gives the warehouse's twin no columns, so either twin's will do.
        columns = (
            field_urn(twin, column["fieldPath"])
            for twin, dataset in self.twins.items()
            for name, column in by_name(dataset).items()
            if name.lower() == row["column"].lower()
        )
        if column_urn := next(columns, None):
            check["field"] = column_urn
        return {
            "type": "CUSTOM",
            "source": {"type": "EXTERNAL"},
            "description": row["description"],
            "customProperties": {"column": row["column"]}
            | _threshold("warn_after", row["warn_after"])
            | _threshold("error_after", row["error_after"]),
            "customAssertion": check,
        }

    def _set_status(self, removed: bool, reason: str) -> Change:
        return self.diff.want(
            self.urn,
            "status",
            self.stored.get("status"),
            {"removed": removed},
            reason,
            lambda status: None if status.get("removed") else "active",
            needs=[self.urn],
        )

    def _report(self, error: str | None) -> None:
        """Plan this run's result. An error is one too, so that an old pass does not stay on top."""
        diff, latest, event = self.diff, self.stored.get(EVENT), self._event(error)
        if field(self.stored, EVENT, "result") == event["result"]:
            event = self.stored[EVENT].value
        if latest and latest.value["timestampMillis"] > event["timestampMillis"]:
            diff.skip(self.urn, EVENT, "The server has a later result.")
        else:
            reason = error or self.reason
            needs = [self.urn]
            diff.want(
                self.urn, EVENT, latest, event, reason, _result, needs=needs, keeps_others=True
            )
        if error:
            diff.report(self.dataset, EVENT, error)

    def _event(self, error: str | None) -> Json:
        """A table that has limits and no time to measure, such as an emptied one, fails."""
        row = self.row
        # A result dated in the future would stay on top of all the real ones until then.
        millis = min(round(row["now"].timestamp() * 1000), self.diff.millis)
        times = {name: row[name] for name in ("now", "newest", "deadline")}
        details = {name: at.isoformat() for name, at in times.items() if isinstance(at, datetime)}
        if row["held_up_by"]:
            details["held_up_by"] = ", ".join(row["held_up_by"])
        outcome = "SUCCESS" if row["status"] in _PASSING else "FAILURE"
        if error:
            outcome, details["error"] = "ERROR", error
        return {
            "timestampMillis": millis,
            "runId": f"toolkit-{millis}",
            "assertionUrn": self.urn,
            "asserteeUrn": self.dataset,
            "status": "COMPLETE",
            "result": {"type": outcome, "nativeResults": {"status": row["status"]} | details},
        }


def _threshold(name: str, span: timedelta) -> dict[str, str]:
    """In the custom properties that DataHub's dbt source uses."""
    number, period = whole_units(span)
    return {f"{name}_count": str(number), f"{name}_period": period}


def _twins(row: Json) -> list[str]:
    return [urn for urn in (row["dataset"], row["dbt_dataset"]) if urn]


def _assertion_urn(row: Json) -> str:
    return CHECK_URN_START + digest(_twins(row)[0])


def _platform(value: Json) -> str:
    return str(value["platform"]).rpartition(":")[2]


def _result(event: Json) -> str:
    result = event.get("result", {})
    return str(result.get("nativeResults", {}).get("status", result.get("type")))
