"""What an older release of DataHub lacks, and what a role may not do.

The releases are told apart by the schemas in the SDK of the same number, and the roles by the
server's built-in policies. The tables cover the entities and aspects that the toolkit writes.
"""

from dataclasses import dataclass

from toolkit.errors import check_known

RELEASES = ("1.1", "1.2", "1.3", "1.4", "1.5", "1.6", "1.7")
ROLES = ("admin", "editor")

# The release that gave a type of entity an aspect.
_ASPECTS_SINCE = {
    ("assertion", "assertionNote"): "1.7",
    ("assertion", "assertionRunSummary"): "1.7",
    ("assertion", "ownership"): "1.7",
    ("container", "documentation"): "1.6",
    ("dataset", "documentation"): "1.6",
    ("domain", "deprecation"): "1.7",
    ("schemaField", "domains"): "1.7",
    ("schemaField", "globalTags"): "1.3",
    ("schemaField", "glossaryTerms"): "1.3",
    ("schemaField", "ownership"): "1.7",
}
# The release that gave a record a field.
_FIELDS_SINCE = {
    ("AssertionInfo", "entityUrn"): "1.7",
    ("AssertionInfo", "note"): "1.4",
    ("AssertionResult", "severity"): "1.6",
    ("CustomAssertionInfo", "fields"): "1.7",
    ("CustomAssertionInfo", "nativeParameters"): "1.7",
    ("CustomAssertionInfo", "nativeType"): "1.7",
    ("Domains", "domainAssociations"): "1.7",
    ("Owner", "attribution"): "1.3",
    ("Status", "lifecycleStage"): "1.6",
}
_CLOSED_TO_EDITORS = ("assertion", "schemaField")


class Forbidden(Exception):
    """The token's user lacks a privilege."""


@dataclass(frozen=True)
class Mode:
    """The release that the sandbox acts as, and the role of its token's user."""

    release: str
    role: str

    def __post_init__(self) -> None:
        check_known([self.release], RELEASES, "The sandbox cannot act as release")
        check_known([self.role], ROLES, "The sandbox has no role")

    def lacks_aspect(self, entity_type: str, aspect: str) -> bool:
        return self._is_before(_ASPECTS_SINCE.get((entity_type, aspect)))

    def lacks_field(self, record: str, field: str) -> bool:
        return self._is_before(_FIELDS_SINCE.get((record, field)))

    def check_may_edit(self, entity_type: str) -> None:
        if self.role == "editor" and entity_type in _CLOSED_TO_EDITORS:
            raise Forbidden("urn:li:corpuser:editor is unauthorized to CREATE entities.")

    def check_may_delete(self) -> None:
        if self.role == "editor":
            raise Forbidden("urn:li:corpuser:editor is unauthorized to DELETE entities.")

    def _is_before(self, release: str | None) -> bool:
        return release is not None and RELEASES.index(self.release) < RELEASES.index(release)
