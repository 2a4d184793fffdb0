"""For a dataset that the server lacks: the nearest that it has, and the option that matches it."""

from bisect import bisect_left
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from toolkit.urns import dataset_parts

# How many datasets are compared on each side of where the missing one would sort.
_NEIGHBOURS = 6
# A name ends in a database, a schema and a table. What comes before is its platform instance.
_FULL_NAME_PARTS = 3


class _Dataset(NamedTuple):
    # The name's parts in lower case, the table first. The options that go wrong change the start
    # of a name, so sorting by this keeps near misses together.
    backwards: list[str]
    platform: str
    parts: list[str]
    env: str
    urn: str

    @property
    def is_dbt(self) -> bool:
        return self.platform == "dbt"

    @property
    def instance(self) -> str | None:
        return ".".join(self.parts[:-_FULL_NAME_PARTS]) or None

    @property
    def has_database(self) -> bool:
        return len(self.parts) >= _FULL_NAME_PARTS


class DatasetIndex:
    """A server's datasets, for explaining why a URN is not among them."""

    def __init__(self, urns: Iterable[str]) -> None:
        self._datasets = sorted(filter(None, map(_parse, urns)))

    def explain(self, urn: str) -> str:
        """A sentence that names the nearest dataset, and what would make the URN match it."""
        if (wanted := _parse(urn)) is None:
            return "This is not a dataset's URN. Name datasets as DataHub does."
        position = bisect_left(self._datasets, wanted.backwards, key=lambda each: each.backwards)
        near = self._datasets[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS]
        if not near:
            return "The server has no datasets. Ingest the project first."
        nearest = max(near, key=lambda other: _likeness(wanted, other))
        return f"Not on the server. The nearest is {nearest.urn}; {_remedy(wanted, nearest)}."


def _parse(urn: str) -> _Dataset | None:
    if (parts := dataset_parts(urn)) is None:
        return None
    platform, name, env = parts
    return _Dataset(name.lower().split(".")[::-1], platform, name.split("."), env, urn)


def _likeness(wanted: _Dataset, other: _Dataset) -> tuple[float, ...]:
    table, its_table = wanted.backwards[0], other.backwards[0]
    similarity = 1 if table == its_table else SequenceMatcher(None, table, its_table).ratio()
    equal_parts = sum(a == b for a, b in zip(wanted.backwards, other.backwards, strict=False))
    return similarity, wanted.is_dbt == other.is_dbt, equal_parts, wanted.env == other.env


def _remedy(wanted: _Dataset, nearest: _Dataset) -> str:
    compared = min(len(wanted.parts), len(nearest.parts), _FULL_NAME_PARTS)
    is_same_table = wanted.backwards[:compared] == nearest.backwards[:compared]
    if not is_same_table or wanted.is_dbt != nearest.is_dbt:
        return "ingest this one, or give load_dbt the recipe= that did"
    instance_option = "platform_instance" if wanted.is_dbt else "target_platform_instance"
    is_lowercase = ".".join(nearest.parts[-_FULL_NAME_PARTS:]).islower()
    case_differs = wanted.parts[-compared:] != nearest.parts[-compared:]
    differs = {
        f"target_platform={nearest.platform!r}": wanted.platform != nearest.platform,
        f"{instance_option}={nearest.instance!r}": wanted.instance != nearest.instance,
        f"include_database_name={nearest.has_database}": wanted.has_database
        != nearest.has_database,
        f"convert_urns_to_lowercase={is_lowercase}": case_differs,
        f"env={nearest.env!r}": wanted.env != nearest.env,
    }
    needed = ", ".join(option for option in differs if differs[option])
    return f"load_dbt(..., {needed}) would match it" if needed else "it has just been deleted"
