"""Where each table goes on the map of a project: a lane for its folder, a column for its depth."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from math import inf
from typing import NamedTuple, TypeAlias

import polars as pl

from toolkit.display.wording import count

# What stays legible in a picture as wide as a notebook.
MAX_COLUMNS, MAX_LANES = 9, 14
# With more tables or rows than this, a box stands for all the tables in one lane and column.
MAX_SINGLE_TABLES, MAX_SINGLE_ROWS = 100, 45
# The subfolders of a folder with more tables than this get lanes of their own, while there is room.
MAX_TABLES_IN_A_LANE = 20

Folder: TypeAlias = tuple[str, ...]


class MapTable(NamedTuple):
    """One table, as the caller knows it. `parents` holds the keys of the tables that it reads."""

    key: str
    name: str
    folder: Folder
    parents: Sequence[str]


class Box(NamedTuple):
    label: str
    column: int
    row: float
    keys: list[str]


class Lane(NamedTuple):
    label: str
    first_row: float
    rows: int


@dataclass(frozen=True)
class MapLayout:
    """The boxes, the lanes behind them, and how many links join each pair of boxes."""

    boxes: list[Box]
    lanes: list[Lane]
    links: Counter[tuple[int, int]]
    is_grouped: bool


def dbt_tables(nodes: pl.DataFrame, key: str = "unique_id") -> list[MapTable]:
    """The tables in `project.nodes`, known by one of its columns."""
    keys = dict(nodes.select("unique_id", key=key).iter_rows())
    name = pl.concat_str("name", "_v" + pl.col("version"), ignore_nulls=True)
    # The first folder of a path is `models` or the like, and its last part is the file.
    folder = pl.col("path").fill_null("").str.split("/").list.slice(1).list.reverse()
    folder = folder.list.slice(1).list.reverse()
    if nodes["package"].n_unique() > 1:
        folder = pl.concat_list(pl.col("package").fill_null("other"), folder)
    rows = nodes.select(key, "depends_on", label=name, folder=folder).iter_rows()
    return [
        MapTable(own_key, label, tuple(folders), [keys[p] for p in parents if p in keys])
        for own_key, parents, label, folders in rows
    ]


def lay_out_map(tables: Sequence[MapTable]) -> MapLayout:
    """Place the tables so that data flows from left to right."""
    keys = {table.key for table in tables}
    parents = {table.key: [key for key in table.parents if key in keys] for table in tables}
    columns, folders = _columns(parents), _lanes(tables, parents)
    cells: dict[Folder, dict[int, list[MapTable]]] = defaultdict(lambda: defaultdict(list))
    for table in sorted(tables, key=lambda table: (table.folder, table.name)):
        cells[folders[table.key]][columns[table.key]].append(table)
    heights = {folder: max(map(len, lane.values())) for folder, lane in cells.items()}
    is_grouped = len(tables) > MAX_SINGLE_TABLES or sum(heights.values()) > MAX_SINGLE_ROWS

    boxes: list[Box] = []
    lanes: list[Lane] = []
    top = 0.0
    # Lanes that start nearer the sources come first, so that staging lies above the marts.
    for folder in sorted(cells, key=lambda folder: (min(cells[folder]), folder)):
        lanes.append(Lane("/".join(folder) or "other", top, 1 if is_grouped else heights[folder]))
        rows: dict[str, int] = {}
        for column, members in sorted(cells[folder].items()):
            # Following the order of their parents keeps most links from crossing.
            members.sort(
                key=lambda table: min((rows.get(p, inf) for p in table.parents), default=0)
            )
            rows |= {table.key: place for place, table in enumerate(members)}
            groups = [members] if is_grouped else [[table] for table in members]
            for place, group in enumerate(groups):
                label = group[0].name if len(group) == 1 else count(len(group), "table")
                boxes.append(Box(label, column, top + place, [table.key for table in group]))
        # Half a row parts one lane from the next.
        top += lanes[-1].rows + 0.5

    box_of = {key: number for number, box in enumerate(boxes) for key in box.keys}
    links = Counter((box_of[parent], box_of[key]) for key in parents for parent in parents[key])
    return MapLayout(boxes, lanes, links, is_grouped)


def _columns(parents: Mapping[str, list[str]]) -> dict[str, int]:
    """The length of the longest path to each table, scaled down if that needs too many columns."""
    depths = dict.fromkeys(parents, 0)
    sorter = TopologicalSorter(parents)
    # Lineage from a server can hold a circle. The tables in and after it stay at depth 0.
    with suppress(CycleError):
        sorter.prepare()
    while ready := sorter.get_ready():
        for key in ready:
            depths[key] = max((depths[parent] + 1 for parent in parents[key]), default=0)
        sorter.done(*ready)
    levels = max(MAX_COLUMNS, max(depths.values(), default=0) + 1)
    # Rounding up keeps the first column for the tables that read nothing.
    return {key: -(-depth * (MAX_COLUMNS - 1) // (levels - 1)) for key, depth in depths.items()}


def _lanes(tables: Sequence[MapTable], parents: Mapping[str, list[str]]) -> dict[str, Folder]:
    """Each table's lane: the start of its folder's path, as long as tells the tables apart."""
    folders = {table.key: table.folder for table in tables}
    # Sources are often all declared in one file, so each goes beside a table that reads it.
    for table in reversed(tables):
        folders |= {parent: table.folder for parent in parents[table.key] if not parents[parent]}

    lanes: dict[str, Folder] = dict.fromkeys(folders, ())
    while True:
        sizes = Counter(lanes.values())
        crowded = {
            lane for lane, size in sizes.items() if size > MAX_TABLES_IN_A_LANE or len(sizes) == 1
        }
        subfolders = {
            key: folders[key][: len(lane) + 1]
            for key, lane in lanes.items()
            if lane in crowded and len(folders[key]) > len(lane)
        }
        largest = dict(Counter(subfolders.values()).most_common(MAX_LANES - len(sizes)))
        if not largest:
            return lanes
        lanes |= {key: folder for key, folder in subfolders.items() if folder in largest}
