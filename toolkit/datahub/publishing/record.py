"""What a plan and its receipt hold, in memory and on disk."""

import codecs
import hashlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
import polars as pl

from toolkit.choice_files import check_format
from toolkit.datahub.changes import Change
from toolkit.datahub.client import Client
from toolkit.errors import ToolkitError
from toolkit.files import MEGABYTE, StrPath, convert, read_bytes, write_file

VERSION = 2
MAX_RECORD_BYTES = 1024 * MEGABYTE
COLUMNS = ["urn", "aspect", "action", "before", "after", "reason"]
# What each aspect is to the user, in the order shown.
SUBJECTS = {
    "datasetProperties": "tables",
    "domainProperties": "domains",
    "tagProperties": "tags",
    "ownership": "owners",
    "domains": "domain assignments",
    "globalTags": "tag assignments",
    "documentation": "descriptions",
    "editableSchemaMetadata": "people's descriptions",  # only in version 1
    "editableDatasetProperties": "table descriptions",
    "assertionInfo": "freshness checks",
    "dataPlatformInstance": "freshness check details",
    "status": "freshness check details",
    "assertionRunEvent": "freshness results",
}


class Record(msgspec.Struct, frozen=True):
    """The changes of one plan, and the server that they are for. It holds no token."""

    id: str
    server: str
    server_identity: str
    changes: tuple[Change, ...]
    notes: tuple[str, ...] = ()
    # What the plan could not do for want of an input.
    problems: tuple[str, ...] = ()

    def save(self, path: StrPath, kind: str) -> Path:
        header = {"format": f"toolkit/{kind}", "version": VERSION, "sha256": _sum(self.changes)}
        content = msgspec.json.encode(header | msgspec.structs.asdict(self))
        return write_file(path, msgspec.json.format(content, indent=1))

    @classmethod
    def load(cls, path: StrPath, kind: str, client: Client) -> "Record":
        """Read a saved record. The file never picks the server: it must be for this one."""
        content = read_bytes(path, kind, MAX_RECORD_BYTES).removeprefix(codecs.BOM_UTF8)
        try:
            parsed = msgspec.json.decode(content)
        except (ValueError, RecursionError):
            raise ToolkitError(
                f"The {kind} {path} is cut off, or is not JSON in UTF-8. Restore the saved file."
            ) from None
        version = check_format(parsed, path, kind, [1, VERSION])
        record = convert(parsed, cls, f"The {kind} {path}")
        if version == 1:
            tables = convert(parsed.get("unmeasured", []), list[str], f"The {kind} {path}")
            problems = tuple(f"The freshness of {table} was not measured." for table in tables)
            record = msgspec.structs.replace(record, problems=problems)
        if parsed.get("sha256") != _sum(parsed["changes"]):
            raise ToolkitError(
                f"The {kind} {path} was edited, so it may not write what it shows. "
                "Restore the saved file, or change the choices and plan again."
            )
        if record.server_identity != client.identity:
            raise ToolkitError(
                f"The {kind} {path} is for DataHub at {record.server}, not for "
                f"{client.url}. Connect to that server."
            )
        return record


def _sum(changes: object) -> str:
    return hashlib.sha256(msgspec.json.encode(changes, order="sorted")).hexdigest()


def as_frame(changes: Iterable[Change]) -> pl.DataFrame:
    rows = [(c.urn, c.aspect, c.action, c.before, c.after, c.reason) for c in changes]
    return pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.String), orient="row")


def tally(frame: pl.DataFrame, column: str) -> dict[str, Counter[str]]:
    """For each subject, how many rows have each value of `column`."""
    counts: dict[str, Counter[str]] = {subject: Counter() for subject in SUBJECTS.values()}
    is_tag_status = (pl.col("aspect") == "status") & pl.col("urn").str.starts_with("urn:li:tag:")
    aspect_shown = pl.when(is_tag_status).then(pl.lit("tagProperties")).otherwise("aspect")
    for aspect, value, rows in sorted(frame.group_by(aspect_shown, column).len().iter_rows()):
        counts[SUBJECTS[aspect]][value] += rows
    return {subject: each for subject, each in counts.items() if each}


def tally_lines(frame: pl.DataFrame, column: str) -> list[str]:
    return [
        f"{subject.capitalize()}: {', '.join(f'{n:,} {value}' for value, n in counts.items())}."
        for subject, counts in tally(frame, column).items()
    ]
