"""The options of DataHub's dbt source that shape URNs."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from toolkit.errors import ToolkitError, check_known
from toolkit.files import convert

_PLATFORM_OF_ADAPTER = {"sqlserver": "mssql", "synapse": "mssql"}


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
        check_known(given, URN_OPTIONS, "load_dbt has no option")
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


URN_OPTIONS = frozenset(option.name for option in fields(UrnOptions))


def _check_env(env: str) -> None:
    from datahub.metadata.schema_classes import FabricTypeClass

    known = [name for name in vars(FabricTypeClass) if name.isupper()]
    check_known([env], known, "DataHub has no env")
