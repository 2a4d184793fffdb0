"""toolkit.yml: where the inputs are. The decisions themselves are in the choice files."""

import os
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from expandvars import ExpandvarsException, expand

from toolkit.choice_files import check_format, save_choice
from toolkit.errors import ToolkitError, check_known
from toolkit.files import StrPath, as_path, convert, read_yaml
from toolkit.masking import is_variable, secrets_in_url

SETTINGS_FILE = "toolkit.yml"
_KIND, _VERSION = "workspace", 1
# A setting that describes an input is dropped when another input takes that one's place.
_DESCRIBES = {
    "dbt": ("dbt_project", "earlier", "steward"),
    "warehouse": ("schema", "now"),
}
_NOT_PATHS = ("schema", "now", "timezone", "holidays")


class DbtProfile(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A warehouse that is reached as dbt reaches it, through profiles.yml."""

    use: Literal["dbt profile"]
    target: str | None = None
    profiles_dir: str | None = None


class _Stored(msgspec.Struct, frozen=True, omit_defaults=True):
    """The file's keys. docs/notebooks.md describes each."""

    dbt: str | list[str] | None = None
    recipe: str | None = None
    dbt_project: str | None = None
    earlier: str | list[str] | None = None
    steward: str | None = None
    action: str | None = None
    warehouse: str | DbtProfile | None = None
    schema: str | None = None
    now: str | None = None
    timezone: str = "UTC"
    holidays: str | None = None
    threads: int | str | None = None
    choices: str = "notebooks/choices"
    receipts: str = "receipts"


class Settings:
    """What toolkit.yml says, with any overrides. Each key is an attribute, as it is written."""

    def __init__(self, folder: Path, stored: _Stored, overrides: Mapping[str, Any]) -> None:
        self.folder = folder
        self._stored = stored
        self._overrides = overrides

    def __getattr__(self, name: str) -> Any:
        if name not in _Stored.__struct_fields__:
            raise AttributeError(name)
        return self._overrides.get(name, getattr(self._stored, name))

    def __dir__(self) -> list[str]:
        return [*_Stored.__struct_fields__, *super().__dir__()]

    def __repr__(self) -> str:
        return f"The settings of {self.folder / SETTINGS_FILE}"

    def override(self, **given: Any) -> "Settings":
        """These settings with some replaced for now. Paths start from the working folder."""
        check_known(given, _Stored.__struct_fields__, "There is no setting")
        changed = {name: value for name, value in given.items() if value != getattr(self, name)}
        outdated = {name for each in changed for name in _DESCRIBES.get(each, ())} - set(given)
        overrides = {**self._overrides, **dict.fromkeys(outdated), **changed}
        return Settings(self.folder, self._stored, overrides)

    def edited(self, **given: Any) -> "Settings":
        """These settings with some replaced as if in the file, ready to `save`."""
        return Settings(self.folder, msgspec.structs.replace(self._stored, **given), {})

    def without(self, other: "Settings") -> "Settings":
        """These settings, with the default in place of each value that `other` has too."""
        names = [n for n in _Stored.__struct_fields__ if getattr(self, n) == getattr(other, n)]
        return self.edited(**{name: getattr(_Stored(), name) for name in names})

    def resolve(self, name: str) -> Any:
        """A setting ready for use: its ${VARIABLES} filled in, and its path made absolute.

        Each is resolved only when it is needed, so a command that has no use for the warehouse
        runs without its password.
        """
        value = getattr(self, name)
        if name in self._overrides:
            return value
        if isinstance(value, list):
            return [self._resolve_text(name, item) for item in value]
        if isinstance(value, DbtProfile):
            target = value.target and _fill_in(name, value.target)
            folder = value.profiles_dir and self._resolve_text(name, value.profiles_dir)
            return DbtProfile(value.use, target, folder)
        if name == "threads" and isinstance(value, str):
            return convert(_fill_in(name, value), int, f"`threads` in {SETTINGS_FILE}")
        return self._resolve_text(name, value) if isinstance(value, str) else value

    def _resolve_text(self, name: str, text: str) -> str:
        text = _fill_in(name, text)
        if name not in _NOT_PATHS and "://" not in text:
            return os.path.normpath(self.folder / as_path(text))
        return text

    def save(self) -> Path:
        """Write toolkit.yml, without the overrides."""
        return save_choice(self.folder / SETTINGS_FILE, _KIND, _VERSION, self._stored)

    @classmethod
    def empty(cls, folder: Path) -> "Settings":
        """The settings of a new workspace."""
        return cls(folder, _Stored(), {})

    @classmethod
    def load(cls, path: Path) -> "Settings":
        """The settings in one file."""
        content = read_yaml(path, "settings file")
        check_format(content, path, _KIND, [_VERSION])
        del content["format"], content["version"]
        check_known(content, _Stored.__struct_fields__, f"{path} has the unknown setting")
        # YAML reads a time without quotes as a datetime.
        if isinstance(content.get("now"), date):
            content["now"] = content["now"].isoformat()
        given = {name: value for name, value in content.items() if value not in (None, "")}
        return cls(path.parent, convert(given, _Stored, str(path)), {})


def read_settings(folder: StrPath = ".") -> Settings:
    """Read the toolkit.yml in `folder`, or in the nearest folder above it.

    Returns:
        The settings. Without such a file they name no input, and keep choices in `choices`.

    >>> tk.read_settings().timezone
    'UTC'
    """
    start = as_path(folder).absolute()
    settings = Settings(start, _Stored(choices="choices"), {})
    for parent in (start, *start.parents):
        if (path := parent / SETTINGS_FILE).is_file():
            settings = Settings.load(path)
            break
    if warehouse := os.environ.get("TOOLKIT_WAREHOUSE"):
        return settings.override(warehouse=warehouse)
    return settings


def without_secrets(url: str) -> tuple[str, list[str]]:
    """The URL with a ${VARIABLE} in place of each secret, and the names of those variables."""
    variables = []
    for name, match in reversed(list(secrets_in_url(url))):
        if not is_variable(match["secret"]):
            variables.append(f"TOOLKIT_WAREHOUSE_{name.upper()}")
            url = f"{url[: match.start('secret')]}${{{variables[-1]}}}{url[match.end('secret') :]}"
    return url, variables[::-1]


def _fill_in(name: str, text: str) -> str:
    """Replace each ${VARIABLE}. One that is a URL's secret is escaped, as it may hold @ or /."""
    secrets = {match.span("secret") for _, match in secrets_in_url(text)}

    def value_of(variable: re.Match[str]) -> str:
        try:
            value: str = expand(variable[0], nounset=True)
        except ExpandvarsException:
            raise ToolkitError(
                f"`{name}` in {SETTINGS_FILE} needs the environment variable {variable[0]}. "
                "Set it and try again."
            ) from None
        return quote(value, safe="") if variable.span() in secrets else value

    return re.sub(r"\$\{[^{}]+\}", value_of, text)
