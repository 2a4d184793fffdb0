"""Proposes groupings by folder, at any depth.

The subjects that lie side by side in one folder are a level, such as `marts/*` or `workspaces/*`.
Each level is scored alone, and the sound ones are joined into one grouping.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache

from toolkit.domains.grouping import Grouping
from toolkit.domains.recommend import behaviour
from toolkit.domains.recommend.evidence import (
    MIN_SCORE,
    NO_EVIDENCE,
    Evidence,
    Mask,
    Models,
    share_of,
)
from toolkit.domains.recommend.folder_tree import POSSIBLE_SUBJECTS, Folder, FolderTree, Kind
from toolkit.domains.recommend.naming import decoration, non_subjects, undecorated, with_families

# Of the levels that are left, only the largest few are worth showing.
MAX_OTHER_LEVELS = 5
# Folders only feed a layer if it holds this share of the models that nothing reads, in it and in
# them. With less, it is a report on domains that have finished models of their own.
MIN_SHARE_OF_ENDS = 1 / 3


@dataclass(frozen=True, eq=False)
class Level:
    """The `subjects` in `parent`, each with its domain, and the `prefix` that they all drop."""

    parent: Folder
    subjects: dict[Folder, str]
    prefix: str = ""
    takes_new_folders: bool = True

    @property
    def pattern(self) -> str:
        return "/".join([*self.parent.path, f"{self.prefix}*"])

    @property
    def size(self) -> int:
        return sum(len(folder.nodes) for folder in self.subjects)

    def keeping(self, folders: Iterable[Folder]) -> "Level":
        subjects = {folder: self.subjects[folder] for folder in folders}
        return self if subjects == self.subjects else replace(self, subjects=subjects)


class FolderSearch:
    """Finds a project's groupings by folder.

    Attributes:
        best: The sound levels, joined; it has no names if there are none.
        counted: The models that `best` has to cover.
        others: The grouping of each level that is not in `best`, by its pattern.
    """

    def __init__(self, models: Models):
        self.models, self.answers, self.tree = models, models.answers, FolderTree(models)
        self._evidence = cache(self._weigh)
        levels = [level for level in map(self._level, self.tree.parents) if level.subjects]
        sound = self._sound([each for each in levels if each.parent.kind is not Kind.SUPPORTING])
        self.best, self.counted = self._grouping(sound), self._counted(sound)
        used = {level.parent for level in sound}
        left = [level for level in levels if level.parent not in used and len(level.subjects) > 1]
        left.sort(key=lambda level: level.size, reverse=True)
        self.others = {level.pattern: self._grouping([level]) for level in left[:MAX_OTHER_LEVELS]}

    def _level(self, parent: Folder) -> Level:
        """The subjects in a folder, less those that name a file, a source system or a layer."""
        folders = parent.of_kind(Kind.SUBJECT)
        if parent.kind is not Kind.SUPPORTING:
            folders = [folder for folder in folders if folder.finished]
        # `orders/orders.sql` names no subject where most models have such a folder to themselves.
        names = self.answers.nodes["name"]
        namesakes = sum(len(f.nodes) == 1 and names[f.nodes[0]] == f.spelling for f in folders)
        if namesakes > sum(len(folder.nodes) for folder in folders) / 2:
            folders = [folder for folder in folders if len(folder.nodes) > 1]
        if not folders:
            return Level(parent, {})
        prefix = decoration([folder.key for folder in folders], parent.key)
        domains = {folder: undecorated(folder.key, prefix) for folder in folders}
        rejected = non_subjects(self.answers, set(domains.values()))
        systems = behaviour.source_systems(self.models, self.tree.keys(folders))
        return Level(parent, domains, prefix).keeping(
            folder
            for folder in folders
            if folder.key not in systems
            and (domains[folder] not in rejected or folder.key in POSSIBLE_SUBJECTS)
        )

    def _sound(self, levels: list[Level]) -> list[Level]:
        """The levels that score well alone, and what plainly belongs with them."""
        for main in [each for each in levels if each.parent.kind in (Kind.MARTS, Kind.UNLISTED)]:
            if self._scores_well(main):
                levels = [self._without_feeders(level, main) for level in levels]
        strong = [e for e in levels if e.parent.kind is Kind.MARTS or self._scores_well(e)]
        # Any large project has a few odd folders at the top, so those are the last resort.
        contenders = [level for level in levels if level.parent.path or not strong]
        best = max(contenders, key=lambda level: self._evidence(level).score, default=None)
        if best and self._evidence(best).score >= MIN_SCORE:
            strong.append(best)
        domains = {domain for level in strong for domain in level.subjects.values()}
        sound = []
        for level in levels:
            shares_names = len(domains.intersection(level.subjects.values())) > 1
            # Its folder was found to be a layer of subjects, which would otherwise get no domain.
            is_sorted = level.parent.kind is Kind.UNLISTED and len(level.subjects) > 1
            if level in strong or shares_names or (domains and is_sorted):
                sound.append(level)
            elif layered := [folder for folder in level.subjects if folder.of_kind(Kind.MARTS)]:
                # `loans/gold` is laid out like a domain, whatever stands beside it.
                sound.append(replace(level.keeping(layered), takes_new_folders=False))
        return [level for level in sound if level.subjects]

    def _scores_well(self, level: Level) -> bool:
        """Whether a level earns a place beside others, which takes coverage and not just size.

        Size is enough in an unlisted layer, since it was found to be a layer of subjects.
        """
        evidence = self._evidence(level)
        if level.parent.kind is not Kind.UNLISTED:
            evidence = replace(evidence, size=0)
        return evidence.score >= MIN_SCORE

    def _weigh(self, level: Level) -> Evidence:
        """The evidence for a level's names, in whichever layers they are subjects."""
        if len(level.subjects) < 2:
            return NO_EVIDENCE
        names = {folder.key for folder in level.subjects}
        subjects = (each for parent in self.tree.parents for each in parent.of_kind(Kind.SUBJECT))
        keys = self.tree.keys(folder for folder in subjects if folder.key in names)
        evidence = self.models.weigh(keys, "folder", self._counted([level]))
        return NO_EVIDENCE if behaviour.is_pipeline(self.models, keys, evidence) else evidence

    def _without_feeders(self, level: Level, main: Level) -> Level:
        """The level, less the folders that prepare data for `main`, as staging folders would."""
        is_in_listed_layer = level.parent.path and level.parent.kind is not Kind.UNLISTED
        if level.parent is main.parent or is_in_listed_layer or not level.subjects:
            return level
        in_main = self.tree.mask(main.subjects)
        feeds_main = self.models.upstream_of(in_main)
        # A few edges may run back from `main`, so a feeder has to feed it more than that.
        share_running_back = self.models.upstream_of(self.tree.mask(level.subjects))[in_main].mean()
        main_domains = set(main.subjects.values())
        feeders = [
            folder
            for folder, domain in level.subjects.items()
            if domain not in main_domains and feeds_main[folder.nodes].mean() > share_running_back
        ]
        ends = self.models.ends
        if share_of(in_main[ends & (in_main | self.tree.mask(feeders))]) < MIN_SHARE_OF_ENDS:
            return level
        return level.keeping(folder for folder in level.subjects if folder not in feeders)

    def _counted(self, levels: list[Level]) -> Mask:
        """The finished models, less those in other folders that only lead up to these levels."""
        tree, root = self.tree, self.tree.root
        in_layers = tree.mask(level.parent for level in levels if level.parent is not root)
        in_subjects = tree.mask(folder for level in levels for folder in level.subjects)
        leads_up = self.models.upstream_of(in_subjects & in_layers)
        beside_marts = tree.mask(f for f in root.children.values() if f.kind is not Kind.MARTS)
        return self.models.finished & ~(leads_up & beside_marts & ~in_layers & ~in_subjects)

    def _grouping(self, levels: list[Level]) -> Grouping:
        subjects = {folder: domain for level in levels for folder, domain in level.subjects.items()}
        spellings = {folder.key: folder.spelling for folder in subjects}
        domains = with_families(self.answers, {f.key: domain for f, domain in subjects.items()})
        names: dict[str, str | None] = {
            spellings[key]: spellings.get(domain, domain) for key, domain in domains.items()
        }
        # A folder that was passed over must not be taken for a new one later.
        growing = [level for level in levels if level.takes_new_folders]
        for level in growing:
            for folder in level.parent.of_kind(Kind.SUBJECT, Kind.UNLISTED):
                if folder.key not in domains and folder.finished:
                    names[folder.spelling] = None
        patterns = tuple(level.pattern for level in growing)
        return Grouping("folder", dict(sorted(names.items())), patterns, self.models.packages)
