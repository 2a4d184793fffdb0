"""Versioned aspects in SQLite, written by the rules of DataHub's entity service."""

import sqlite3
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.json import decode, encode

from toolkit.datahub.client import Json
from toolkit.datahub.patch import patched
from toolkit.datahub.sandbox.schema import Invalid, is_timeseries, key_of, record_name, validate
from toolkit.datahub.siblings import derived_twins
from toolkit.errors import ToolkitError
from toolkit.files import StrPath

# A time series keeps its timestamps in `version`. The second table's name versions the format.
_TABLES = """
    CREATE TABLE aspects (urn, aspect, version, value, system, PRIMARY KEY (urn, aspect, version));
    CREATE TABLE sandbox_v1 (id);
"""


class PreconditionFailed(Invalid):
    """The aspect is not at the version that the writer expected."""


@dataclass
class Proposal:
    urn: str
    aspect: str
    value: Any
    change: str = "UPSERT"
    system: Json | None = None
    headers: dict[str, str] | None = None

    @classmethod
    def from_restli(cls, mcp: Json) -> "Proposal":
        return cls(
            mcp["entityUrn"],
            mcp["aspectName"],
            decode(mcp["aspect"]["value"]),
            mcp["changeType"],
            mcp.get("systemMetadata"),
            mcp.get("headers"),
        )

    @classmethod
    def from_snapshot(cls, union: Json, system: Json | None) -> list["Proposal"]:
        from datahub.metadata.schema_classes import ASPECT_NAME_MAP

        [snapshot] = union.values()
        names = {record_name(aspect): aspect for aspect in ASPECT_NAME_MAP}
        return [
            cls(snapshot["urn"], names[record], value, system=system)
            for aspect in snapshot["aspects"]
            for record, value in aspect.items()
        ]


