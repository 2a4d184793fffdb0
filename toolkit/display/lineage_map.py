"""The map of a whole project's lineage, with each table coloured by what the caller counts."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from functools import lru_cache
from math import ceil, log

from matplotlib.axes import Axes
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.textpath import TextPath
from matplotlib.transforms import Affine2D

from toolkit.display import theme
from toolkit.display.map_layout import Box, MapLayout

_WIDTH_INCHES, _ROW_INCHES, _TITLE_INCHES, _LEGEND_LINE_INCHES = 11.0, 0.33, 0.6, 0.22
_LEGEND_COLUMNS = 5
# In columns and rows: a box leaves room for the links, and the lanes' names go on the left.
_BOX_WIDTH, _BOX_HEIGHT, _NAME_MARGIN = 0.82, 0.86, 0.13
_FONT_SIZE, _POINTS_PER_INCH = 7, 72
# How far the baseline lies under the middle of a line, as a share of the font's size.
_BASELINE = 0.3
# About this many characters of that size fit across all the columns.
_CHARACTERS_ACROSS = 140
# Colours are mixed with white, so that black names can be read on them.
_TINT = 0.5


def plot_lineage_map(
    ax: Axes | None,
    finding: str,
    layout: MapLayout,
    parts: Mapping[str, Mapping[str, int]],
    colours: Mapping[str, str],
    outlined: Collection[str] = (),
    outline_means: str = "",
) -> Axes:
    """Draw the map.

    Args:
        ax: The axes to draw on, or None for a new figure.
        finding: The title.
        layout: From `lay_out_map`. It depends only on the lineage, so a caller can keep it.
        parts: For each table's key, the size of each part that it has. A box is split likewise.
        colours: Each part's colour, in the order of the legend.
        outlined: The keys of the tables whose box gets a red outline.
        outline_means: The legend's words for that outline.
    """
    if not layout.boxes:
        return theme.nothing_to_plot(ax, finding)
    columns = max(box.column for box in layout.boxes) + 1
    rows = layout.lanes[-1].first_row + layout.lanes[-1].rows
    legend_inches = (ceil((len(colours) + 1) / _LEGEND_COLUMNS) + 1) * _LEGEND_LINE_INCHES
    height, is_new_figure = _TITLE_INCHES + rows * _ROW_INCHES + legend_inches, ax is None
    with theme.canvas(ax, finding, height, width=_WIDTH_INCHES) as ax:
        if is_new_figure and (figure := ax.get_figure(root=True)):
            # With an automatic layout, everything is drawn twice.
            figure.set_layout_engine(None)
            figure.subplots_adjust(0.01, legend_inches / height, 0.99, 1 - _TITLE_INCHES / height)
        ax.set_axis_off()
        ax.set(xlim=(-0.5 - _NAME_MARGIN * columns, columns - 0.5), ylim=(rows - 0.3, -0.7))
        _draw_lanes(ax, layout, columns)
        _draw_links(ax, layout)
        shown = _draw_parts(ax, layout.boxes, parts, colours)
        has_outline = [not set(box.keys).isdisjoint(outlined) for box in layout.boxes]
        _draw_boxes(ax, layout.boxes, has_outline, _CHARACTERS_ACROSS // columns)
        handles = [
            Patch(facecolor=_tinted(colour), edgecolor=theme.GREY, label=theme.clip(part))
            for part, colour in colours.items()
            if part in shown
        ]
        if any(has_outline):
            handles.append(Patch(fill=False, edgecolor=theme.RED, linewidth=2, label=outline_means))
        ax.legend(
            handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=_LEGEND_COLUMNS
        )
    return ax


def _draw_lanes(ax: Axes, layout: MapLayout, columns: int) -> None:
    left = ax.get_xlim()[0]
    bands = []
    for lane in layout.lanes:
        top, bottom = lane.first_row - 0.65, lane.first_row + lane.rows - 0.35
        bands.append([(left, top), (columns, top), (columns, bottom), (left, bottom)])
        name = _two_lines(lane.label, 17)
        ax.text(left, lane.first_row, name, va="center", size=7.5, weight="bold", in_layout=False)
    ax.add_collection(PolyCollection(bands, facecolors="#F4F4F4", zorder=0), autolim=False)


def _draw_links(ax: Axes, layout: MapLayout) -> None:
    curves, widths = [], []
    for (parent, child), links in layout.links.items():
        start, end = layout.boxes[parent], layout.boxes[child]
        if start is not end:
            x0, x1 = start.column + _BOX_WIDTH / 2, end.column - _BOX_WIDTH / 2
            bend = max(0.1, (x1 - x0) / 2)
            points = [(x0, start.row), (x0 + bend, start.row), (x1 - bend, end.row), (x1, end.row)]
            curves.append(Path(points, [Path.MOVETO, *[Path.CURVE4] * 3]))
            widths.append(0.6 + 0.6 * log(links))
    lines = PathCollection(
        curves, facecolors="none", edgecolors=theme.GREY, linewidths=widths, alpha=0.55, zorder=1
    )
    ax.add_collection(lines, autolim=False)


def _draw_parts(
    ax: Axes, boxes: list[Box], parts: Mapping[str, Mapping[str, int]], colours: Mapping[str, str]
) -> set[str]:
    """Fill each box from the left with its parts, and return the parts that appear."""
    shapes, fills, shown = [], [], set()
    for box in boxes:
        sizes: Counter[str] = Counter()
        for key in box.keys:
            sizes.update(parts.get(key, {}))
        shapes.append(_rectangle(box))
        fills.append(to_rgb("white"))
        start = 0.0
        for part in filter(sizes.get, colours):
            end = start + sizes[part] / sizes.total()
            shapes.append(_rectangle(box, start, end))
            fills.append(_tinted(colours[part]))
            shown.add(part)
            start = end
    ax.add_collection(PolyCollection(shapes, facecolors=fills, zorder=2), autolim=False)
    return shown


def _draw_boxes(ax: Axes, boxes: list[Box], has_outline: list[bool], characters: int) -> None:
    frames = PolyCollection(
        list(map(_rectangle, boxes)),
        facecolors="none",
        edgecolors=[theme.RED if outline else theme.GREY for outline in has_outline],
        linewidths=[2 if outline else 0.5 for outline in has_outline],
        zorder=3,
    )
    ax.add_collection(frames, autolim=False)
    names = PathCollection(
        [_outline_of(_two_lines(box.label, characters)) for box in boxes],
        offsets=[(box.column, box.row) for box in boxes],
        offset_transform=ax.transData,
        transform=Affine2D().scale(1 / _POINTS_PER_INCH) + ax.figure.dpi_scale_trans,
        facecolors=theme.INK,
        linewidths=0,
        snap=False,
        zorder=4,
    )
    ax.add_collection(names, autolim=False)


@lru_cache(maxsize=1000)
def _outline_of(label: str) -> Path:
    """A label's letters as one shape, in points, around its centre.

    A hundred text objects would add a fifth of a second to each move of a control.
    """
    lines, shapes = label.split("\n"), []
    for number, line in enumerate(lines):
        if not line.strip():
            continue
        letters = TextPath((0, 0), line, size=_FONT_SIZE)
        across = letters.vertices[:, 0].max() / 2
        down = (number - (len(lines) - 1) / 2 + _BASELINE) * _FONT_SIZE
        shapes.append(Path(letters.vertices - (across, down), letters.codes))
    return Path.make_compound_path(*shapes)


def _rectangle(box: Box, start: float = 0, end: float = 1) -> list[tuple[float, float]]:
    """The corners of a box, or of the share of its width from `start` to `end`."""
    left, right = (box.column + (share - 0.5) * _BOX_WIDTH for share in (start, end))
    top, bottom = box.row - _BOX_HEIGHT / 2, box.row + _BOX_HEIGHT / 2
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _tinted(colour: str) -> tuple[float, float, float]:
    red, green, blue = (1 - _TINT * (1 - channel) for channel in to_rgb(colour))
    return red, green, blue


def _two_lines(name: str, characters: int) -> str:
    """A long name, broken after the separator nearest its middle."""
    if len(name) <= characters:
        return name
    breaks = [match.end() for match in re.finditer(r"[_/. -]+", name)] or [len(name) // 2]
    middle = min(breaks, key=lambda position: abs(position - len(name) / 2))
    return "\n".join(theme.clip(line, characters) for line in (name[:middle], name[middle:]))
