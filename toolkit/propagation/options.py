"""The options, and the two YAML files that hold them: a saved choice, and an action's file."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from toolkit.choice_files import read_choice, save_choice
from toolkit.errors import ToolkitError, as_list, check_known
from toolkit.files import StrPath, convert, read_yaml, resolve_variables, to_yaml

# In the order in which the action tries them.
RELATIONSHIPS = ("downstream", "upstream", "sibling")
LIMITS = ("max_propagation_depth", "max_propagation_fanout", "max_propagation_time_millis")
NO_LIMIT = 2**62
# A person's decisions on single columns. Each is a list of names and wildcards.
DECISIONS = ("accept", "reject")
CHOICE_VERSION = 2
# In the plug-in's config, these say where its inputs are and what it may remove.
_PLUGIN_SETTINGS = ("dbt", "recipe", "choice", "allow_removals")
STOCK_ACTION, OUR_ACTION = "doc_propagation", "toolkit_doc_propagation"

Limit = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Cost = Annotated[float, msgspec.Meta(ge=0, le=1e12)]
Relationships = tuple[Literal["downstream", "upstream", "sibling"], ...]


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The options of DataHub's action with its defaults, then ours. See `propagate`."""

    enabled: bool = True
    columns_enabled: bool = True
    datasets_enabled: bool = False
    column_propagation_relationships: Relationships = ("downstream", "upstream", "sibling")
    max_propagation_depth: Limit = 5
    max_propagation_fanout: Limit = 1000
    max_propagation_time_millis: Limit = 3_600_000
    rate_limit_propagated_writes: Limit = 15_000
    rate_limit_propagated_writes_period: Limit = 15
    hop_millis: Cost = 100
    write_millis: Cost = 10
    trust_unknown: bool = False
    accept: tuple[str, ...] = ()
    reject: tuple[str, ...] = ()

    @property
    def depth_limit(self) -> int:
        """The action checks its limits when it hears of its own write, so the first hop is free."""
        return max(self.max_propagation_depth, 1)

    def changed(self) -> dict[str, Any]:
        """The options that differ from the defaults."""
        stock = msgspec.structs.asdict(Options())
        return {k: v for k, v in msgspec.structs.asdict(self).items() if v != stock[k]}

    def beyond_stock(self) -> list[str]:
        """The options in use that the stock action cannot load, or loads and ignores."""
        ours = ("column_propagation_relationships", "datasets_enabled", *DECISIONS)
        return [name for name in ours if name in self.changed()]


def read_options(config: StrPath | None, given: Mapping[str, Any]) -> Options:
    """The options of an action's file, if there is one, overridden by those given."""
    if config is None:
        return _checked(given, "An option")
    if not isinstance(config, str | os.PathLike):
        raise ToolkitError("config must be the path of an action's YAML. Give options by name.")
    from_file = _checked(_action_config(config), f"An option in {config}")
    return _checked(from_file.changed() | dict(given), "An option")


def saved_options(path: StrPath, projects: Collection[str] = ()) -> Options:
    """The options in a file that `Reach.save` wrote, if it is for one of these dbt projects."""
    content = read_choice(path, "propagation", dict.fromkeys([1, CHOICE_VERSION], dict))
    saved_for = set(map(str, as_list(content.pop("projects", None))))
    if saved_for and projects and saved_for.isdisjoint(projects):
        raise ToolkitError(
            f"{path} holds the choice for {', '.join(sorted(saved_for))}, not for "
            f"{', '.join(projects)}. Use that project's choices, or correct `projects` in the file."
        )
    return _checked(content, f"An option in the propagation choice {path}")


def save_options(path: StrPath, options: Options, projects: list[str]) -> Path:
    """Write the options that were set, and always those that a reader looks for first."""
    always = {name: getattr(options, name) for name in (*LIMITS[:2], *DECISIONS)}
    content = {"projects": projects} | always | options.changed()
    return save_choice(path, "propagation", CHOICE_VERSION, content)


def _checked(given: Mapping[str, Any], source: str) -> Options:
    check_known(given, Options.__struct_fields__, f"{source} is unknown:")
    plain = {k: v.item() if isinstance(v, np.generic) else v for k, v in given.items()}
    for name in DECISIONS:
        entries = convert(as_list(plain.get(name)), list[str], f"{name} (a list of names)")
        plain[name] = sorted({entry.strip() for entry in entries} - {""})
    named = plain.get("column_propagation_relationships", RELATIONSHIPS)
    named = named.split(",") if isinstance(named, str) else named
    if isinstance(named, list | tuple | set | frozenset):
        # The action's own enum members are welcome too.
        chosen = {str(getattr(name, "value", name)).strip().lower() for name in named}
        check_known(sorted(chosen), RELATIONSHIPS, f"{source} names the relationship")
        plain["column_propagation_relationships"] = sorted(chosen, key=RELATIONSHIPS.index)
    return convert(plain, Options, source)


def _action_config(path: StrPath) -> dict[str, Any]:
    content = read_yaml(path, "action file")
    match content:
        case {"action": {"type": str(kind)} as action} if isinstance(
            config := action.get("config") or {}, dict
        ) and (kind in (STOCK_ACTION, OUR_ACTION) or kind.endswith("DocPropagationAction")):
            settings = {k: v for k, v in config.items() if k not in _PLUGIN_SETTINGS}
        case _:
            raise ToolkitError(
                f"{path} does not configure documentation propagation: it needs an `action` of "
                f"type {STOCK_ACTION}. Give the file that you pass to `datahub actions -c`."
            )
    # The rest of the file holds credentials, so its variables may stay unset.
    wanted = {"pipeline": content.get("enabled", True), "settings": settings}
    wanted = resolve_variables(wanted, f"The action file {path}")
    running = convert(wanted["pipeline"], bool, f"`enabled` in {path}")
    return dict(wanted["settings"]) | ({} if running else {"enabled": False})


def action_yaml(options: Options, plugin: bool) -> str:
    """A pipeline for `datahub actions -c`, with addresses and the token left to the environment."""
    config = {name: getattr(options, name) for name in LIMITS} | options.changed()
    if needs := " or ".join(options.beyond_stock()):
        note = f"Needs the toolkit's plug-in: DataHub's own action cannot apply {needs}."
    elif plugin:
        note = "The toolkit's plug-in. It writes only the safe copies."
    else:
        note = "DataHub's own action. It also copies across expressions and aggregates."
    if needs or plugin:
        action = {"type": OUR_ACTION, "config": config | {"recipe": "${DBT_RECIPE}"}}
    else:
        ours = ("hop_millis", "write_millis", "trust_unknown")
        stock = {name: value for name, value in config.items() if name not in ours}
        action = {"type": STOCK_ACTION, "config": stock}
    kafka = {
        "bootstrap": "${KAFKA_BOOTSTRAP_SERVER:-localhost:9092}",
        "schema_registry_url": "${SCHEMA_REGISTRY_URL:-http://localhost:8081}",
        # Ten seconds, the default, is too short for a column with many copies.
        "consumer_config": {"max.poll.interval.ms": 300_000},
    }
    pipeline = {
        "name": action["type"],
        "source": {"type": "kafka", "config": {"connection": kafka}},
        "action": action,
        "datahub": {
            "server": "${DATAHUB_GMS_URL:-http://localhost:8080}",
            "token": "${DATAHUB_GMS_TOKEN:-}",
        },
    }
    return f"# {note}\n{to_yaml(pipeline)}"
