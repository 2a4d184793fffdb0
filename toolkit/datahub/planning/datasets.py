"""The datasets that the server has, as a plan needs to know them."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import polars as pl

from toolkit.datahub.client import Aspects, Client, urn_problem
from toolkit.datahub.lineage import field, is_deleted, twins_of
from toolkit.datahub.planning.nearest import DatasetIndex
from toolkit.urns import dataset_parts

_TABLE_TYPES = ("model", "seed", "snapshot", "source")


class Ingested(NamedTuple):
    """A dataset that dbt's ingestion made, with its node's unique id and the run that last did."""

    urn: str
    unique_id: str
    run_id: str | None


class Datasets:
    """Reads datasets by URN. Listing them all is slow, so that waits until a question needs it."""

    def __init__(self, client: Client) -> None:
        self.client = client

    def read(self, urns: Iterable[str], *aspects: str) -> dict[str, Aspects]:
        """Those of these datasets that the server has, and has not soft-deleted."""
        valid = (urn for urn in urns if dataset_parts(urn) and not urn_problem(urn))
        stored = self.client.read(valid, ["datasetKey", "status", *aspects])
        return {
            urn: dataset
            for urn, dataset in stored.items()
            if "datasetKey" in dataset and not is_deleted(dataset)
        }

    def read_with_twins(self, urns: Iterable[str], *aspects: str) -> dict[str, Aspects]:
        """`read`, and each one's twin too."""
        datasets = self.read(urns, "siblings", *aspects)
        twins = [twin for each in datasets.values() for twin in twins_of(each)]
        return datasets | self.read((t for t in twins if t not in datasets), "siblings", *aspects)

    def why_absent(self, urn: str) -> str:
        """For a dataset that the server lacks, the nearest that it has and the remedy."""
        return self._index.explain(urn)

    @cached_property
    def from_dbt(self) -> list[Ingested]:
        """The datasets that stand for a dbt node."""
        return [
            Ingested(urn, unique_id, dataset["datasetProperties"].run_id)
            for urn, dataset in self._all.items()
            if (unique_id := dbt_properties(dataset).get("dbt_unique_id"))
        ]

    def absent_from(self, nodes: pl.DataFrame, projects: Iterable[str]) -> list[Ingested]:
        """The projects' tables that the server has, and `nodes` lacks or gives another name."""
        # A node without a path is another project's, of which any manifest has only a part.
        packages = {*projects, *nodes.drop_nulls("path")["package"]}
        starts = tuple(f"{kind}.{package}." for kind in _TABLE_TYPES for package in packages)
        urns = set(nodes["urn"])
        matched = {each.unique_id for each in self.from_dbt if each.urn in urns}
        return [
            each
            for each in self.from_dbt
            if each.unique_id.startswith(starts) and each.unique_id not in matched
        ]

    @cached_property
    def _index(self) -> DatasetIndex:
        return DatasetIndex(self._all)

    @cached_property
    def _all(self) -> dict[str, Aspects]:
        return dict(self.client.scroll("dataset", ["datasetProperties"]))


def dbt_properties(dataset: Aspects | None) -> dict[str, str]:
    """What dbt's ingestion has noted of a dataset, such as its unique id."""
    return field(dataset, "datasetProperties", "customProperties") or {}
