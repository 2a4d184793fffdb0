"""Proposes groupings by folder, at any depth.

The walk starts at the top and goes down through layers. At each level, the folders that are not
layers are one candidate: `marts/*`, `workspaces/*`. The sound candidates are joined into one.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

import numpy as np
import polars as pl

from toolkit.domains.grouping import Grouping, grouping_claims
from toolkit.domains.names import MARTS, spells
from toolkit.domains.recommend import behaviour
from toolkit.domains.recommend.evidence import MIN_SCORE, Mask, Models
from toolkit.domains.recommend.naming import decoration, non_subjects, undecorated, with_families

# A folder with this share of its level's models only wraps the folders below it.
MIN_SHARE_OF_WRAPPER = 0.85
# A folder that takes this share of its inputs from those beside it is a layer on top of them.
MIN_SHARE_READ_FROM_SIBLINGS = 2 / 3
# Layer words that are also the names of real departments and subjects.
_POSSIBLE_SUBJECTS = (
    *("model", "reporting", "reports", "analytics", "metrics", "ml", "audit", "monitoring"),
    *("production", "warehouse", "integration", "integrations", "export", "exports"),
)


class Kind(Enum):
    SUBJECT = auto()
    SUPPORTING = auto()  # staging, intermediate, legacy: its subfolders are not domains
    MARTS = auto()  # marts, gold: its subfolders are domains, however small
    UNLISTED = auto()  # a layer by its behaviour, whatever it is called
    DOUBTFUL = auto()  # reporting, model: a layer unless it behaves like a subject
    OTHER_LAYER = auto()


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


@dataclass(frozen=True, eq=False)
class Level:
    """The `subjects` that lie side by side in `parent`, with the domain that each stands for."""

    parent: Folder
    subjects: dict[Folder, str]
    prefix: str
    takes_new_folders: bool = True

    @property
    def pattern(self) -> str:
        return "/".join([*self.parent.path, f"{self.prefix}*"])

    def keeping(self, folders: Iterable[Folder]) -> "Level":
        return replace(self, subjects={folder: self.subjects[folder] for folder in folders})


class FolderSearch:
    """Walks a project's folders once.

    Attributes:
        best: The sound levels, joined; it has no names if there are none.
        counted: The models that `best` has to cover.
        others: The grouping of each level that is not in `best`, by its pattern.
    """

    def __init__(self, models: Models):
        self.models, self.answers = models, models.answers
        self._verdicts: dict[Level, bool] = {}
        root = _tree(models)
        self._flat = models.judged & ~self._mask(root.children.values())
        self._in_marts = self._mask(root.of_kind(Kind.MARTS))
        levels = [level for level in self._walk(root) if level.subjects]
        sound = self._sound(levels)
        self.best, self.counted = self._grouping(sound), self._counted(sound)
        used = [level.parent for level in sound]
        unused = [level for level in levels if level.parent not in used and len(level.subjects) > 1]
        self.others = {level.pattern: self._grouping([level]) for level in unused}

    # Which folders are layers

    def _walk(self, parent: Folder) -> Iterator[Level]:
        """The level in `parent`, and those in the layers below it."""
        if parent.kind is Kind.SUPPORTING:
            yield self._level(parent, parent.of_kind(Kind.SUBJECT))
            return
        for folder in self._unlisted_layers(parent):
            folder.kind = Kind.UNLISTED
        for folder in self._doubtful_subjects(parent):
            folder.kind = Kind.SUBJECT
        subjects = [each for each in parent.of_kind(Kind.SUBJECT) if self._finished_in([each])]
        yield self._level(parent, subjects)
        for folder in parent.children.values():
            if folder.kind is not Kind.SUBJECT and folder.children:
                yield from self._walk(folder)

    def _unlisted_layers(self, parent: Folder) -> list[Folder]:
        """The folders in `parent` that are on no list of layers, but behave like layers."""
        subjects = parent.of_kind(Kind.SUBJECT)
        nested = [folder for folder in subjects if self._is_mostly_nested(folder)]
        if not nested:
            return []
        if len(subjects) > 1 and behaviour.are_layers(self.models, self._keys(subjects)):
            return subjects
        # Layers stand beside a wrapper at the top, so they do not count against it there.
        level_size = len(parent.nodes) if parent.path else sum(len(s.nodes) for s in subjects)
        in_subjects = self._mask(subjects)
        layers = []
        for folder in nested:
            is_wrapper = len(folder.nodes) >= MIN_SHARE_OF_WRAPPER * level_size
            if is_wrapper or self._builds_on(folder, in_subjects):
                layers.append(folder)
        listed = parent.of_kind(Kind.MARTS, Kind.DOUBTFUL, Kind.OTHER_LAYER)
        return layers + [each for each in self._parallel_layers(nested + listed) if each in nested]

    def _is_mostly_nested(self, folder: Folder) -> bool:
        return self._finished_in(folder.first_subjects()) > self._finished_in([folder]) / 2

    def _builds_on(self, folder: Folder, others: Mask) -> bool:
        inside = self._mask([folder])
        share = behaviour.share_read_from(self.models, inside, others & ~inside)
        return share >= MIN_SHARE_READ_FROM_SIBLINGS

    def _parallel_layers(self, folders: list[Folder]) -> list[Folder]:
        """The folders between which lineage mostly joins namesakes: `ruw/hr` to `schoon/hr`."""
        outer = self._keys(folders)
        inner = self._keys(sub for folder in folders for sub in folder.first_subjects())
        parent, child = self.models.parent, self.models.child
        ends = {"first": outer.gather(parent), "second": outer.gather(child)}
        names = {"name": inner.gather(parent), "other_name": inner.gather(child)}
        edges = pl.DataFrame(ends | names).drop_nulls().filter(pl.col("first") != pl.col("second"))
        is_namesake = pl.col("name") == pl.col("other_name")
        pairs = edges.group_by("first", "second").agg(
            share=is_namesake.mean(), names=pl.col("name").filter(is_namesake).n_unique()
        )
        parallel = pairs.filter(pl.col("share") > 0.5, pl.col("names") > 1)
        keys = {*parallel["first"], *parallel["second"]}
        return [folder for folder in folders if folder.key in keys]

    def _doubtful_subjects(self, parent: Folder) -> list[Folder]:
        """Folders like `reporting` that stand among subjects, and have data of their own."""
        subjects = parent.of_kind(Kind.SUBJECT)
        if len(subjects) < max(2, len(parent.of_kind(Kind.MARTS, Kind.UNLISTED)) + 1):
            return []
        inner_names = {name for subject in subjects for name in subject.children}
        accepted = []
        for folder in parent.of_kind(Kind.DOUBTFUL):
            inside = self._mask([folder])
            is_layer = (
                folder.key in inner_names
                or self._is_mostly_nested(folder)
                or not inside[self.models.child].any()
                or self._builds_on(folder, self.models.finished)
                or behaviour.share_read_by(self.models, inside, self._mask(subjects))
                >= MIN_SHARE_READ_FROM_SIBLINGS
            )
            if not is_layer:
                accepted.append(folder)
        return accepted

    def _level(self, parent: Folder, folders: list[Folder]) -> Level:
        """The folders as a level, less those that name a file, a source system or a layer."""
        names = self.answers.nodes["name"]
        one_model = [folder for folder in folders if len(folder.nodes) == 1]
        namesakes = [each for each in one_model if names[each.nodes[0]] == each.spelling]
        if len(namesakes) > sum(len(folder.nodes) for folder in folders) / 2:
            folders = [folder for folder in folders if len(folder.nodes) > 1]
        if not folders:
            return Level(parent, {}, "")
        prefix = decoration([folder.key for folder in folders], parent.key)
        domains = {folder: undecorated(folder.key, prefix) for folder in folders}
        systems = behaviour.source_systems(self.models, self._keys(folders))
        rejected = non_subjects(self.answers, set(domains.values()))
        subjects = {
            folder: domain
            for folder, domain in domains.items()
            if folder.key not in systems
            and (domain not in rejected or folder.key in _POSSIBLE_SUBJECTS)
        }
        return Level(parent, subjects, prefix)

    # Which levels are sound

    def _sound(self, levels: list[Level]) -> list[Level]:
        """The levels that score well alone, and what plainly belongs with them."""
        levels = [level for level in levels if level.parent.kind is not Kind.SUPPORTING]
        strong = [level for level in levels if self._scores_well(level)]
        for main in [level for level in strong if level.parent.kind in (Kind.MARTS, Kind.UNLISTED)]:
            levels = [self._without_feeders(level, main) for level in levels]
        strong = [level for level in levels if self._scores_well(level)]
        strong += [level for level in levels if level.parent.kind is Kind.MARTS]
        names = {domain for level in strong for domain in level.subjects.values()}
        sound = []
        for level in levels:
            if level in strong or len(names.intersection(level.subjects.values())) > 1:
                sound.append(level)
            elif layered := [each for each in level.subjects if each.of_kind(Kind.MARTS)]:
                # `loans/gold` is laid out like a domain, whatever stands beside it.
                sound.append(replace(level.keeping(layered), takes_new_folders=False))
        return sound

    def _scores_well(self, level: Level) -> bool:
        if len(level.subjects) < 2:
            return False
        if level not in self._verdicts:
            claims = grouping_claims(self.answers, "", self._grouping([level]))
            keys = self.answers.per_node(claims, "key")
            evidence = self.models.weigh(keys, "folder", self._counted([level]))
            is_sound = evidence.score >= MIN_SCORE
            self._verdicts[level] = is_sound and not behaviour.is_pipeline(
                self.models, keys, evidence
            )
        return self._verdicts[level]

    def _without_feeders(self, level: Level, main: Level) -> Level:
        """The level, less the folders that prepare data for `main`, as staging folders would."""
        if level.parent is main.parent or level.parent.kind is Kind.MARTS:
            return level
        in_main = self._mask(main.subjects)
        feeds_main = self.models.upstream_of(in_main)
        # Between two layers a few edges may run back, so the one that feeds more comes first.
        share_running_back = self.models.upstream_of(self._mask(level.subjects))[in_main].mean()
        shared = set(main.subjects.values())
        return level.keeping(
            folder
            for folder, domain in level.subjects.items()
            if domain in shared or feeds_main[folder.nodes].mean() <= share_running_back
        )

    def _counted(self, levels: list[Level]) -> Mask:
        """The finished models, less those in other folders that only lead up to a layer."""
        layers = [level.parent for level in levels if level.parent.path]
        in_layers = self._mask(layers)
        in_subjects = self._mask(folder for level in levels for folder in level.subjects)
        leading_up = self.models.upstream_of(in_subjects & in_layers)
        kept = in_layers | in_subjects | self._in_marts | self._flat
        return self.models.finished & (kept | ~leading_up)

    def _grouping(self, levels: list[Level]) -> Grouping:
        keys = {folder.key: domain for level in levels for folder, domain in level.subjects.items()}
        keys = with_families(self.answers, keys)
        spellings = {folder.key: folder.spelling for level in levels for folder in level.subjects}
        names: dict[str, str | None] = {
            spellings[key]: spellings.get(domain, domain) for key, domain in keys.items()
        }
        growing = [level for level in levels if level.takes_new_folders]
        for level in growing:
            for folder in level.parent.of_kind(Kind.SUBJECT, Kind.UNLISTED):
                if folder.key not in keys and self._finished_in([folder]):
                    names[folder.spelling] = None
        patterns = tuple(level.pattern for level in growing)
        return Grouping("folder", dict(sorted(names.items())), patterns, self.models.packages)

    def _mask(self, folders: Iterable[Folder]) -> Mask:
        mask = np.zeros(self.answers.nodes.height, dtype=bool)
        for folder in folders:
            mask[folder.nodes] = True
        return mask

    def _keys(self, folders: Iterable[Folder]) -> pl.Series:
        """For each node, the name of the one of `folders` that it is in."""
        folders = list(folders)
        numbers = np.zeros(self.answers.nodes.height, dtype=np.int64)
        for number, folder in enumerate(folders, start=1):
            numbers[folder.nodes] = number
        return pl.Series([None, *(each.key for each in folders)], dtype=pl.String).gather(numbers)

    def _finished_in(self, folders: Iterable[Folder]) -> int:
        return sum(int(self.models.finished[folder.nodes].sum()) for folder in folders)


def _tree(models: Models) -> Folder:
    """The folders of the judged models, each of the kind that its name suggests."""
    answers = models.answers
    rows = answers.folders.filter(models.judged[answers.folders["node"].to_numpy()])
    names = rows.unique("folder").select(
        "folder",
        "key",
        "layer",
        "supporting",
        marts=spells(pl.col("folder"), MARTS),
        doubtful=pl.col("key").is_in(_POSSIBLE_SUBJECTS) & ~pl.col("folder").str.starts_with("_"),
    )
    kinds = {name["folder"]: (name["key"], _kind(name)) for name in names.iter_rows(named=True)}
    paths = rows.group_by("node").agg("folder").group_by("folder").agg("node")
    root = Folder((), "", Kind.OTHER_LAYER)
    for spellings, nodes in sorted(paths.rows()):
        folder = root
        for spelling in spellings:
            key, kind = kinds[spelling]
            folder = folder.children.setdefault(key, Folder((*folder.path, key), spelling, kind))
            folder.nodes += nodes
    return root


def _kind(name: dict[str, bool]) -> Kind:
    if not name["layer"]:
        return Kind.SUBJECT
    if name["supporting"]:
        return Kind.SUPPORTING
    if name["marts"]:
        return Kind.MARTS
    return Kind.DOUBTFUL if name["doubtful"] else Kind.OTHER_LAYER
