"""A project's folders as a tree, in which each is known to be a subject or a kind of layer."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache

import numpy as np
import polars as pl

from toolkit.domains.names import MARTS, spells
from toolkit.domains.recommend import behaviour
from toolkit.domains.recommend.evidence import Mask, Models
from toolkit.domains.recommend.naming import decoration, undecorated

# What each sign, a share from 0 to 1, adds to the case that a folder of subfolders is a layer.
# At 1 it is one. The weights were set by hand, so that no weak sign decides alone.
LAYER_SIGNS = {
    "size": 1.4,  # it outweighs the subjects beside it: 0 at half of the models, 1 at all of them
    "reads_subjects": 1.5,  # its inputs come from those subjects
    "holds_subjects": 1.8,  # its subfolders are named after subjects found elsewhere
    "parallel": 1.0,  # its subfolders read or feed their namesakes in a sibling
    "numbered": 1.2,  # it and a sibling are named like `l1_inlets` and `l2_bays`
    "names_subfolder": 0.2,  # its models are named after their subfolder
    "names_folder": -0.2,  # its models are named after it
    "layered_siblings": -0.8,  # its siblings hold their own layers, as subjects do
    "recurs": -1.0,  # it is a subject in another layer
}
# A folder with this share of its lineage coming from, or going to, its siblings is a layer.
MIN_SHARE_PASSING_THROUGH = 2 / 3
# Layer words that are also the names of real departments and subjects.
POSSIBLE_SUBJECTS = (
    *("model", "reporting", "reports", "analytics", "metrics", "ml", "audit", "monitoring"),
    *("production", "warehouse", "integration", "integrations", "export", "exports"),
    *("bridges", "consumption", "vaults"),
)


class Kind(Enum):
    SUBJECT = auto()
    SUPPORTING = auto()  # staging, intermediate, legacy: its subfolders are not domains
    MARTS = auto()  # marts, gold: its subfolders are domains, however small
    UNLISTED = auto()  # a layer by its behaviour, whatever it is called
    OTHER_LAYER = auto()  # core, reporting, v2


@dataclass(eq=False)
class Folder:
    """A folder, by its folded `path`, with the `nodes` of all the models below it.

    `finished` counts those of them that are not feeders.
    """

    path: tuple[str, ...]
    spelling: str
    kind: Kind
    nodes: list[int] = field(default_factory=list)
    finished: int = 0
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

    def layers(self) -> Iterator["Folder"]:
        """The layers below this folder that lie in no subject."""
        for child in self.children.values():
            if child.kind is not Kind.SUBJECT:
                yield child
                yield from child.layers()


class FolderTree:
    """The folders of the judged models. A name suggests a folder's kind, and lineage corrects it.

    Attributes:
        root: The project's models folder.
        parents: The folders whose subfolders could be domains: the root and the layers under it.
    """

    def __init__(self, models: Models):
        self.models = models
        self._model_names = models.answers.nodes["name"].str.to_lowercase().to_list()
        # Each of a folder's subfolders asks for these, before any of them changes its kind.
        self._in_subjects = cache(self._find_in_subjects)
        self._layered = cache(_subjects_with_layers)
        self._parallel_layers = cache(self._find_parallel_layers)
        self._subjects_elsewhere = cache(self._find_subjects_elsewhere)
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
        return [each for each in nested if _layer_score(self._layer_signs(each, parent)) >= 1]

    def _layer_signs(self, folder: Folder, parent: Folder) -> dict[str, float]:
        """How far each of the `LAYER_SIGNS` holds for a folder of subfolders."""
        subfolders, finished = list(folder.first_subjects()), folder.finished
        siblings = [each for each in parent.of_kind(Kind.SUBJECT) if each is not folder]
        inside = self.mask([folder])
        # At the top, layers such as `marts` may stand beside a wrapper, so they do not count.
        if parent.path:
            share_of_level = len(folder.nodes) / len(parent.nodes)
        else:
            share_of_level = finished / (finished + _finished(siblings))

        elsewhere = self._subjects_elsewhere(parent)
        known = elsewhere | {each.key for each in siblings if each.finished}
        prefix = decoration([sub.key for sub in subfolders], folder.key)
        held = [sub for sub in subfolders if undecorated(sub.key, prefix) in known - {folder.key}]
        return {
            "size": max(0, 2 * share_of_level - 1),
            "reads_subjects": behaviour.share_read_from(
                self.models, inside, self._in_subjects(parent) & ~inside
            ),
            "holds_subjects": _finished(held) / finished,
            "parallel": folder.key in self._parallel_layers(parent),
            "numbered": _is_numbered(folder) and any(map(_is_numbered, siblings)),
            "names_subfolder": sum(map(self._named_after, subfolders)) / len(folder.nodes),
            "names_folder": self._named_after(folder) / len(folder.nodes),
            "layered_siblings": len(self._layered(parent) - {folder}) / max(1, len(siblings)),
            "recurs": folder.key in elsewhere,
        }

    def _find_in_subjects(self, parent: Folder) -> Mask:
        """For each node, whether it is in one of the subjects in `parent` or in its marts."""
        in_marts = (sub for marts in parent.of_kind(Kind.MARTS) for sub in marts.first_subjects())
        return self.mask([*parent.of_kind(Kind.SUBJECT), *in_marts])

    def _find_parallel_layers(self, parent: Folder) -> set[str]:
        outer = [each for each in parent.of_kind(Kind.SUBJECT) if self._is_mostly_nested(each)]
        outer += parent.of_kind(Kind.MARTS, Kind.OTHER_LAYER)
        inner = (subfolder for each in outer for subfolder in each.first_subjects())
        return behaviour.parallel_layers(self.models, self.keys(outer), self.keys(inner))

    def _find_subjects_elsewhere(self, parent: Folder) -> set[str]:
        """The names that are subjects in a layer other than `parent`.

        A layer of mostly loose models only vouches for the names that it shares with `parent`.
        """
        names: set[str] = set()
        for layer in (self.root, *self.root.layers()):
            theirs = {each.key for each in layer.of_kind(Kind.SUBJECT)}
            trusted = theirs if self._is_mostly_nested(layer) else theirs & parent.children.keys()
            if layer is not parent and len(trusted) > 1:
                names |= trusted
        return names

    def _named_after(self, folder: Folder) -> int:
        """How many of a folder's models have its name in theirs."""
        return sum(folder.key in self._model_names[node] for node in folder.nodes)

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
            and self._has_data_of_its_own(folder, self.mask(subjects))
        ]

    def _has_data_of_its_own(self, folder: Folder, in_subjects: Mask) -> bool:
        """Whether it reads something, and neither builds on the subjects nor serves them."""
        models, inside = self.models, self.mask([folder])
        builds = behaviour.share_read_from(
            models, inside, (models.finished | in_subjects) & ~inside
        )
        serves = behaviour.share_read_by(models, inside, in_subjects)
        return bool(inside[models.child].any()) and max(builds, serves) < MIN_SHARE_PASSING_THROUGH

    def _is_mostly_nested(self, folder: Folder) -> bool:
        return _finished(folder.first_subjects()) > folder.finished / 2


def _subjects_with_layers(parent: Folder) -> set[Folder]:
    subjects = parent.of_kind(Kind.SUBJECT)
    return {each for each in subjects if each.of_kind(Kind.MARTS, Kind.SUPPORTING)}


def _finished(folders: Iterable[Folder]) -> int:
    return sum(folder.finished for folder in folders)


def _is_numbered(folder: Folder) -> bool:
    return bool(re.match(r"(l|layer|level|tier|step)_?\d+_", folder.key))


def _layer_score(signs: dict[str, float]) -> float:
    return sum(weight * signs[name] for name, weight in LAYER_SIGNS.items())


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
        finished = int(models.finished[nodes].sum())
        root.finished += finished
        folder = root
        for spelling in spellings:
            key, folder_kind = by_spelling[spelling]
            new = Folder((*folder.path, key), spelling, folder_kind)
            folder = folder.children.setdefault(key, new)
            folder.nodes += nodes
            folder.finished += finished
    return root