class Store:
    """Use it inside `transaction()`, which serves one request at a time, all or nothing."""

    def __init__(self, path: StrPath | None) -> None:
        self._lock = threading.Lock()
        try:
            location = ":memory:" if path is None else Path(path).expanduser()
            self._db = sqlite3.connect(location, check_same_thread=False)
            if not self._db.execute("SELECT 1 FROM sqlite_master").fetchone():
                self._db.executescript(
                    f"{_TABLES} INSERT INTO sandbox_v1 VALUES ('{uuid.uuid4()}')"
                )
            [self.id] = self._db.execute("SELECT id FROM sandbox_v1").fetchone()
        except (sqlite3.Error, TypeError) as error:
            raise ToolkitError(
                f"Cannot keep a sandbox in {path}: {error}. "
                "Name a new file in an existing folder, or one that a sandbox made."
            ) from None

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._db:
            yield

    def history(
        self, urn: str, aspect: str, limit: int = 1, first: int = 0, last: int = 2**62
    ) -> list[Json]:
        """Versions, or a time series' events, newest first, each with its `systemMetadata`."""
        rows = self._db.execute(
            "SELECT value, system FROM aspects WHERE urn = ? AND aspect = ? "
            "AND version BETWEEN ? AND ? ORDER BY version DESC LIMIT ?",
            (urn, aspect, first, last, limit),
        )
        return [
            {"value": decode(value), "systemMetadata": decode(system)} for value, system in rows
        ]

    def entity(self, urn: str, aspects: Iterable[str] = ()) -> dict[str, Json]:
        """The latest of these aspects or, if none is named, of all."""
        held = self._db.execute("SELECT DISTINCT aspect FROM aspects WHERE urn = ?", (urn,))
        names = [name for (name,) in held if not aspects or name in aspects]
        return {name: self.history(urn, name)[0] for name in names}

    def value(self, urn: str, aspect: str) -> Json:
        return next((row["value"] for row in self.history(urn, aspect)), {})

    def urns(self, after: str = "", containing: str = "") -> Iterator[str]:
        """Entities in order; with `containing`, those that ever held that text."""
        query = "SELECT DISTINCT urn FROM aspects WHERE urn > ? AND instr(value, ?) ORDER BY urn"
        return (urn for (urn,) in self._db.execute(query, (after, containing.encode())))

    def delete(self, urn: str, aspect: str | None, first: int = 0, last: int = 2**62) -> int:
        """Delete an entity, one aspect, or part of a time series, and count the rows."""
        return self._db.execute(
            "DELETE FROM aspects WHERE urn = ? AND aspect = coalesce(?, aspect) "
            "AND version BETWEEN ? AND ?",
            (urn, None if aspect == key_of(urn)[0] else aspect, first, last),
        ).rowcount

    def ingest(self, proposal: Proposal) -> None:
        urn, aspect, value = proposal.urn, proposal.aspect, proposal.value
        old: Json = next(iter(self.history(urn, aspect)), {"value": {}, "systemMetadata": {}})
        version = int(old["systemMetadata"].get("version", -1))
        if proposal.change == "PATCH":
            value = patched(aspect, self.value(urn, aspect), value)
        validate(urn, aspect, value)
        system = {"runId": "no-run-id-provided", "lastObserved": int(time.time() * 1000)}
        system |= {name: given for name, given in (proposal.system or {}).items() if given}
        if is_timeseries(aspect):
            return self._put(urn, aspect, value["timestampMillis"], value, system)
        if not self._admits(proposal, version):
            return None
        if aspect == "domains":
            value = _synced_domains(value, old["value"])
        if version == -1:
            key, key_value = key_of(urn)
            if not self.history(urn, key):
                self._put(urn, key, 1, key_value, system | {"version": "1"})
            version = 1
        else:
            # An update replaces the run and keeps the rest, `properties` included.
            fresh = {name: system[name] for name in ("runId", "lastObserved")}
            system = old["systemMetadata"] | fresh | {"lastRunId": old["systemMetadata"]["runId"]}
            version += value != old["value"]
        self._put(urn, aspect, version, value, system | {"version": str(version)})
        return self._derive_siblings(urn) if aspect in ("upstreamLineage", "subTypes") else None

    def _admits(self, proposal: Proposal, version: int) -> bool:
        headers = {name.lower(): value for name, value in (proposal.headers or {}).items()}
        if (expected := headers.get("if-version-match", str(version))) != str(version):
            raise PreconditionFailed(f"Expected version {expected}, actual version {version}")
        if proposal.change not in ("UPSERT", "UPDATE", "PATCH", "CREATE", "CREATE_ENTITY"):
            raise Invalid(f"ChangeType not supported: {proposal.change}")
        exists = version != -1 or (proposal.change == "CREATE_ENTITY" and self.entity(proposal.urn))
        if proposal.change.startswith("CREATE") and exists:
            if headers.get("if-none-match") != "*":
                raise Invalid(f"Cannot perform {proposal.change} since it already exists")
            return False
        return True

    def _put(self, urn: str, aspect: str, version: int, value: Json, system: Json) -> None:
        row = (urn, aspect, version, encode(value), encode(system))
        self._db.execute("REPLACE INTO aspects VALUES (?, ?, ?, ?, ?)", row)

    def _derive_siblings(self, urn: str) -> None:
        lineage, subtypes = self.value(urn, "upstreamLineage"), self.value(urn, "subTypes")
        if pair := derived_twins(urn, lineage, subtypes):
            dbt, table = pair
            twins = list(dict.fromkeys([*self.value(table, "siblings").get("siblings", []), dbt]))
            self.ingest(Proposal(dbt, "siblings", {"siblings": [table], "primary": True}))
            self.ingest(Proposal(table, "siblings", {"siblings": twins, "primary": False}))


def _synced_domains(new: Json, old: Json) -> Json:
    """The server keeps `domains` and `domainAssociations` in step, following whichever changed."""
    earlier: list[Json] = old.get("domainAssociations", [])
    associations: list[Json] = new.get("domainAssociations", earlier)
    if associations == earlier:
        kept = {association["domain"]: association for association in earlier}
        associations = [kept.get(urn, {"domain": urn}) for urn in new["domains"]]
    urns = list(dict.fromkeys(association["domain"] for association in associations))
    if new["domains"] not in ([], old.get("domains")) and set(new["domains"]) != set(urns):
        raise Invalid("Cannot update both 'domains' and 'domainAssociations' in the same write")
    return {"domains": urns, "domainAssociations": associations}
