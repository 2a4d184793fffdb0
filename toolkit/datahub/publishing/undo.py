"""Takes a run's changes back, and leaves whatever others have done since."""

from collections.abc import Sequence

from toolkit.datahub.changes import (
    EVENT,
    LISTS,
    SHARED_LISTS,
    UNDONE,
    Change,
    entries,
    has_value,
    written_by_toolkit,
)
from toolkit.datahub.client import Aspects, Client, Denied, Json, Stored, Write, entity_type
from toolkit.datahub.publishing.states import Outcome, is_written_by_run, moment_of, state_of
from toolkit.datahub.publishing.writer import commit, missing, read_targets, target_of
from toolkit.display import progress

# The relationships by which other entities come to use one that we made.
_USES = {
    "domain": ["AssociatedWith", "IsPartOf"],
    "tag": ["TaggedWith", "SchemaFieldTaggedWith", "EditableSchemaFieldTaggedWith"],
}
# The aspects that the server adds by itself, which are nobody's edit.
_DERIVED = ("assertionKey", "assertionRunSummary", "domainKey", "tagKey", "testResults")
# What stands for "none" where the run wrote an aspect's first value. Deleting the aspect would
# take no precondition, and so could delete someone's edit.
_EMPTY: dict[str, Json] = {aspect: {field: []} for aspect, field in LISTS.items()}
_EMPTY["editableDatasetProperties"] = {}


def edits_to_restore(client: Client, changes: Sequence[Change], plan_id: str) -> list[Change]:
    """The changes that undoing would write over, for which it needs the privilege to edit."""
    edits = [change for change in _edits(changes) if change.aspect != EVENT]
    entities = read_targets(client, edits)
    return [
        change
        for change in edits
        if state_of(change, target_of(change, entities), plan_id) is Outcome.APPLIED
    ]


def undo(client: Client, changes: Sequence[Change], plan_id: str) -> list[Outcome]:
    """Undo the edits, delete the entities that the run made, and read back what became of each."""
    run, edits = _Undo(client, plan_id), _edits(changes)
    run.delete_results([change for change in edits if change.aspect == EVENT])
    run.restore_aspects([change for change in edits if change.aspect != EVENT])
    run.delete_entities(changes)

    unsettled = [change for change in changes if (change.urn, change.aspect) not in run.settled]
    entities = read_targets(client, unsettled)
    for change in unsettled:
        is_gone = _is_undone(change, target_of(change, entities))
        run.settle([change], Outcome.UNDONE if is_gone else Outcome.SPARED)
    return [run.settled[change.urn, change.aspect] for change in changes]


