"""Versioned aspects in SQLite, written by the rules of DataHub's entity service."""

import sqlite3
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Raw
from msgspec.json import decode, encode

from toolkit.datahub.client import Json, entity_type
from toolkit.datahub.patch import patched
from toolkit.datahub.sandbox.modes import Mode
from toolkit.datahub.sandbox.schema import (
    Invalid,
    aspects_by_record_name,
    is_known,
    is_timeseries,
    key_name,
    key_of,
    validate,
)
from toolkit.datahub.siblings import derived_twins
from toolkit.errors import ToolkitError
from toolkit.files import StrPath

LINEAGE = "upstreamLineage"
NO_LIMIT = 2**62
ABSENT = -1  # The version of an aspect that has never been written.

# A time series keeps its timestamps in `version`. The second table's name versions the format.
_VERSION_1 = """
    CREATE TABLE aspects (urn, aspect, version, value, system, PRIMARY KEY (urn, aspect, version));
    CREATE TABLE sandbox_v1 (id);
"""
_TO_VERSION_2 = """
    BEGIN;
    ALTER TABLE sandbox_v1 RENAME TO sandbox_v2;
    CREATE TABLE unparsed (name, config, manifest, catalog, PRIMARY KEY (name, config));
    COMMIT;
"""


class LineageNotParsed(Exception):
    """A request touched lineage while a seeded project's SQL was still unparsed."""


class Unparsed(NamedTuple):
    """A seeded dbt project whose column lineage has not been ingested yet."""

    name: str
    config: Json
    manifest: bytes
    catalog: bytes | None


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
        [snapshot] = union.values()
        return [
            cls(snapshot["urn"], aspects_by_record_name()[record], value, system=system)
            for aspect in snapshot["aspects"]
            for record, value in aspect.items()
        ]


