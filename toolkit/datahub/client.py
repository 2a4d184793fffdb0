"""The requests that we make of DataHub, in batches, through the SDK's session."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar
from urllib.parse import quote_plus

import msgspec

from toolkit.display import progress
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    import requests

Json = dict[str, Any]
Item = TypeVar("Item")

READ_BATCH = 500
MAX_URN_BYTES = 512
ENTITIES = "/openapi/v3/entity"
_RELATIONSHIPS, _RELATIONSHIPS_PAGE = "/openapi/relationships/v1/", 200
_ADVICE = {
    401: "the token is missing, wrong or expired. Make one in DataHub under Settings > Access "
    "Tokens, and pass it as token= or set TOOLKIT_DATAHUB_TOKEN",
    403: "the token is valid, but its user lacks a privilege. Ask an administrator for a policy "
    "that lets it view, edit and (for undo) delete entities and time series, and manage domains",
    404: "this is not DataHub's metadata service, or it is too old. Check the URL: the service "
    "is usually on port 8080",
    429: "it is limiting the rate of requests. Try again later",
}


class Stored(msgspec.Struct, frozen=True, gc=False):
    """An aspect as the server holds it, with the run that wrote it and the run before that."""

    value: Json
    version: str
    run_id: str | None = None
    last_run_id: str | None = None


Aspects = dict[str, Stored]


class Write(msgspec.Struct, frozen=True, gc=False):
    """An upsert that holds only while the aspect has `version`. A time series has none."""

    urn: str
    aspect: str
    value: Json
    run_id: str
    version: str | None

    @property
    def headers(self) -> dict[str, str]:
        return {"If-Version-Match": self.version} if self.version else {}


class Outdated(ToolkitError):
    """A write's precondition failed, so the server refused its whole batch."""


def entity_type(urn: str) -> str:
    return urn.split(":", 3)[2] if urn.startswith("urn:li:") else ""


def urn_problem(urn: str) -> str | None:
    """Why the server would refuse a write to this URN, and its whole batch with it; or None."""
    if urn != urn.strip():
        return "DataHub takes no URN that starts or ends with white space."
    if "\u241f" in urn:
        return "DataHub takes no URN with the character U+241F in it."
    # The server counts as Java's URLEncoder does, which keeps a star and encodes a tilde.
    encoded = quote_plus(urn, safe="*").replace("~", "%7E")
    if len(encoded) > MAX_URN_BYTES and entity_type(urn) != "schemaField":
        return f"DataHub takes no URN that is over {MAX_URN_BYTES} bytes once URL-encoded."
    return None


def batches(items: Iterable[Item], size: int) -> list[list[Item]]:
    """URNs, or things with one, in requests of one entity type each."""
    by_type: dict[str, list[Item]] = {}
    for item in items:
        by_type.setdefault(entity_type(getattr(item, "urn", str(item))), []).append(item)
    return [each[i : i + size] for each in by_type.values() for i in range(0, len(each), size)]


