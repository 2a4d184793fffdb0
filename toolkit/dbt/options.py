"""The options of DataHub's dbt source that shape URNs, given directly or in a recipe."""

import glob
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from toolkit.errors import ToolkitError, check_known
from toolkit.files import StrPath, as_path, convert, read_yaml, resolve_variables

_PLATFORM_OF_ADAPTER = {"sqlserver": "mssql", "synapse": "mssql"}
# These decide which nodes reach DataHub, so the sandbox's ingestion needs them too.
_FILTERS = (
    "entities_enabled",
    "materialized_node_pattern",
    "node_name_pattern",
    "only_include_if_in_catalog",
)


@dataclass(frozen=True)
class UrnOptions:
    """Names and defaults are DataHub's. None means that the recipe leaves the option out."""

    target_platform: str | None = None
    platform_instance: str | None = None
    target_platform_instance: str | None = None
    env: str = "PROD"
    convert_urns_to_lowercase: bool | None = None
    convert_column_urns_to_lowercase: bool | None = None
    include_database_name: bool = True
    use_identifiers: bool = False
    drop_duplicate_sources: bool = True
    skip_sources_in_lineage: bool = False

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> "UrnOptions":
        check_known(given, _URN_OPTIONS, "load_dbt has no option")
        options = convert(dict(given), cls, "A URN option")
        if (options.target_platform or "").lower() == "dbt":
            raise ToolkitError(
                "target_platform cannot be 'dbt'. Name the warehouse, such as 'postgres'."
            )
        if options.env != cls.env:
            _check_env(options.env.upper())
        return options

    def for_adapter(self, adapter: str) -> "UrnOptions":
        """These options, with the defaults that depend on the warehouse filled in."""
        platform = self.target_platform or _PLATFORM_OF_ADAPTER.get(adapter, adapter)
        lower_columns = self.convert_column_urns_to_lowercase
        if lower_columns is None:
            lower_columns = platform.lower() == "snowflake"
        return replace(
            self, target_platform=platform, convert_column_urns_to_lowercase=lower_columns
        )


_URN_OPTIONS = frozenset(option.name for option in fields(UrnOptions))


def _check_env(env: str) -> None:
    from datahub.metadata.schema_classes import FabricTypeClass

    known = [name for name in vars(FabricTypeClass) if name.isupper()]
    check_known([env], known, "DataHub has no env")


class Recipe:
    """The `source.config` of a DataHub recipe for dbt Core."""

    def __init__(self, path: StrPath) -> None:
        self._path = as_path(path)
        content = read_yaml(path, "DataHub recipe")
        source = content.get("source") if isinstance(content, dict) else None
        if not isinstance(source, dict) or not isinstance(source.get("config"), dict):
            raise ToolkitError(
                f"{path} is not a DataHub recipe: it has no source.config. "
                "Give the file that you pass to `datahub ingest -c`."
            )
        if source.get("type") not in ("dbt", "dbt-cloud"):
            raise ToolkitError(
                f"The recipe {path} has source type {source.get('type')!r}. "
                "Give the recipe whose source type is 'dbt'."
            )
        self._config: dict[str, Any] = source["config"]

    def urn_options(self) -> dict[str, Any]:
        return self._resolved(*_URN_OPTIONS)

    def filters(self) -> dict[str, Any]:
        return self._resolved(*_FILTERS)

    def aws_connection(self) -> dict[str, Any] | None:
        return self._resolved("aws_connection").get("aws_connection")

    def is_glob(self) -> bool:
        """With a pattern, DataHub takes each project's name as its platform instance."""
        pattern = str(self._config.get("manifest_path"))
        return any(character in pattern for character in "*?[")

    def paths(self, key: str) -> list[str]:
        """The files under `manifest_path` or `catalog_path`.

        DataHub reads a relative path from the working folder. A notebook's is rarely that one,
        so the recipe's own folder is tried next and then, for a plain path, the folders above it.
        """
        if not (path := self._resolved(key).get(key)):
            return []
        path = os.path.expanduser(str(path))  # noqa: PTH111 (Path would mangle a URL)
        above = self._path.absolute().parents
        for folder in (Path(), *(above[:1] if self.is_glob() else above)):
            if found := sorted(glob.glob(path, root_dir=folder)):  # noqa: PTH207 (may be absolute)
                return [str(folder / name) for name in found]
        return [path]

    def _resolved(self, *names: str) -> dict[str, Any]:
        """Some settings with ${VARIABLES} filled in. The others may name variables left unset."""
        settings = {name: self._config[name] for name in names if name in self._config}
        return resolve_variables(settings, f"The recipe {self._path}")
