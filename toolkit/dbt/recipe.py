"""Reads the DataHub recipe that ingests a dbt project."""

import glob
import os
from pathlib import Path
from typing import Any

from toolkit.dbt.options import URN_OPTIONS
from toolkit.errors import ToolkitError
from toolkit.files import StrPath, as_path, read_yaml, resolve_variables

# These decide which nodes reach DataHub, so the sandbox's ingestion needs them too.
_FILTERS = (
    "entities_enabled",
    "materialized_node_pattern",
    "node_name_pattern",
    "only_include_if_in_catalog",
)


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
        return self._resolved(*URN_OPTIONS)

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
            if names := sorted(glob.glob(path, root_dir=folder)):  # noqa: PTH207 (may be absolute)
                return [str(folder / name) for name in names]
        return [path]

    def _resolved(self, *names: str) -> dict[str, Any]:
        """Some settings with ${VARIABLES} filled in. The others may name variables left unset."""
        settings = {name: self._config[name] for name in names if name in self._config}
        return resolve_variables(settings, f"The recipe {self._path}")
