"""Chooses the YAML file for a model that has no entry, by the habit of the models nearest to it."""

import re
from collections import Counter, defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

_WITHOUT_A_HABIT = "schema.yml"
# Enough to show a habit, and few enough to keep a folder of thousands of models quick.
_MAX_VOTERS = 25


class Example(NamedTuple):
    """A model, seed or snapshot that has an entry."""

    name: str
    path: PurePosixPath
    yaml_path: PurePosixPath


class Habits:
    def __init__(self, examples: list[Example]) -> None:
        self._entries_in = Counter(example.yaml_path for example in examples)
        self._in: dict[PurePosixPath, list[Example]] = defaultdict(list)
        self._below: dict[PurePosixPath, list[Example]] = defaultdict(list)
        for example in examples:
            self._in[example.path.parent].append(example)
            for folder in example.path.parents:
                self._below[folder].append(example)

    def place(self, name: str, path: PurePosixPath) -> tuple[PurePosixPath, PurePosixPath | None]:
        """The YAML file for the model at `path`, and an existing one that follows the same habit.

        Each of the nearest examples votes for the file that its own habit would give.
        """
        groups = [self._in[path.parent], *(self._below[folder] for folder in path.parents)]
        voters = next(filter(None, groups), [])[:_MAX_VOTERS]
        if not voters:
            return path.with_name(_WITHOUT_A_HABIT), None
        votes = [self._by_analogy(voter, name, path.parent) for voter in voters]
        winner = Counter(votes).most_common(1)[0][0]
        return winner, voters[votes.index(winner)].yaml_path

    def _by_analogy(self, example: Example, name: str, folder: PurePosixPath) -> PurePosixPath:
        """The file that is to this model what the example's file is to the example."""
        their_folder, their_yaml = example.path.parent, example.yaml_path
        if their_yaml.is_relative_to(their_folder):
            # Beside the model, or in a subfolder such as docs/.
            yaml_folder = folder / their_yaml.parent.relative_to(their_folder)
        elif their_folder.is_relative_to(their_yaml.parent):
            # In a folder above, for all the folders in it.
            their_folder = their_yaml.parent
            folder = yaml_folder = PurePosixPath(*folder.parts[: len(their_folder.parts)])
        else:
            yaml_folder = their_yaml.parent
        is_for_one_model = self._entries_in[their_yaml] == 1 and example.name != their_folder.name
        if is_for_one_model and (renamed := _swap(their_yaml, example.name, name)):
            return yaml_folder / renamed
        # The top folder is called `models`, which files are named after wherever they lie.
        is_top_folder = len(their_folder.parts) == 1
        renamed = None if is_top_folder else _swap(their_yaml, their_folder.name, folder.name)
        return yaml_folder / (renamed or their_yaml.name)


def _swap(file: PurePosixPath, old: str, new: str) -> str | None:
    """The file's name with the word `old` replaced, or None if it has no such word."""
    word = re.search(rf"(?<![^\W_]){re.escape(old)}(?![^\W_])", file.stem)
    return word and file.name[: word.start()] + new + file.name[word.end() :]
