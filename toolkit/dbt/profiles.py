"""`load_profile`, which reads a dbt project's warehouse login from profiles.yml."""

import ast
import json
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from toolkit.errors import ToolkitError, check_known
from toolkit.files import StrPath, as_path, read_yaml

# dbt keeps the values of variables with this prefix out of its logs.
_SECRET_VARIABLE_PREFIX = "DBT_ENV_SECRET"
_SECRET_SETTING = re.compile(
    r"(?i)pass|secret|token$|(private|api).?key$|authorization|keyfile_json"
)
# The other spellings that dbt's adapters accept.
_SETTING_OF_ALIAS = {
    **dict.fromkeys(["dbname", "catalog", "project"], "database"),
    **dict.fromkeys(["pass", "PWD"], "password"),
    **dict.fromkeys(["username", "UID"], "user"),
    "dataset": "schema",
    "server": "host",
}
_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\}\}).)*?)-?\}\}\n?", re.DOTALL)


class Settings(dict[str, Any]):
    """A mapping that shows its keys but never its values, since some of those are secrets."""

    def __repr__(self) -> str:
        return f"<settings: {', '.join(map(str, self))}>"


@dataclass(frozen=True, repr=False, eq=False)
class Profile:
    """One target of a dbt profile. Pass it wherever a warehouse is asked for.

    Attributes:
        name: The profile's name.
        target: The target's name.
        adapter: The target's `type`, such as "snowflake".
        path: The profiles.yml that it was read from.
        project_dir: The dbt project's folder, where relative paths start.
        settings: The target's settings, with Jinja rendered and aliases such as `dbname` resolved.
    """

    name: str
    target: str
    adapter: str
    path: Path
    project_dir: Path
    settings: Settings

    @property
    def secrets(self) -> list[str]:
        """The texts to mask in any message about this login."""
        variables = (v for k, v in os.environ.items() if k.startswith(_SECRET_VARIABLE_PREFIX))
        return list(filter(None, [*_secrets_in(self.settings), *variables]))

    def __repr__(self) -> str:
        return f"dbt profile {self.name}, target {self.target} ({self.adapter}), from {self.path}"


def load_profile(
    project_dir: StrPath, target: str | None = None, profiles_dir: StrPath | None = None
) -> Profile:
    """Read the warehouse login that dbt would use for a project. Nothing is connected to yet.

    Args:
        project_dir: The folder that holds dbt_project.yml, or any path inside it.
        target: By default $DBT_TARGET, or else the profile's own `target`.
        profiles_dir: The folder of profiles.yml. By default $DBT_PROFILES_DIR, or else the first
            that has one of the project's folder, the working folder and ~/.dbt.

    Returns:
        A `Profile`, which `survey_freshness` and `detect_freshness` take as their source.

    >>> tk.load_profile("data/samples/project").adapter
    'duckdb'
    """
    try:
        return _read_profile(_find_project_file(project_dir), target, profiles_dir)
    except ToolkitError as error:
        # A traceback can show local variables, and those of the calls below hold secrets.
        raise error.with_traceback(None) from None


def _read_profile(project_file: Path, target: str | None, profiles_dir: StrPath | None) -> Profile:
    name = _dbt_option("PROFILE") or _profile_named_in(project_file)
    path = _find_profiles_file(profiles_dir, project_file.parent)
    profiles = _mapping(read_yaml(path, "dbt profiles file"), f"{path} holds no profiles")
    check_known([name], list(map(str, profiles)), f"{path} has no profile")
    profile = _mapping(profiles[name], f"The profile {name} in {path} is empty")
    outputs = _mapping(profile.get("outputs"), f"The profile {name} in {path} has no outputs")

    target = target or _dbt_option("TARGET")
    target = str(target or _render(profile.get("target", "default"), "target", path))
    check_known([target], list(map(str, outputs)), f"The profile {name} in {path} has no target")
    # Only this target is rendered, since the others may need variables that are not set here.
    written = _mapping(outputs.get(target), f"The target {target} in {path} is empty")
    settings = Settings(
        (_SETTING_OF_ALIAS.get(key, key), _render(written[key], key, path)) for key in written
    )
    if not settings.get("type"):
        raise ToolkitError(f"The target {target} in {path} has no type. Add the adapter's name.")
    return Profile(name, target, str(settings.pop("type")), path, project_file.parent, settings)


