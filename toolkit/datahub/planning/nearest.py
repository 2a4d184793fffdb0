"""For a dataset that the server lacks: the nearest that it has, and the option that matches it."""

from bisect import bisect_left
from collections.abc import Iterable
from difflib import SequenceMatcher

from toolkit.urns import dataset_parts

_NEIGHBOURS = 6


class DatasetIndex:
    """A server's datasets, sorted by their names read backwards.

    The options that go wrong change the start of a name, so that order keeps near misses together.
    """

    def __init__(self, urns: Iterable[str]) -> None:
        parsed = ((dataset_parts(urn), urn) for urn in urns)
        self._datasets = sorted(
            (_backwards(parts[1]), parts, urn) for parts, urn in parsed if parts
        )

    def explain(self, urn: str) -> str:
        if (wanted := dataset_parts(urn)) is None:
            return "This is not a dataset's URN. Name datasets as DataHub does."
        key = _backwards(wanted[1])
        position = bisect_left(self._datasets, (key,))
        near = self._datasets[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS]
        if not near:
            return "The server has no datasets. Ingest the project first."
        _, found, nearest = max(near, key=lambda each: _likeness(key, wanted, each[0], each[1]))
        return f"Not on the server. The nearest is {nearest}; {_remedy(wanted, found)}."


def _backwards(name: str) -> list[str]:
    return name.lower().split(".")[::-1]


def _likeness(
    key: list[str], wanted: tuple[str, ...], other: list[str], found: tuple[str, ...]
) -> tuple[float, ...]:
    table = 1 if key[0] == other[0] else SequenceMatcher(None, key[0], other[0]).ratio()
    same_twin = (wanted[0] == "dbt") == (found[0] == "dbt")
    shared = sum(part == its_part for part, its_part in zip(key, other, strict=False))
    return table, same_twin, shared, wanted[2] == found[2]


def _remedy(wanted: tuple[str, ...], found: tuple[str, ...]) -> str:
    (platform, name, env), (its_platform, its_name, its_env) = wanted, found
    ours, theirs = name.split("."), its_name.split(".")
    # Past the table, the schema and the database, the rest of a name is its platform instance.
    shared = min(len(ours), len(theirs), 3)
    same_twin = (platform == "dbt") == (its_platform == "dbt")
    if not same_twin or _backwards(name)[:shared] != _backwards(its_name)[:shared]:
        return "ingest this one, or give load_dbt the recipe= that did"
    has_database, instance = len(theirs) > 2, ".".join(theirs[:-3]) or None
    lowercase = ".".join(theirs[-3:]).islower()
    prefix = "" if platform == "dbt" else "target_"
    options = {
        f"target_platform={its_platform!r}": its_platform != platform,
        f"{prefix}platform_instance={instance!r}": ours[:-3] != theirs[:-3],
        f"include_database_name={has_database}": has_database != (len(ours) > 2),
        f"convert_urns_to_lowercase={lowercase}": ours[-shared:] != theirs[-shared:],
        f"env={its_env!r}": its_env != env,
    }
    needed = ", ".join(option for option, differs in options.items() if differs)
    return f"load_dbt(..., {needed}) would match it" if needed else "it has just been deleted"
