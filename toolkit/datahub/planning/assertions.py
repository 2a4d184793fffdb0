"""Plans freshness checks as CUSTOM assertions, each with its latest result."""

from datetime import datetime, timedelta

from toolkit.datahub.changes import EVENT, Change, digest, written_by_toolkit
from toolkit.datahub.client import Aspects, Json
from toolkit.datahub.planning.documentation import field_urn
from toolkit.datahub.planning.planner import Planner, by_name, is_deleted
from toolkit.display import count
from toolkit.freshness import Freshness, Survey
from toolkit.freshness.options import whole_units

_INFO = "assertionInfo"
_PLATFORM = "dataPlatformInstance"
# DataHub has no result for a warning. Like its dbt source, we count one as a success.
_PASSING = ("fresh", "warn")


def plan_assertions(planner: Planner, results: list[Freshness | Survey]) -> None:
    for errors in (result.errors for result in results if isinstance(result, Survey)):
        planner.unmeasured += errors
        for table, error in errors.items():
            planner.miss(table, _INFO, None, error)
    if failed := len(planner.unmeasured):
        planner.notes.append(f"Not measured: {count(failed, 'table')}, skipped below.")
    rows = [row for result in results for row in result.checks.rows(named=True)]
    datasets = planner.datasets((urn for row in rows for urn in _twins(row)), "schemaMetadata")
    aspects = ["assertionKey", _INFO, _PLATFORM, "status", EVENT]
    found = planner.client.read((_urn(row) for row in rows if _twins(row)), aspects)
    for row in rows:
        twins = {urn: datasets[urn] for urn in _twins(row) if urn in datasets}
        held = found.get(_urn(row), {}) if twins else {}
        if row["column"] is None:
            if written_by_toolkit(held.get(_INFO)) and not is_deleted(held):
                _retire(planner, row, held)
        elif not _twins(row):
            reason = "It is in no dbt project given, so its dataset is unknown. Give it a urn=."
            planner.miss(row["table"], _INFO, row["description"], reason)
        elif not twins:
            planner.miss(_twins(row)[0], _INFO, row["description"])
        elif row["error_after"] is None:
            reason = f"{row['table']} has too little history for a threshold."
            planner.add(Change(_urn(row), _INFO, "skip", reason))
        else:
            _assert(planner, row, twins, held)


def _retire(planner: Planner, row: Json, held: Aspects) -> None:
    """A table that has lost its times may be in trouble, so only the user's word ends its check."""
    if row["is_retired"]:
        _set_status(planner, _urn(row), held, f"{row['table']} has no check now.", removed=True)
        return
    reason = (
        f"The status of {row['table']} is now {row['status']}, so its check gets no result. "
        "To retire it, give it a column of None in overrides=."
    )
    planner.add(Change(_urn(row), _INFO, "skip", reason))
    planner.unmeasured.append(row["table"])


def _assert(planner: Planner, row: Json, twins: dict[str, Aspects], held: Aspects) -> None:
    urn, dataset, reason = _urn(row), next(iter(twins)), f"The freshness of {row['table']}."
    check = {"type": "Freshness", "entity": dataset}
    check |= {"logic": row["logic"]} if row["logic"] else {}
    # dbt's ingestion gives the warehouse's twin no columns.
    for twin, aspects in reversed(twins.items()):
        for name, column in by_name(aspects).items():
            if name.lower() == row["column"].lower():
                check["field"] = field_urn(twin, column["fieldPath"])
    info = {
        "type": "CUSTOM",
        "source": {"type": "EXTERNAL"},
        "description": row["description"],
        "customProperties": {"column": row["column"]}
        | _threshold("warn_after", row["warn_after"])
        | _threshold("error_after", row["error_after"]),
        "customAssertion": check,
    }
    planner.want(
        urn,
        _INFO,
        held.get(_INFO),
        info,
        reason,
        lambda value: value.get("description", ""),
        needs=[dataset, urn] if held else [dataset],
        makes_entity=not held,
    )
    platform = {"platform": dataset.removeprefix("urn:li:dataset:(").partition(",")[0]}
    planner.want(urn, _PLATFORM, held.get(_PLATFORM), platform, reason, _platform, needs=[urn])
    if _set_status(planner, urn, held, reason, removed=False).action == "skip":
        return
    # A result dated in the future would stay on top of all the real ones until then.
    millis = min(round(row["now"].timestamp() * 1000), planner.millis)
    event, latest = _event(row, urn, dataset, millis), held.get(EVENT)
    if latest and latest.value.get("result") == event["result"]:
        event = latest.value
    if latest and latest.value["timestampMillis"] > event["timestampMillis"]:
        planner.add(Change(urn, EVENT, "skip", "The server has a later result."))
    else:
        planner.want(urn, EVENT, latest, event, reason, _result, needs=[urn], keeps_others=True)


def _set_status(planner: Planner, urn: str, held: Aspects, reason: str, removed: bool) -> Change:
    return planner.want(
        urn,
        "status",
        held.get("status"),
        {"removed": removed},
        reason,
        lambda value: None if value.get("removed") else "active",
        needs=[urn],
    )


def _event(row: Json, urn: str, dataset: str, millis: int) -> Json:
    """A table that has limits and no time to measure, such as an emptied one, fails."""
    times = {name: row[name] for name in ("now", "newest", "deadline")}
    details = {name: at.isoformat() for name, at in times.items() if isinstance(at, datetime)}
    return {
        "timestampMillis": millis,
        "runId": f"toolkit-{millis}",
        "assertionUrn": urn,
        "asserteeUrn": dataset,
        "status": "COMPLETE",
        "result": {
            "type": "SUCCESS" if row["status"] in _PASSING else "FAILURE",
            "nativeResults": {"status": row["status"]} | details,
        },
    }


def _threshold(name: str, span: timedelta) -> dict[str, str]:
    """In the custom properties that DataHub's dbt source uses."""
    number, period = whole_units(span)
    return {f"{name}_count": str(number), f"{name}_period": period}


def _twins(row: Json) -> list[str]:
    return [urn for urn in (row["dataset"], row["dbt_dataset"]) if urn]


def _urn(row: Json) -> str:
    return f"urn:li:assertion:toolkit-freshness-{digest(_twins(row)[0])}"


def _platform(value: Json) -> str:
    return str(value["platform"]).rpartition(":")[2]


def _result(event: Json) -> str:
    result = event.get("result", {})
    return str(result.get("nativeResults", {}).get("status", result.get("type")))
