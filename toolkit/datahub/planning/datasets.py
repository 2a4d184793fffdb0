"""The datasets that the server has, as a plan needs to know them."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from toolkit.datahub.client import Aspects, Client, urn_problem
from toolkit.datahub.lineage import field, is_deleted, twins_of
from toolkit.datahub.planning.nearest import DatasetIndex
from toolkit.urns import dataset_parts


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
    def by_dbt_id(self) -> dict[str, list[str]]:
        """The URNs under which dbt's ingestion has put each node, by the node's unique id."""
        urns = defaultdict(list)
        for urn, unique_id in self._dbt_ids.items():
            if unique_id:
                urns[unique_id].append(urn)
        return dict(urns)

    @cached_property
    def _index(self) -> DatasetIndex:
        return DatasetIndex(self._dbt_ids)

    @cached_property
    def _dbt_ids(self) -> dict[str, str | None]:
        listed = self.client.scroll("dataset", ["datasetProperties"])
        return {urn: dbt_properties(dataset).get("dbt_unique_id") for urn, dataset in listed}


def dbt_properties(dataset: Aspects | None) -> dict[str, str]:
    """What dbt's ingestion has noted of a dataset, such as its unique id."""
    return field(dataset, "datasetProperties", "customProperties") or {}
