"""A project's folders as a tree, in which each is known to be a subject or a kind of layer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
import polars as pl

from toolkit.domains.names import MARTS, spells
from toolkit.domains.recommend import behaviour
from toolkit.domains.recommend.evidence import Mask, Models

# A folder with this share of its level's models only wraps the folders below it.
MIN_SHARE_OF_WRAPPER = 0.85
# A folder with this share of its lineage coming from, or going to, its siblings is a layer.
MIN_SHARE_PASSING_THROUGH = 2 / 3
# A layer holds at least this share of the models that nothing reads, of it and its feeders.
# With less, it is a report on some domains that have finished models of their own.
MIN_SHARE_OF_ENDS = 1 / 3
# Layer words that are also the names of real departments and subjects.
POSSIBLE_SUBJECTS = (
    *("model", "reporting", "reports", "analytics", "metrics", "ml", "audit", "monitoring"),
    *("production", "warehouse", "integration", "integrations", "export", "exports"),
)


class Kind(Enum):
    SUBJECT = auto()
    SUPPORTING = auto()  # staging, intermediate, legacy: its subfolders are not domains
    MARTS = auto()  # marts, gold: its subfolders are domains, however small
    UNLISTED = auto()  # a layer by its behaviour, whatever it is called
    OTHER_LAYER = auto()  # core, reporting, v2


@dataclass(eq=False)
class Folder:
    """A folder, by its folded `path`, with the node numbers of all the models below it."""

    path: tuple[str, ...]
    spelling: str
    kind: Kind
    nodes: list[int] = field(default_factory=list)
    children: dict[str, "Folder"] = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.path[-1] if self.path else ""

    def of_kind(self, *kinds: Kind) -> list["Folder"]:
        return [child for child in self.children.values() if child.kind in kinds]

    def first_subjects(self) -> Iterator["Folder"]:
        """The subjects below this folder, looking through its layers of finished models."""
        for child in self.children.values():
            if child.kind is Kind.SUBJECT:
                yield child
            elif child.kind is not Kind.SUPPORTING:
                yield from child.first_subjects()


class FolderTree:
    """The folders of the judged models. A name suggests a folder's kind, and lineage corrects it.

    Attributes:
        root: The project's models folder.
        parents: The folders whose subfolders could be domains: the root and the layers under it.
    """

    def __init__(self, models: Models):
        self.models = models
        self.root = _tree_by_name(models)
        self.parents = list(self._walk(self.root))

    def mask(self, folders: Iterable[Folder]) -> Mask:
        """For each node, whether it is in one of the folders."""
        mask = np.zeros(len(self.models.judged), dtype=bool)
        for folder in folders:
            mask[folder.nodes] = True
        return mask

    def keys(self, folders: Iterable[Folder]) -> pl.Series:
        """For each node, the name of the one of these folders that it is in, or null."""
        folders = list(folders)
        numbers = np.zeros(len(self.models.judged), dtype=np.int64)
        for number, folder in enumerate(folders, start=1):
            numbers[folder.nodes] = number
        return pl.Series([None, *(each.key for each in folders)], dtype=pl.String).gather(numbers)

    def finished_in(self, *folders: Folder) -> int:
        return sum(int(self.models.finished[folder.nodes].sum()) for folder in folders)

    def is_destination(self, folders: Iterable[Folder], feeders: Iterable[Folder]) -> bool:
        """Whether the lineage through `feeders` largely ends in `folders`."""
        ends, own_ends = (
            int((self.models.ends & self.mask(each)).sum()) for each in (folders, feeders)
        )
        return ends >= MIN_SHARE_OF_ENDS * (ends + own_ends)

    def _walk(self, parent: Folder) -> Iterator[Folder]:
        yield parent
        if parent.kind is Kind.SUPPORTING:
            return
        for folder in self._unlisted_layers(parent):
            folder.kind = Kind.UNLISTED
        for folder in self._subjects_named_like_layers(parent):
            folder.kind = Kind.SUBJECT
        for folder in parent.children.values():
            if folder.kind is not Kind.SUBJECT and folder.children:
                yield from self._walk(folder)

    def _unlisted_layers(self, parent: Folder) -> list[Folder]:
        """The folders in `parent` that are on no list of layers, but behave like layers."""
        subjects = parent.of_kind(Kind.SUBJECT)
        nested = [folder for folder in subjects if self._is_mostly_nested(folder)]
        if not nested:
            return []
        if len(subjects) > 1 and behaviour.are_layers(self.models, self.keys(subjects)):
            return subjects
        in_subjects, recurring = self.mask(subjects), self._recurring_names(parent)
        # Layers such as staging stand beside a wrapper at the top, so they do not count there.
        level_size = len(parent.nodes) if parent.path else in_subjects.sum()
        siblings = nested + parent.of_kind(Kind.MARTS, Kind.OTHER_LAYER)
        subfolders = (subfolder for each in siblings for subfolder in each.first_subjects())
        parallel = behaviour.parallel_layers(
            self.models, self.keys(siblings), self.keys(subfolders)
        )
        return [
            folder
            for folder in nested
            if (
                len(folder.nodes) >= MIN_SHARE_OF_WRAPPER * level_size
                and folder.key not in recurring
            )
            or folder.key in parallel
            or (self._builds_on(folder, in_subjects) and self._ends_what_it_reads(folder, subjects))
        ]

    def _recurring_names(self, parent: Folder) -> set[str]:
        """The names of subjects in `parent` that also stand side by side in another top folder."""
        names = {folder.key for folder in parent.of_kind(Kind.SUBJECT)}
        others = (top for top in self.root.children.values() if top is not parent)
        shared = (names.intersection(top.children) for top in others)
        return {name for both in shared if len(both) > 1 for name in both}

    def _ends_what_it_reads(self, folder: Folder, siblings: list[Folder]) -> bool:
        upstream = self.models.upstream_of(self.mask([folder]))
        feeders = [each for each in siblings if each is not folder and upstream[each.nodes].any()]
        return self.is_destination([folder], feeders)

    def _subjects_named_like_layers(self, parent: Folder) -> list[Folder]:
        """Folders like `reporting` that stand among subjects, and have data of their own."""
        subjects = parent.of_kind(Kind.SUBJECT)
        if len(subjects) <= max(1, len(parent.of_kind(Kind.MARTS, Kind.UNLISTED))):
            return []
        inside_subjects = {name for subject in subjects for name in subject.children}
        return [
            folder
            for folder in parent.of_kind(Kind.OTHER_LAYER)
            if folder.spelling.lower() in POSSIBLE_SUBJECTS
            and folder.key not in inside_subjects
            and not self._is_mostly_nested(folder)
            and self.mask([folder])[self.models.child].any()
            and not self._builds_on(folder, self.models.finished)
            and not self._serves(folder, self.mask(subjects))
        ]

    def _is_mostly_nested(self, folder: Folder) -> bool:
        return self.finished_in(*folder.first_subjects()) > self.finished_in(folder) / 2

    def _builds_on(self, folder: Folder, others: Mask) -> bool:
        inside = self.mask([folder])
        share = behaviour.share_read_from(self.models, inside, others & ~inside)
        return share >= MIN_SHARE_PASSING_THROUGH

    def _serves(self, folder: Folder, others: Mask) -> bool:
        share = behaviour.share_read_by(self.models, self.mask([folder]), others)
        return share >= MIN_SHARE_PASSING_THROUGH


def _tree_by_name(models: Models) -> Folder:
    """The folders of the judged models, each of the kind that its name suggests."""
    folders = models.answers.folders
    rows = folders.filter(models.judged[folders["node"].to_numpy()])
    kind = (
        pl.when(~pl.col("layer")).then(Kind.SUBJECT.value)
        .when("supporting").then(Kind.SUPPORTING.value)
        .when(spells(pl.col("folder"), MARTS)).then(Kind.MARTS.value)
        .otherwise(Kind.OTHER_LAYER.value)
    )  # fmt: skip
    names = rows.unique("folder").select("folder", "key", kind=kind)
    by_spelling = {spelling: (key, Kind(kind)) for spelling, key, kind in names.rows()}
    paths = rows.group_by("node").agg("folder").group_by("folder").agg("node")
    root = Folder((), "", Kind.OTHER_LAYER)
    for spellings, nodes in sorted(paths.rows()):
        folder = root
        for spelling in spellings:
            key, folder_kind = by_spelling[spelling]
            new = Folder((*folder.path, key), spelling, folder_kind)
            folder = folder.children.setdefault(key, new)
            folder.nodes += nodes
    return root