def _dbt_option(name: str) -> str | None:
    """One of dbt's options, from the environment. dbt 1.11 added the longer prefix."""
    return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}")


def _find_project_file(project_dir: StrPath) -> Path:
    start = as_path(project_dir).absolute()
    if start.exists():
        for folder in (start, *start.resolve().parents):
            if (file := folder / "dbt_project.yml").is_file():
                return file
    raise ToolkitError(
        f"There is no dbt_project.yml in or above {project_dir}. Name the dbt project's folder."
    )


def _profile_named_in(project_file: Path) -> str:
    project = read_yaml(project_file, "dbt project file")
    if not isinstance(project, dict) or not project.get("profile"):
        raise ToolkitError(f"{project_file} names no profile. Add one, as in profile: shop.")
    return str(_render(project["profile"], "profile", project_file))


def _find_profiles_file(profiles_dir: StrPath | None, project_dir: Path) -> Path:
    named = profiles_dir or _dbt_option("PROFILES_DIR")
    # dbt looks in the folder that it runs in, which is usually the project's.
    folders = [as_path(named)] if named else [project_dir, Path.cwd(), Path.home() / ".dbt"]
    for folder in folders:
        if (file := folder / "profiles.yml").is_file():
            return file
    raise ToolkitError(
        f"There is no profiles.yml in {' or '.join(map(str, dict.fromkeys(folders)))}. "
        "Name its folder with profiles_dir= or DBT_PROFILES_DIR."
    )


def _mapping(content: object, problem: str) -> Settings:
    if not isinstance(content, dict) or not content:
        raise ToolkitError(f"{problem}. Correct it, and check it with `dbt debug`.")
    return Settings(content)


def _render(value: Any, key: object, path: Path) -> Any:
    """A setting, with the Jinja in it rendered."""
    if isinstance(value, dict):
        return Settings((name, _render(value[name], name, path)) for name in value)
    if isinstance(value, list):
        return [_render(item, key, path) for item in value]
    if not isinstance(value, str) or not re.search(r"\{[{%#]", value):
        return value
    try:
        return _evaluate(value)
    except ToolkitError as error:
        problem = str(error)
    except Exception as error:  # A template can raise anything, and the message may quote a secret.
        if _SETTING_OF_ALIAS.get(str(key), key) == "password":
            return value  # As in dbt, a password may contain {{ by chance.
        problem = f"its Jinja fails ({type(error).__name__}). Check it with `dbt debug`."
    raise ToolkitError(f"Cannot read the setting {key} in {path}: {problem}")


def _evaluate(template: str) -> Any:
    """The text that a template makes or, if it is a single `{{ expression }}`, that value."""
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    jinja.globals.update(env_var=_env_var, var=_var, fromjson=json.loads, tojson=json.dumps)
    jinja.filters.update(
        as_text=str,
        as_native=_as_native,
        as_bool=partial(_as_type, "True or False", lambda value: isinstance(value, bool)),
        as_number=partial(_as_type, "a number", lambda value: type(value) in (int, float)),
    )
    if expression := _ONE_EXPRESSION.fullmatch(template):
        value = jinja.compile_expression(expression[1], undefined_to_none=False)()
        # An undefined name raises its error only when it is turned into text.
        return str(value) if isinstance(value, StrictUndefined) else value
    return jinja.from_string(template).render()


def _env_var(name: str, default: Any = None) -> Any:
    value = os.environ.get(name, default)
    if value is None:
        raise ToolkitError(f"the environment variable {name} is not set. Set it and try again.")
    return value


def _var(name: str, *default: Any) -> Any:
    """A profile's `var()` reads only dbt's command line, and here there is none."""
    if not default:
        raise ToolkitError(f"var({name!r}) has no default. Give it one, or use env_var().")
    return default[0]


def _as_native(value: Any) -> Any:
    try:
        return ast.literal_eval(str(value))
    except (ValueError, SyntaxError):
        return value


def _as_type(wanted: str, is_right: Callable[[object], bool], value: Any) -> Any:
    if not is_right(native := _as_native(value)):
        raise ToolkitError(f"its value is not {wanted}. Correct the variable that it reads.")
    return native


def _secrets_in(settings: dict[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _secrets_in(value)
        elif value is not None and _SECRET_SETTING.search(str(key)):
            yield str(value)