class _Undo:
    def __init__(self, client: Client, plan_id: str) -> None:
        self.client, self.plan_id = client, plan_id
        # A deletion is not read back, since a time series' index would still show what has gone.
        self.settled: dict[tuple[str, str], Outcome] = {}

    def settle(self, changes: Sequence[Change], outcome: Outcome) -> None:
        self.settled.update({(change.urn, change.aspect): outcome for change in changes})

    def delete_results(self, changes: Sequence[Change]) -> None:
        """Delete the freshness results that the run added to existing checks."""
        entities = read_targets(self.client, changes)
        for change in progress(changes, "Deleting results"):
            latest, earlier = target_of(change, entities), change.stored
            moment = moment_of(change.value)
            is_latest = latest is not None and moment_of(latest.value) == moment
            if latest and is_latest and not is_written_by_run(latest, change, self.plan_id):
                continue
            try:
                if earlier and moment_of(earlier.value) == moment:
                    # Ours replaced a result of the same moment.
                    run_id = earlier.run_id or UNDONE
                    self.client.write([Write(change.urn, EVENT, earlier.value, run_id, None)])
                else:
                    self.client.delete_event(change.urn, EVENT, moment)
                self.settle([change], Outcome.UNDONE)
            except Denied:
                self.settle([change], Outcome.NOT_ALLOWED)

    def restore_aspects(self, changes: Sequence[Change]) -> None:
        """Put back what each aspect held before the run."""
        # If an earlier run was undone first, it has taken its domains with it.
        earlier_domains = {
            urn
            for change in changes
            if change.aspect == "domains" and written_by_toolkit(change.stored)
            for urn in entries(change.stored, "domains")
        }
        entities = read_targets(self.client, changes, and_existence_of=earlier_domains)
        deleted_domains = missing(earlier_domains, entities)

        def decide(change: Change, current: Stored | None) -> Write | None:
            if current is None:
                return None
            if state_of(change, current, self.plan_id) is Outcome.APPLIED:
                return _restoring_write(change, current, deleted_domains)
            if change.aspect in SHARED_LISTS and not change.adopts:
                return self._list_without_change(change, current)
            return None

        commit(self.client, changes, entities, decide, "Undoing")

    def _list_without_change(self, change: Change, current: Stored) -> Write | None:
        """In a list that was edited since, remove the entries we added and restore those we took.

        Our entries carry the time of their plan, so nobody else can have written them.
        """
        field = LISTS[change.aspect]
        before, now = entries(change.stored, change.aspect), entries(current, change.aspect)
        written = (change.value or {})[field]
        added = [entry for entry in written if entry not in before]
        if added:
            has_landed = all(entry in now for entry in added)
        else:
            # A removal leaves no trace, except as the run before the latest.
            has_landed = current.last_run_id == change.run_id(self.plan_id)
        kept = [entry for entry in now if entry not in added]
        taken = [entry for entry in before if entry not in written and entry not in kept]
        if not has_landed or kept + taken == now:
            return None
        value = current.value | {field: kept + taken}
        return Write(change.urn, change.aspect, value, UNDONE, current.version)

    def delete_entities(self, changes: Sequence[Change]) -> None:
        """Delete the domains, tags and checks that the run made, unless edited or in use."""
        made: dict[str, list[Change]] = {c.urn: [] for c in changes if c.makes_entity}
        for change in changes:
            if change.urn in made:
                made[change.urn].append(change)
        entities = self.client.read(made, [])
        # A plan lists parents first, and a parent is in use until its children have gone.
        for urn in progress(reversed(made), "Deleting", len(made)):
            if urn not in entities:
                continue
            results = [change for change in made[urn] if change.aspect == EVENT]
            if not self._is_untouched(urn, entities[urn], made[urn]) or self._is_used(urn):
                self.settle(results, Outcome.SPARED)
                continue
            try:
                self.client.delete_entity(urn)
                self.settle(results, Outcome.UNDONE)
            except Denied:
                self.settle(made[urn], Outcome.NOT_ALLOWED)

    def _is_untouched(self, urn: str, aspects: Aspects, changes: list[Change]) -> bool:
        """Whether all that an entity holds is this run's, or a later result of the toolkit's."""
        change_by_aspect = {change.aspect: change for change in changes}
        for name, stored in aspects.items():
            if name in _DERIVED:
                continue
            if name == EVENT:
                results = self.client.events(urn, EVENT)
                is_ours = all(str(each.get("runId")).startswith("toolkit-") for each in results)
            elif name in change_by_aspect:
                is_ours = is_written_by_run(stored, change_by_aspect[name], self.plan_id)
            else:
                is_ours = False
            # An empty list is what the undo of a later run leaves.
            if not is_ours and not has_value(stored, {}):
                return False
        return True

    def _is_used(self, urn: str) -> bool:
        if entity_type(urn) not in _USES:
            return False
        listed = self.client.referrers(urn, _USES[entity_type(urn)])
        # The graph index still lists the uses that we have just taken back, so each is checked.
        users = self.client.read(listed, []).values()
        return any(_mentions(stored.value, urn) for user in users for stored in user.values())


def _edits(changes: Sequence[Change]) -> list[Change]:
    """The changes to entities that were there before the run. The others go with their entity."""
    made = {change.urn for change in changes if change.makes_entity}
    return [change for change in changes if change.urn not in made]


def _restoring_write(change: Change, current: Stored, deleted_domains: set[str]) -> Write | None:
    earlier = change.stored
    if change.aspect == "domains" and deleted_domains.intersection(entries(earlier, "domains")):
        earlier = None
    if earlier:
        # Our own value gets its mark back. Anyone else's is not passed off as their run's.
        run_id = str(earlier.run_id) if written_by_toolkit(earlier) else UNDONE
        return Write(change.urn, change.aspect, earlier.value, run_id, current.version)
    if change.aspect in _EMPTY:
        return Write(change.urn, change.aspect, _EMPTY[change.aspect], UNDONE, current.version)
    return None


def _is_undone(change: Change, current: Stored | None) -> bool:
    if current is None or change.adopts:
        return True
    if has_value(current, change.stored.value if change.stored else None):
        return True
    if change.aspect == EVENT:
        return moment_of(current.value) != moment_of(change.value)
    return current.run_id == UNDONE


def _mentions(value: object, urn: str) -> bool:
    """Whether a URN is anywhere in some JSON."""
    if isinstance(value, dict):
        return _mentions(list(value.values()), urn)
    if isinstance(value, list):
        return any(_mentions(item, urn) for item in value)
    return value == urn