class Store:
    """Use it inside `transaction()`, which serves one request at a time, all or nothing."""

    def __init__(self, path: StrPath | None, mode: Mode) -> None:
        self.mode = mode
        self._lock = threading.Lock()
        self._is_seeding = False
        try:
            location = ":memory:" if path is None else Path(path).expanduser()
            self._db = sqlite3.connect(location, check_same_thread=False)
            tables = {name for (name,) in self._db.execute("SELECT name FROM sqlite_master")}
            if not tables:
                new_id = f"INSERT INTO sandbox_v1 VALUES ('{uuid.uuid4()}');"
                self._db.executescript(_VERSION_1 + new_id)
            if not tables or "sandbox_v1" in tables:
                self._db.executescript(_TO_VERSION_2)
            [self.id] = self._db.execute("SELECT id FROM sandbox_v2").fetchone()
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

    @contextmanager
    def seeding(self) -> Iterator[None]:
        """A transaction for DataHub's dbt source, whose aspects are trusted to be valid."""
        with self.transaction():
            self._is_seeding = True
            try:
                yield
            finally:
                self._is_seeding = False

    def keep(self, project: Unparsed) -> None:
        row = project.name, encode(project.config), project.manifest, project.catalog
        self._db.execute("REPLACE INTO unparsed VALUES (?, ?, ?, ?)", row)

    def take_unparsed(self) -> list[Unparsed]:
        """The projects that were kept, in the order seeded. The store forgets them."""
        rows = self._db.execute("SELECT * FROM unparsed ORDER BY rowid").fetchall()
        self._db.execute("DELETE FROM unparsed")
        return [Unparsed(name, decode(config), *artifacts) for name, config, *artifacts in rows]

    def history(
        self, urn: str, aspect: str, limit: int = 1, first: int = 0, last: int = NO_LIMIT
    ) -> list[Json]:
        """Versions, or a time series' events, newest first, each with its `systemMetadata`."""
        self._check_is_complete(aspect)
        rows = self._db.execute(
            "SELECT value, system FROM aspects WHERE urn = ? AND aspect = ? "
            "AND version BETWEEN ? AND ? ORDER BY version DESC LIMIT ?",
            (urn, aspect, first, last, limit),
        )
        return [
            {"value": decode(value), "systemMetadata": decode(system)} for value, system in rows
        ]

    def latest(self, urns: list[str], aspects: list[str]) -> dict[str, dict[str, Json]]:
        """These aspects (all, if none is named) of the entities that have any, ready to send."""
        only = f"AND aspect IN ({','.join('?' * len(aspects))})" if aspects else ""
        # Beside max(), SQLite takes the other columns from the row that has the maximum.
        rows = self._db.execute(
            "SELECT urn, aspect, value, system, max(version) FROM aspects "
            f"WHERE urn IN (SELECT value FROM json_each(?)) {only} GROUP BY urn, aspect",
            (encode(urns).decode(), *aspects),
        )
        entities: dict[str, dict[str, Json]] = defaultdict(dict)
        for urn, aspect, value, system, _ in rows:
            self._check_is_complete(aspect)
            entities[urn][aspect] = {"value": Raw(value), "systemMetadata": Raw(system)}
        return entities

    def value(self, urn: str, aspect: str) -> Json:
        return next((row["value"] for row in self.history(urn, aspect)), {})

    def urns(self, after: str = "", containing: str = "") -> Iterator[str]:
        """Entities in order; with `containing`, those that ever held that text."""
        query = "SELECT DISTINCT urn FROM aspects WHERE urn > ? AND instr(value, ?) ORDER BY urn"
        return (urn for (urn,) in self._db.execute(query, (after, containing.encode())))

    def delete(self, urn: str, aspect: str | None, first: int = 0, last: int = NO_LIMIT) -> int:
        """Delete an entity, one aspect, or part of a time series, and count the rows."""
        return self._db.execute(
            "DELETE FROM aspects WHERE urn = ? AND aspect = coalesce(?, aspect) "
            "AND version BETWEEN ? AND ?",
            (urn, None if aspect == key_name(entity_type(urn)) else aspect, first, last),
        ).rowcount

    def delete_versioned(self, urn: str) -> None:
        """Delete an entity, but not its time series."""
        rows = self._db.execute("SELECT DISTINCT aspect FROM aspects WHERE urn = ?", (urn,))
        for (aspect,) in rows.fetchall():
            if not is_timeseries(aspect):
                self._db.execute("DELETE FROM aspects WHERE urn = ? AND aspect = ?", (urn, aspect))

    def exists(self, urn: str) -> bool:
        """Whether it has its key. A deleted assertion's results can outlive it."""
        query = "SELECT 1 FROM aspects WHERE urn = ? AND aspect = ?"
        return bool(self._db.execute(query, (urn, key_name(entity_type(urn)))).fetchone())

    def ingest(self, proposal: Proposal) -> None:
        """Write an aspect, and the siblings that the server derives from it."""
        self.write(proposal)
        if proposal.aspect in (LINEAGE, "subTypes"):
            self._derive_siblings(proposal.urn)

    def write(self, proposal: Proposal) -> None:
        urn, aspect, value = proposal.urn, proposal.aspect, proposal.value
        # The URN of an entity that exists has been checked already.
        new_key = None if self.exists(urn) else key_of(urn)
        if proposal.change == "PATCH":
            value = patched(aspect, self.value(urn, aspect), value)
        if not self._is_seeding:
            validate(urn, aspect, value, self.mode)
        elif not is_known(entity_type(urn), aspect, self.mode):
            return
        system = {"runId": "no-run-id-provided", "lastObserved": int(time.time() * 1000)}
        system |= {name: given for name, given in (proposal.system or {}).items() if given}
        if is_timeseries(aspect):
            self._put(urn, aspect, value["timestampMillis"], value, system)
            return
        self._put_next_version(proposal, value, system)
        if new_key:
            self._put(urn, key_name(entity_type(urn)), 1, new_key, system | {"version": "1"})

    def _put_next_version(self, proposal: Proposal, value: Json, system: Json) -> None:
        urn, aspect = proposal.urn, proposal.aspect
        old = next(iter(self.history(urn, aspect)), None)
        version = int(old["systemMetadata"]["version"]) if old else ABSENT
        if not self._admits(proposal, version):
            return
        if aspect == "domains" and not self.mode.lacks_field("Domains", "domainAssociations"):
            value = _synced_domains(value, old["value"] if old else {})
        if old is None:
            version = 1
        else:
            # An update replaces the run and keeps the rest, `properties` included.
            fresh = {name: system[name] for name in ("runId", "lastObserved")}
            system = old["systemMetadata"] | fresh | {"lastRunId": old["systemMetadata"]["runId"]}
            if value != old["value"]:
                version += 1
        self._put(urn, aspect, version, value, system | {"version": str(version)})

    def _admits(self, proposal: Proposal, version: int) -> bool:
        """Whether to write it. A write that is refused raises; one that is skipped does not."""
        headers = {name.lower(): value for name, value in (proposal.headers or {}).items()}
        if (expected := headers.get("if-version-match", str(version))) != str(version):
            raise PreconditionFailed(f"Expected version {expected}, actual version {version}")
        if proposal.change in ("UPSERT", "UPDATE", "PATCH"):
            return True
        if proposal.change == "CREATE":
            exists = version != ABSENT
        elif proposal.change == "CREATE_ENTITY":
            exists = self.exists(proposal.urn)
        else:
            raise Invalid(f"ChangeType not supported: {proposal.change}")
        if exists and headers.get("if-none-match") != "*":
            raise Invalid(f"Cannot perform {proposal.change} since it already exists")
        return not exists

    def _check_is_complete(self, aspect: str) -> None:
        if aspect != LINEAGE or self._is_seeding:
            return
        if self._db.execute("SELECT 1 FROM unparsed").fetchone():
            raise LineageNotParsed

    def _put(self, urn: str, aspect: str, version: int, value: Json, system: Json) -> None:
        row = (urn, aspect, version, encode(value), encode(system))
        self._db.execute("REPLACE INTO aspects VALUES (?, ?, ?, ?, ?)", row)

    def _derive_siblings(self, urn: str) -> None:
        lineage, subtypes = self.value(urn, LINEAGE), self.value(urn, "subTypes")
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