class Client:
    """Reads and writes aspects as plain JSON, which is many times quicker than the SDK's classes.

    Attributes:
        session: That of the SDK's `DataHubGraph` or `DataHubRestEmitter`.
        name: What messages call the server.
        identity: What saved plans and receipts know the server by. It is the URL, except for a
            sandbox, which is the same server whichever port it comes back on.
        is_own_sandbox: Whether `sandbox` started the server for this client.
    """

    def __init__(self, url: str, session: "requests.Session") -> None:
        self.url = self.name = self.identity = url
        self.session = session
        self.is_own_sandbox = False

    def read(self, urns: Iterable[str], aspects: Sequence[str]) -> dict[str, Aspects]:
        """These aspects (all, if none is named) from the primary store, for URNs that have any."""
        wanted: Json = {aspect: {} for aspect in aspects}
        found: dict[str, Aspects] = {}
        for batch in progress(batches(dict.fromkeys(urns), READ_BATCH), "Reading DataHub"):
            path = f"{ENTITIES}/{entity_type(batch[0])}/batchGet?systemMetadata=true"
            found.update(map(_entity, self.request(path, [{"urn": urn} | wanted for urn in batch])))
        return found

    def scroll(self, entity_type: str, aspects: Sequence[str]) -> Iterator[tuple[str, Aspects]]:
        """Each entity of a type that is not soft-deleted, from the search index, which can lag."""
        # The server leaves out an entity that has none of the aspects asked for.
        body = {"entities": [entity_type], "aspects": [f"{entity_type}Key", *aspects]}
        query: Json = {"count": READ_BATCH, "systemMetadata": "true", "skipCache": "true"}
        while True:
            page = self.request(f"{ENTITIES}/scroll", body, **query)
            for urn, found in map(_entity, page["entities"]):
                yield urn, {name: found[name] for name in aspects if name in found}
            if not page.get("scrollId"):
                return
            query["scrollId"] = page["scrollId"]

    def referrers(self, urn: str, relationships: Sequence[str]) -> set[str]:
        """The entities that point at `urn`, from the graph index, which can lag."""
        # The server decodes this parameter a second time.
        escaped = urn.replace("%", "%25").replace("+", "%2B")
        query = {"urn": escaped, "direction": "INCOMING", "relationshipTypes": relationships}
        earlier: list[str] = []
        while True:
            found: list[str] = []
            while page := self.request(_RELATIONSHIPS, start=len(found), **query)["entities"]:
                found += [entity["urn"] for entity in page]
            # Edges that leave the index between two pages push others out of sight.
            if found == earlier or len(found) < _RELATIONSHIPS_PAGE:
                return set(found)
            earlier = found

    def write(self, batch: Sequence[Write]) -> None:
        """Commit writes to one type of entity, all or none, before returning."""
        body = [
            {
                "urn": write.urn,
                write.aspect: {
                    "value": write.value,
                    "systemMetadata": {"runId": write.run_id},
                    "headers": write.headers,
                },
            }
            for write in batch
        ]
        self.request(f"{ENTITIES}/{entity_type(batch[0].urn)}?async=false", body)

    def delete_entity(self, urn: str) -> None:
        self.request("/entities?action=delete", {"urn": urn})

    def delete_event(self, urn: str, aspect: str, millis: int) -> None:
        """Delete one moment of a time series. OpenAPI's route would do so for every entity."""
        moment = {"aspectName": aspect, "startTimeMillis": millis, "endTimeMillis": millis}
        self.request("/entities?action=delete", {"urn": urn} | moment)

    def request(self, path: str, body: object = None, **query: Any) -> Any:
        """The JSON reply to a GET or, given a body, a POST."""
        import requests

        method, content = ("GET", None) if body is None else ("POST", msgspec.json.encode(body))
        try:
            reply = self.session.request(
                method, self.url + path, params=query, data=content, allow_redirects=False
            )
        except requests.RequestException as error:
            cause = getattr(error.args[0] if error.args else error, "reason", error)
            raise ToolkitError(
                f"No answer from DataHub at {self.url}: {str(cause).rpartition('): ')[2]}. "
                "Check the URL and that the server is running, or pass a longer timeout=."
            ) from None
        if reply.status_code >= 400:
            raise self._refusal(reply)
        try:
            return msgspec.json.decode(reply.content)
        except ValueError:
            raise self.not_the_service() from None

    def not_the_service(self) -> ToolkitError:
        return ToolkitError(
            f"{self.url} answers like DataHub's front end or a sign-in page, not like its metadata "
            "service (GMS). Use the service's URL: usually port 8080, or the front end's URL "
            "followed by /api/gms."
        )

    def _refusal(self, reply: "requests.Response") -> ToolkitError:
        status = reply.status_code
        # A gateway's error page can repeat the request's headers.
        secret = str(reply.request.headers.get("Authorization", "")).rpartition(" ")[2]
        said = " ".join((reply.text.replace(secret, "***") if secret else reply.text).split())
        remedy = "Try again later" if status >= 500 else "Correct what it names, and plan again"
        advice = _ADVICE.get(status, f"{said[:400]}. {remedy}")
        error = Outdated if status == 412 else ToolkitError
        return error(f"DataHub at {self.url} answered {status}: {advice}.")


class Connected(Protocol):
    """A hub, to the modules that the hub itself imports."""

    client: Client


def client_of(hub: Connected) -> Client:
    """The connection of what a user passed as a hub."""
    if not isinstance(getattr(hub, "client", None), Client):
        raise ToolkitError(
            f"A {type(hub).__name__} is not a hub. Pass what tk.connect or tk.sandbox returns."
        )
    return hub.client


def _entity(entity: Json) -> tuple[str, Aspects]:
    aspects = {}
    for name, aspect in entity.items():
        if isinstance(aspect, dict):
            system = aspect.get("systemMetadata") or {}
            # Preconditions count a row from before the server kept versions as version 1.
            version = system.get("version") or "1"
            aspects[name] = Stored(
                aspect["value"], version, system.get("runId"), system.get("lastRunId")
            )
    return entity["urn"], aspects
