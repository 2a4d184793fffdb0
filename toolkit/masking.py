"""Finds passwords and tokens in URLs and in code, so that they reach no file or report."""

import os
import re
from collections.abc import Iterable, Iterator

MASK = "***"
# Part of the name of a variable, an argument or a URL's parameter that holds a secret.
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|code)?|pwd?|secret|token|credentials?(?:_base64|_info)?"
    r"|(?:api|access|private|secret)_?key)(?![a-z])"
)
# The password runs to the last @, since people type one with an @ or a / in it.
_URL_PASSWORD = re.compile(r"://[^:/\s'\"@]*:(?P<secret>[^\s'\"]+)@")
_PORT_AND_PARAMETERS = r"\d+(/[^?]*)?\?"
_URL_PARAMETER = re.compile(
    rf"(?i)[?&;](?P<name>\w*?{_SECRET_NAME}\w*)=(?P<secret>[^&;\s'\"]+)",
)
_QUOTED = r"[rbfu]?(?P<quote>\"\"\"|'''|\"|')(?P<secret>(?s:.+?))(?<!\\)(?P=quote)"
_IN_CODE = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # TOKEN = "...", token: str = "...", {"password": "..."}, environ["A_TOKEN"] = "..."
        rf"{_SECRET_NAME}\w*['\"]?\]?\s*(?::\s*str\s*=|[=:])\s*\(?\s*{_QUOTED}",
        # environ.setdefault("A_TOKEN", "..."), and tk.connect(url, "...")
        rf"(?:{_SECRET_NAME}\w*['\"]|\bconnect\(\s*[^,()]+)\s*,\s*{_QUOTED}",
        # %env A_TOKEN=..., %env A_TOKEN ..., and !export A_TOKEN=...
        rf"(?:%\w*env|export)\s+\w*{_SECRET_NAME}\w*\s*[= ]\s*['\"]?(?P<secret>[^\s'\"]+)",
        # !A_TOKEN=... command, and "host=db password=..."
        rf"(?:!|['\"](?:\w+=\S+ )*)\w*{_SECRET_NAME}\w*=(?P<secret>[^\s'\"]+)",
        r"\bBearer\s+(?P<secret>[\w.~+/=-]{8,})",
        # A JSON web token, as DataHub issues them, whatever it is called.
        r"(?P<secret>\beyJ[\w-]+\.[\w-]+\.[\w-]*)",
    )
]
# Shorter values in the environment are switches, such as USE_TOKEN=1.
_MIN_SECRET_IN_ENVIRONMENT = 6
# The shell's own variables for the working folder, which only look like a password's name.
_NOT_SECRET = ("PWD", "OLDPWD")


def secrets_in_url(url: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each secret in a URL: its name, and a match whose group `secret` is its value."""
    # An @ among the parameters, as in ?user=a@b, ends a password only if no earlier one does.
    match = _URL_PASSWORD.search(re.split(r"\?\w+=", url)[0]) or _URL_PASSWORD.search(url)
    if match and not re.match(_PORT_AND_PARAMETERS, match["secret"]):
        yield "password", match
    yield from ((match["name"], match) for match in _URL_PARAMETER.finditer(url))


def secrets_in_code(code: str) -> set[str]:
    """The passwords and tokens that someone has typed into some Python or shell code."""
    urls = re.findall(r"\w+://[^\s'\"]+", code)
    matches = [match for url in urls for _, match in secrets_in_url(url)]
    matches += [match for pattern in _IN_CODE for match in pattern.finditer(code)]
    return {match["secret"] for match in matches if not is_variable(match["secret"])}


def secrets_in_environment() -> set[str]:
    """The values of variables that are named like secrets, and the secrets in any URLs."""
    secrets = set()
    for name, value in os.environ.items():
        secrets |= {match["secret"] for _, match in secrets_in_url(value)}
        if re.search(_SECRET_NAME, name, re.IGNORECASE) and name not in _NOT_SECRET:
            secrets.add(value)
    return {secret for secret in secrets if len(secret) >= _MIN_SECRET_IN_ENVIRONMENT}


def is_variable(text: str) -> bool:
    """Whether the text is a `${VARIABLE}`, which names a secret without giving it away."""
    return bool(re.fullmatch(r"\$\{\w+\}", text))


def mask(text: str, secrets: Iterable[str]) -> str:
    """The text with each secret replaced, the longest first so that no part of one is left."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text
