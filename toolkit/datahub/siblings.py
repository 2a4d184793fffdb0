"""The server's rule for pairing a dbt node with its table, for the stand-in and for files."""

from toolkit.datahub.client import Json

_DBT = "urn:li:dataset:(urn:li:dataPlatform:dbt,"


def derived_twins(urn: str, lineage: Json, subtypes: Json) -> tuple[str, str] | None:
    """The dbt and the warehouse twin, if a dataset's upstreams and subtypes make it one of them.

    A dbt source pairs with its one upstream, and a table with its one dbt upstream.
    """
    upstreams = [each["dataset"] for each in lineage.get("upstreams", ())]
    if urn.startswith(_DBT):
        is_source = "source" in map(str.lower, subtypes.get("typeNames", ()))
        pairs = [(urn, upstream) for upstream in upstreams if is_source]
    else:
        pairs = [(upstream, urn) for upstream in upstreams if upstream.startswith(_DBT)]
    return pairs[0] if len(pairs) == 1 and not pairs[0][1].startswith(_DBT) else None
