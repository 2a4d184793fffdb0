"""The few fields of dbt's artifacts that we read. Skipping the rest is what makes loading quick."""

from typing import Any

from msgspec import Raw, Struct, field


class ColumnMeta(Struct, gc=False):
    toolkit_copy: Any = None  # see marks.py


class ColumnConfig(Struct, gc=False):
    meta: ColumnMeta | None = None


class Column(Struct, gc=False):
    description: str | None = None
    data_type: str | None = None
    meta: ColumnMeta | None = None
    config: ColumnConfig | None = None


class Period(Struct, gc=False):
    count: float | None = None
    period: str | None = None


class Freshness(Struct, gc=False):
    warn_after: Period | None = None
    error_after: Period | None = None
    filter: str | None = None


class External(Struct, gc=False):
    location: Any = None


class Checksum(Struct, gc=False):
    checksum: str | None = None


class DependsOn(Struct, gc=False):
    nodes: tuple[str, ...] | None = None


class Contract(Struct, gc=False):
    enforced: Any = None


class PersistDocs(Struct, gc=False):
    columns: Any = None


class Config(Struct, gc=False):
    materialized: str | None = None
    group: str | None = None
    meta: dict[str, Any] | None = None
    contract: Contract | None = None
    persist_docs: PersistDocs | None = None
    labels: Any = None  # BigQuery
    snapshot_meta_column_names: dict[str, str | None] | None = None
    hard_deletes: str | None = None
    external_location: Any = None  # Athena
    location: Any = None  # DuckDB, Trino
    location_root: Any = None  # Spark, Databricks
    s3_data_dir: Any = None  # Athena


class Node(Struct, gc=False):
    resource_type: str
    name: str
    package_name: str | None = None
    fqn: tuple[str, ...] = ()
    tags: tuple[str, ...] | None = None
    original_file_path: str | None = None
    patch_path: str | None = None
    source_name: str | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    relation_name: str | None = None
    version: str | int | float | None = None
    description: str | None = None
    group: str | None = None
    meta: dict[str, Any] | None = None
    source_meta: dict[str, Any] | None = None
    config: Config = field(default_factory=Config)
    depends_on: DependsOn = field(default_factory=DependsOn)
    checksum: Checksum = field(default_factory=Checksum)
    columns: dict[str, Column] | None = None
    language: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None  # before dbt 1.3
    external: External | None = None
    loaded_at_field: str | None = None
    freshness: Freshness | None = None


class Owner(Struct):
    name: str | None = None
    email: str | list[str] | None = None


class Group(Struct):
    name: str
    description: str | None = None
    owner: Owner = field(default_factory=Owner)


class Doc(Struct, gc=False):
    name: str = ""
    block_contents: str = ""


class Metadata(Struct):
    dbt_version: str | None = None
    dbt_schema_version: str = ""
    adapter_type: str | None = None
    project_name: str | None = None
    project_id: str | None = None


class Artifact(Struct):
    """What every artifact has, and tells them apart."""

    metadata: Metadata


class Manifest(Artifact):
    nodes: dict[str, Node]
    sources: dict[str, Node]
    groups: dict[str, Group] | None = None
    docs: dict[str, Doc] | None = None
    disabled: dict[str, Raw] | list[Raw] | None = None  # a list before dbt 1.0

    def tables(self) -> dict[str, Node]:
        """The models, seeds, snapshots and sources, by unique id."""
        kinds = ("model", "seed", "snapshot")
        return {key: n for key, n in self.nodes.items() if n.resource_type in kinds} | self.sources

    def doc_blocks(self) -> dict[str, list[str]]:
        """The texts of the doc blocks with each name."""
        blocks: dict[str, list[str]] = {}
        for doc in (self.docs or {}).values():
            blocks.setdefault(doc.name, []).append(doc.block_contents)
        return blocks


class CatalogColumn(Struct, gc=False):
    name: str
    type: str | None = None
    comment: str | None = None


class CatalogTable(Struct, gc=False):
    columns: dict[str, CatalogColumn]


class Catalog(Artifact):
    nodes: dict[str, CatalogTable]
    sources: dict[str, CatalogTable]
