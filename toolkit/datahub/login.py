"""Opens a session with the server that the user named, and with no other server's token."""

import os
import re
from contextlib import suppress

import requests
from datahub.cli import config_utils
from datahub.emitter.rest_emitter import DataHubRestEmitter
from datahub.utilities.server_config_util import RestServiceConfig, ServiceFeature
from requests.adapters import HTTPAdapter, Retry

from toolkit.datahub.client import ENTITIES, Client, Json
from toolkit.errors import ToolkitError
from toolkit.files import convert, read_yaml


def server_url(given: object) -> str:
    """A URL in one spelling. Errors do not repeat it, since it may be a token passed by mistake."""
    match = re.fullmatch(r"(?i)(https?://[^/?#@\s]+)([^?#@\s]*?)/*", str(given).strip())
    if not match:
        raise ToolkitError(
            "Name the server by a URL such as http://localhost:8080, with no user, password or "
            "query in it: pass it in, or set TOOLKIT_DATAHUB_URL."
        )
    return match[1].lower() + match[2]


def token_for(url: str) -> str | None:
    """TOOLKIT_DATAHUB_TOKEN or the token of DataHub's own login, unless it is another server's."""
    logins = [
        (os.getenv("TOOLKIT_DATAHUB_URL") or url, os.getenv("TOOLKIT_DATAHUB_TOKEN")),
        (config_utils.get_url_from_env(), os.getenv("DATAHUB_GMS_TOKEN")),
    ]
    if os.getenv("DATAHUB_SKIP_CONFIG", "").lower() != "true":
        # The SDK's reader prints the faulty line of a broken file, which may hold the token.
        with suppress(ToolkitError):
            content = read_yaml(config_utils.DATAHUB_CONFIG_PATH, "DataHub login")
            saved = convert(content, dict[str, Json], "The DataHub login").get("gms", {})
            logins.append((saved.get("server"), saved.get("token")))
    for server, token in logins:
        if token and str(server).strip().rstrip("/").lower() == url.lower():
            return token
    return None


def open_client(url: str, token: str | None, timeout: float, retries: int) -> Client:
    if token is not None and not (isinstance(token, str) and re.fullmatch(r"[!-~]+", token)):
        raise ToolkitError("The token is not text without spaces or accents. Copy it again.")
    # Given no `auth`, the SDK would send the system's credentials, and requests those in .netrc.
    session = DataHubRestEmitter(url, auth=_Bearer(token), timeout_sec=timeout).session
    # Resending is safe, since every write is conditional. The SDK's own pauses add up to half a
    # minute before it reports a mistyped URL.
    retry = Retry(
        total=retries,
        connect=min(retries, 2),
        backoff_factor=0.25,
        status_forcelist=(429, 500, 502, 503, 504),
        allowed_methods=None,
        raise_on_status=False,
    )
    session.mount(url, HTTPAdapter(max_retries=retry))
    session.trust_env = not re.match(r"http://(127\.0\.0\.1|localhost)(:|/|$)", url)
    return Client(url, session)


def handshake(client: Client) -> Json:
    """The server's settings, once it has shown that it is recent enough and takes the token."""
    config = client.request("/config")
    if not isinstance(config, dict) or config.get("noCode") != "true":
        raise client.not_the_service()
    server = RestServiceConfig(raw_config=config)
    # A server built from source reports no version number.
    numbered = re.match(r"v?\d+\.\d+\.\d+", server.service_version or "")
    if numbered and not server.supports_feature(ServiceFeature.OPEN_API_SDK):
        raise ToolkitError(
            f"DataHub at {client.url} is version {server.service_version}, too old for the "
            "conditional writes that keep people's edits safe. Upgrade it to 1.1 or later."
        )
    # /config answers without a token, so it proves nothing about this one.
    probe = {"entities": ["dataset"], "aspects": ["datasetKey"]}
    if "entities" not in client.request(f"{ENTITIES}/scroll", probe, count=1):
        raise client.not_the_service()
    return config


class _Bearer(requests.auth.AuthBase):
    def __init__(self, token: str | None) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request
