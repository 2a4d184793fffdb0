"""The requests that we make of DataHub, in batches, through the SDK's session."""

import os
import string
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import msgspec

from toolkit.collector import collector_paused
from toolkit.display import progress
from toolkit.errors import ToolkitError

if TYPE_CHECKING:
    import requests

Json = dict[str, Any]
Item = TypeVar("Item")
Answer = TypeVar("Answer")
Addressed = TypeVar("Addressed", bound="str | _HasUrn")

READ_BATCH = 500
# Enough to keep the server busy while we wait or work. DataHub's own REST sink sends 15 at once.
REQUESTS_AT_ONCE = 4
MAX_URN_BYTES = 512
# The server measures a URN with Java's URLEncoder, which makes three bytes of any byte but these.
_UNENCODED = f"{string.ascii_letters}{string.digits}.-*_ ".encode()
# DataHub's front end passes on requests of up to 10 MB.
MAX_WRITE_BYTES = 8_000_000
ENTITIES = "/openapi/v3/entity"
_RELATIONSHIPS, _RELATIONSHIPS_PAGE = "/openapi/relationships/v1/", 200
_PRIVILEGES = (
    "Ask an administrator for the Admin role, or for a policy that grants View Entity Page, Edit "
    "Entity and (for undo) Delete Entity on all types of entity"
)
# What is published on the types of entity that DataHub's Editor role may not edit.
_BEYOND_EDITORS = {"schemaField": "column descriptions", "assertion": "freshness checks"}
_ADVICE = {
    401: "the token is missing, wrong or expired. Make one in DataHub under Settings > Access "
    "Tokens, and pass it as token= or set TOOLKIT_DATAHUB_TOKEN",
    404: "this is not DataHub's metadata service, or it is too old. Check the URL: the service "
    "is usually on port 8080",
    413: "the request is too large for it. Use the metadata service's own URL, usually on port "
    "8080, or raise the limit of the proxy in front of it",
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


class _HasUrn(Protocol):
    @property
    def urn(self) -> str: ...


class Outdated(ToolkitError):
    """A write's precondition failed, so the server refused its whole batch."""


class Denied(ToolkitError):
    """The token is valid, but its user lacks a privilege."""


def entity_type(urn: str) -> str:
    return urn.split(":", 3)[2] if urn.startswith("urn:li:") else ""


def urn_problem(urn: str) -> str | None:
    """Why the server would refuse a write to this URN, and its whole batch with it; or None."""
    if urn != urn.strip():
        return "DataHub takes no URN that starts or ends with white space."
    if "\u241f" in urn:
        return "DataHub takes no URN with the character U+241F in it."
    content = urn.encode()
    encoded_size = len(content) + 2 * len(content.translate(None, delete=_UNENCODED))
    if encoded_size > MAX_URN_BYTES and entity_type(urn) != "schemaField":
        return f"DataHub takes no URN that is over {MAX_URN_BYTES} bytes once URL-encoded."
    return None


def batches(items: Iterable[Addressed], size: int) -> list[list[Addressed]]:
    """URNs, or things with one, in requests of one entity type each."""
    by_type: dict[str, list[Addressed]] = defaultdict(list)
    for item in items:
        by_type[entity_type(item if isinstance(item, str) else item.urn)].append(item)
    return [each[i : i + size] for each in by_type.values() for i in range(0, len(each), size)]


def in_parallel(send: Callable[[Item], Answer], items: list[Item], label: str) -> list[Answer]:
    """Send a few batches at a time. After an error or Ctrl-C, only those under way are finished."""
    if len(items) == 1:
        return [send(items[0])]
    pool = ThreadPoolExecutor(REQUESTS_AT_ONCE)
    try:
        return list(progress(pool.map(send, items), label, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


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

    @collector_paused()
    def read(self, urns: Iterable[str], aspects: Sequence[str]) -> dict[str, Aspects]:
        """These aspects (all, if none is named) from the primary store, for URNs that have any."""
        wanted: Json = {aspect: {} for aspect in aspects}

        def read_batch(batch: list[str]) -> dict[str, Aspects]:
            path = f"{ENTITIES}/{entity_type(batch[0])}/batchGet?systemMetadata=true"
            reply = self.request(path, [{"urn": urn} | wanted for urn in batch])
            # Asked only for aspects that its release lacks, the server sends all the others.
            return {entity["urn"]: _aspects(entity, aspects or entity) for entity in reply}

        pages = in_parallel(read_batch, batches(dict.fromkeys(urns), READ_BATCH), "Reading DataHub")
        return {urn: stored for page in pages for urn, stored in page.items() if stored}

    def read_pairs(self, wanted: Iterable[tuple[str, str]]) -> dict[str, Aspects]:
        """`read`, for pairs of a URN and one of its aspects."""
        aspects_by_urn: dict[str, set[str]] = defaultdict(set)
        for urn, aspect in wanted:
            aspects_by_urn[urn].add(aspect)
        urns_by_aspects: dict[frozenset[str], list[str]] = defaultdict(list)
        for urn, aspects in aspects_by_urn.items():
            urns_by_aspects[frozenset(aspects)].append(urn)
        entities: dict[str, Aspects] = {}
        for names, urns in urns_by_aspects.items():
            entities |= self.read(urns, sorted(names))
        return entities

    def events(self, urn: str, aspect: str) -> list[Json]:
        """The latest 10,000 values of a time series, from its index, which can lag."""
        body = {"urn": urn, "entity": entity_type(urn), "aspect": aspect, "limit": 10_000}
        values = self.request("/aspects?action=getTimeseriesAspectValues", body)["value"]["values"]
        return [msgspec.json.decode(each["aspect"]["value"]) for each in values]

    def scroll(self, entity_type: str, aspects: Sequence[str]) -> Iterator[tuple[str, Aspects]]:
        """Each entity of a type that is not soft-deleted, from the search index, which can lag."""
        # The server leaves out an entity that has none of the aspects asked for.
        body = {"entities": [entity_type], "aspects": [f"{entity_type}Key", *aspects]}
        query: Json = {"count": READ_BATCH, "systemMetadata": "true", "skipCache": "true"}
        while True:
            page = self.request(f"{ENTITIES}/scroll", body, **query)
            for entity in page["entities"]:
                yield entity["urn"], _aspects(entity, aspects)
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
            listed: list[str] = []
            while page := self.request(_RELATIONSHIPS, start=len(listed), **query)["entities"]:
                listed += [entity["urn"] for entity in page]
            # Edges that leave the index between two pages push others out of sight.
            if listed == earlier or len(listed) < _RELATIONSHIPS_PAGE:
                return set(listed)
            earlier = listed

    def check_may_write(self, entity_types: Iterable[str]) -> None:
        """Refuse now what would otherwise fail after some of a run's writes had landed."""
        if os.getenv("TOOLKIT_READ_ONLY") == "1" and not self.is_own_sandbox:
            raise ToolkitError(
                "`toolkit run` does not write to a real server. "
                "Pass --publish, or use `toolkit apply`."
            )
        if not (denied := sorted(filter(self._is_denied, entity_types))):
            return
        message = (
            f"Nothing was written to {self.name}: the token's user lacks the Edit Entity "
            f"privilege on {' and '.join(denied)} entities. {_PRIVILEGES}."
        )
        if set(denied) <= _BEYOND_EDITORS.keys():
            left_out = " and ".join(_BEYOND_EDITORS[each] for each in denied)
            message += f" The Editor role is enough if you leave out the {left_out}."
        raise Denied(message)

    def _is_denied(self, entity_type: str) -> bool:
        """The server checks the privilege before it looks at a batch, so an empty one asks."""
        # Any other complaint is about the empty batch, or the real writes will meet it too.
        with suppress(ToolkitError):
            try:
                self.request(f"{ENTITIES}/{entity_type}", [])
            except Denied:
                return True
        return False

    def write(self, batch: Sequence[Write]) -> None:
        """Commit writes to one type of entity, in one request unless they are too large for one."""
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
        content = msgspec.json.encode(body)
        if len(content) > MAX_WRITE_BYTES and len(batch) > 1:
            half = len(batch) // 2
            self.write(batch[:half])
            self.write(batch[half:])
        else:
            path = f"{ENTITIES}/{entity_type(batch[0].urn)}?async=false"
            self.request(path, msgspec.Raw(content))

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
        if status == 403:
            return Denied(
                f"DataHub at {self.url} answered 403: the token is valid, but its user lacks a "
                f"privilege. It said: {said[:400] or 'nothing'}. {_PRIVILEGES}."
            )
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


def _aspects(entity: Json, names: Iterable[str]) -> Aspects:
    """Those of the named aspects that an entity in a reply has."""
    aspects = {}
    for name in names:
        if isinstance(aspect := entity.get(name), dict):
            system = aspect.get("systemMetadata") or {}
            # Preconditions count a row from before the server kept versions as version 1.
            version = system.get("version") or "1"
            aspects[name] = Stored(
                aspect["value"], version, system.get("runId"), system.get("lastRunId")
            )
    return aspects
