"""What a plan does about each description and each freshness check, and why it may do nothing."""

from enum import StrEnum
from typing import NamedTuple


class Action(StrEnum):
    ADD = "add"
    UPDATE = "update"
    WITHDRAW = "withdraw"
    SKIP = "skip"


class Subject(StrEnum):
    DESCRIPTION = "description"
    FRESHNESS = "freshness"


class Obstacle(StrEnum):
    """The reasons to skip something."""

    DESCRIBED = "Someone has written or edited this description."
    DECLARED = "Someone has declared or edited this source's freshness."
    OTHER_FIELD = "The source declares another loaded_at_field than the column that was chosen."
    ANCHOR = "A YAML anchor shares this entry, so the change would show in other places too."
    CONTRACT = "The model's contract is enforced, and does not list this column."
    EXTERNAL = "An external table is built from its listed columns, and this is not one of them."
    JINJA_NAME = "A name in this file is computed by Jinja, so we cannot tell which entry this is."
    JINJA_VERSION = "dbt does not allow doc() or other Jinja in the description of a version."
    OUTSIDE = "The file lies outside the project, among its packages, or under .dbtignore."
    LAYOUT = "The file's layout is too unusual to edit safely. Write it in plain block style."
    GONE = "The manifest is older than the project, which no longer has this. Build it again."
    UNKNOWN_COLUMN = "The catalog lacks this table, so the column may not exist. Build the table."
    NO_EVIDENCE = (
        "The copy stays: judging it needs the catalog, compiled SQL and an enabled origin."
    )
    NOT_MEASURED = "The saved check was not measured, so the source stays as it is."


# With these the project is not known to be up to date. The others are the project's own choices.
PROBLEMS = frozenset(
    {
        Obstacle.OUTSIDE,
        Obstacle.LAYOUT,
        Obstacle.GONE,
        Obstacle.UNKNOWN_COLUMN,
        Obstacle.NO_EVIDENCE,
        Obstacle.NOT_MEASURED,
    }
)


class Skip(Exception):
    """Raised before anything is changed, to leave one description or check as it is."""

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle)
        self.obstacle = obstacle


class Outcome(NamedTuple):
    """A row of `DbtEdits.frame`."""

    file: str | None
    table: str
    column: str | None
    subject: Subject
    action: Action
    text: str | None
    reason: str
