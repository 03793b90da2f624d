"""Works out what an erase takes, what it mutes and what stays, each with its reason. It changes nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gateway.core.errors import BadInput
from gateway.core.projects import around_story
from gateway.core.records import EVERYTHING, Memory, Turn
from gateway.memory import lookup, workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.claims import Claim, normalise, sentences
from gateway.memory.withdraw.echoes import Strength, Wording
from gateway.memory.withdraw.erase_filter import EraseFilter, fold
from gateway.memory.withdraw.links import Links, Usage, text_of
from gateway.store.rows import Reader
from gateway.store.tables import CANDIDATES, MEMORIES, RECEIPTS, REPLAY_RECORDS, TOMBSTONES, TURNS, Table

QUOTING: tuple[Table[Any], ...] = (CANDIDATES, RECEIPTS, REPLAY_RECORDS)
FEW = 200  # of up to so many selected rows, the names and numbers are also looked for where no link leads


@dataclass(frozen=True, slots=True, kw_only=True)
class Selection:
    """Give one of the first six."""

    ids: tuple[str, ...] = ()  # of memories or turns; a start of one will do
    session: str | None = None
    before: float | None = None
    text: str | None = None
    workspace: str | None = None  # with the rest of its project
    everything: bool = False
    turns_only: bool = False  # with `session` or `before`: the memories stay
    keep: tuple[str, ...] = ()  # ids that a link would take or mute
    is_retention: bool = False  # it follows no links


class Entry(NamedTuple):
    record: Memory | Turn
    reason: str
    cause: str = ""  # the id of the row that it goes with


@dataclass(slots=True)
class Plan:
    selection: Selection
    erase_filter: EraseFilter
    seq: int  # what was written after this is looked at again when the plan is carried out
    keep: set[str] = field(default_factory=set)
    roots: dict[str, Memory | Turn] = field(default_factory=dict)  # the rows whose text is followed
    taken: dict[str, Entry] = field(default_factory=dict)
    muted: dict[str, Entry] = field(default_factory=dict)
    stays: dict[str, Entry] = field(default_factory=dict)  # related, and left alone
    heirs: dict[str, set[str]] = field(default_factory=dict)  # turns that take over an erased row's links
    quoting: dict[str, list[str]] = field(default_factory=dict)  # ids, by table

    @property
    def memories(self) -> list[Memory]:
        return [each.record for each in self.taken.values() if isinstance(each.record, Memory)]

    @property
    def turns(self) -> list[Turn]:
        return [each.record for each in self.taken.values() if isinstance(each.record, Turn)]

    def linked_first(self) -> list[Entry]:
        """Return what it takes, starting with the rows that the person did not select themself."""
        return sorted(self.taken.values(), key=lambda each: not each.cause)

    def counts(self) -> dict[str, int]:
        quoting = {name: len(ids) for name, ids in self.quoting.items()}
        return named({MEMORIES.name: len(self.memories), TURNS.name: len(self.turns), **quoting})

    def select(self, records: Iterable[Memory | Turn], reason: str) -> None:
        for record in records:
            self.roots[record.id] = record
            self.take(Entry(record, reason))

    def take(self, entry: Entry) -> None:
        if (id := entry.record.id) not in self.taken:
            self.erase_filter.add(entry.record)
            self.taken[id] = entry
            self.muted.pop(id, None)
            self.stays.pop(id, None)

    def leave(self, entry: Entry) -> None:
        if entry.record.id not in self.taken and entry.record.id not in self.muted:
            self.stays.setdefault(entry.record.id, entry)

    def add_linked(self, entry: Entry, *, is_sure: bool = True) -> bool:
        """Take a row that a link led to, or mute it, unless it is to stay. Return whether it is newly taken."""
        record, before = entry.record, self.selection.before
        if record.id in self.taken:
            return False
        is_confirmed = isinstance(record, Memory) and before is not None and record.confirmed > max(before, record.time)
        if (
            record.id in self.keep
            or is_confirmed
            or (isinstance(record, Memory) and (self.selection.turns_only or not is_sure))
        ):
            self.leave(entry)
        elif is_sure:
            self.take(entry)
        else:
            self.muted.setdefault(record.id, entry)
            self.stays.pop(record.id, None)
        return record.id in self.taken


def make_plan(owner: OwnerMemory, selection: Selection) -> Plan:
    names = (selection.session, selection.text, selection.workspace)
    if sum(each is not None for each in (*names, selection.ids or None, selection.before)) + selection.everything != 1:
        raise BadInput("Say what to erase with one of: ids, --session, --before, --text, --workspace, --all.")
    if any(each is not None and not fold(each) for each in names):
        raise BadInput("The text or name to erase is empty.")
    if selection.turns_only and selection.session is None and selection.before is None:
        raise BadInput("--turns-only goes with --session or --before.")
    erase_filter = EraseFilter(literal=fold(selection.text or ""), session=(selection.session or "").strip().casefold())
    with owner.reading() as reader:
        found = Plan(selection, erase_filter, owner.catalog.version.seq)
        found.keep = {lookup.record(owner, id, EVERYTHING).id for id in selection.keep}
        erase_filter.everything = selection.everything
        if selection.workspace is not None:
            erase_filter.workspaces = _names_of(owner, selection.workspace)
        _select(owner, reader, found)
    if both := found.keep & found.taken.keys():
        raise BadInput(f"{min(both)} is among what was selected, so it cannot be kept.")
    follow_links(owner, found)
    return found


def follow_links(owner: OwnerMemory, found: Plan) -> None:
    """Add what was made from the selected rows. Call it again to take in what has been written since."""
    with owner.reading() as reader:
        if found.roots and not (found.selection.is_retention or found.selection.everything):
            links, waiting = Links(owner, reader, found.turns), list(found.roots.values())
            for root in waiting:  # it grows
                waiting += _follow(owner, reader, links, found, root)
            _note_what_is_left(links, found)
            _pass_links_on(links, found)
        for table in QUOTING:
            touched = (each for each in reader.scan(table) if found.erase_filter.scrub(each) is not each)
            found.quoting[table.name] = [each.id for each in touched]


def named(counts: dict[str, int]) -> dict[str, int]:
    return {"replay_records" if name == REPLAY_RECORDS.name else name: count for name, count in counts.items()}


def _names_of(owner: OwnerMemory, workspace: str) -> set[str]:
    """Return the names under which a project has rows, with those of the role-plays in it."""
    projects, stored = workspaces.projects_of(owner), {each.workspace for each in lookup.turn_cards(owner)}
    stored |= {each.workspace for each in owner.memories()}
    own = (each for each in stored if any(projects.same(name, workspace) for name in (each, around_story(each))))
    return {*own, *projects.names(workspace)} - {""}


def _select(owner: OwnerMemory, reader: Reader, found: Plan) -> None:
    selection, erase_filter, memories = found.selection, found.erase_filter, owner.memories()
    for id in selection.ids:
        if reader.get(TOMBSTONES, id):  # an earlier erase may not have reached every copy
            erase_filter.ids.add(id)
            continue
        found.select([record := lookup.record(owner, id, EVERYTHING)], "was selected")
        if isinstance(record, Memory):
            found.select(lookup.history(owner, record), f"is a version of {record.id}")
    if (before := selection.before) is not None:
        found.select(reader.scan(TURNS, newest_first=True, after=(before, "")), "is older")
        erase_filter.ids.update(each.id for each in reader.scan(RECEIPTS, newest_first=True, after=(before, "")))
        if not selection.turns_only:
            found.select((each for each in memories if max(each.time, each.confirmed) < before), "is older")
            erase_filter.ids.update(each.id for each in reader.scan(CANDIDATES, newest_first=True, after=(before, "")))
    elif not selection.ids:
        place = "is of that session" if selection.session else "is of that workspace"
        reason = "holds the text" if selection.text else "was selected" if selection.everything else place
        found.select(filter(erase_filter.takes, memories), reason)
        found.select(filter(erase_filter.takes, reader.scan(TURNS)), reason)
    if selection.session is not None and not selection.turns_only:
        # The first release's memories name no session, but their candidates do, and have the same time.
        attempts = (each for each in reader.scan(CANDIDATES) if erase_filter.of_session(each.sessions))
        made = {(id, attempt.time) for attempt in attempts for id in attempt.ids}
        saved = (
            each
            for each in memories
            if erase_filter.of_session(each.provenance.sessions) or (each.id, each.time) in made
        )
        found.select(saved, "was saved in that session")


def _follow(owner: OwnerMemory, reader: Reader, links: Links, found: Plan, root: Memory | Turn) -> list[Memory]:
    """Add what was made from one row, and return the memories that are to be followed in their turn."""
    is_few = len(found.roots) <= FEW
    said, replied = _texts(root, found.erase_filter)
    wording = Wording.of(said, replied) if is_few or found.erase_filter.literal else None
    carriers, further = [], []
    for entry, is_sure in _direct(owner, links, found, root, f"{said}\n{replied}"):
        carriers.append(entry.record.id)
        if found.add_linked(entry, is_sure=is_sure) and isinstance(entry.record, Memory):
            found.roots[entry.record.id] = entry.record
            further.append(entry.record)
    for record, strength, reason in links.made_from(root, wording, alike=carriers, selected=found.roots):
        assert isinstance(record, Memory | Turn)
        # Two memories may well share a name, as two facts about one person do.
        needed = Strength.COPY if isinstance(record, Memory) and isinstance(root, Memory) else Strength.WORD
        found.add_linked(Entry(record, f"came after {root.id}, and {reason}", root.id), is_sure=strength >= needed)
    if wording and is_few:
        usage = Usage(owner, reader, root.time)
        for clue in (*wording.numbers.values(), *wording.words.values()):
            if clue.is_unique and not clue.by_assistant and not usage.is_common(clue):
                found.erase_filter.clues.add(fold(clue.typed))
                for holder in usage.holders(clue):
                    found.leave(Entry(holder, f"holds {clue.typed!r} too, but was not made from {root.id}", root.id))
    return further


def _direct(
    owner: OwnerMemory, links: Links, found: Plan, root: Memory | Turn, text: str
) -> Iterator[tuple[Entry, bool]]:
    """Yield the rows that go with it whatever their wording, each with whether that is sure."""
    if isinstance(root, Turn):
        for memory in links.saved_from(root.id):
            # An erase by text is after one thing that the turn said, and the memory may be of another.
            is_sure = not found.erase_filter.literal or not Claim.of(text).terms.keys().isdisjoint(
                Claim.of(memory.content).terms
            )
            yield Entry(memory, f"was saved from {root.id}", root.id), is_sure
    elif found.selection.ids:
        for twin in (each for each in owner.memories() if normalise(each.content) == normalise(root.content)):
            yield Entry(twin, f"has the same text as {root.id}", root.id), twin.status != "active"
        for turn in owner.turns([root.source_turn or ""]).values():
            yield Entry(turn, f"is where {root.id} was saved", root.id), True
        for each in links.stating(root, Claim.of(root.content), found.taken):
            assert isinstance(each.record, Turn)
            yield Entry(each.record, f"states {root.id}", root.id), True


def _texts(record: Memory | Turn, erase_filter: EraseFilter) -> tuple[str, str]:
    """Return what was said and replied. Of a turn that holds an erase's text, only the sentences around that."""
    if isinstance(record, Memory):
        return text_of(record), ""
    said, replied = (
        [each for each in sentences(text) if erase_filter.in_text([each])] for text in (record.words, record.reply)
    )
    if not (said or replied):
        return record.words, record.reply
    return "\n".join(said), record.reply if any(each.endswith(("?", "？")) for each in said) else "\n".join(replied)


def _note_what_is_left(links: Links, found: Plan) -> None:
    for turn in sorted(found.turns, key=lambda each: each.time):
        for memory in links.saved_from(turn.id):
            found.leave(Entry(memory, f"was saved from {turn.id}, but says something else", turn.id))


def _pass_links_on(links: Links, found: Plan) -> None:
    """Keep the links that lead through the erased rows, for a later erase to follow."""

    def pass_on(ids: set[str], heirs: Iterable[str]) -> None:
        for heir in heirs if ids else ():
            found.heirs.setdefault(heir, set()).update(ids - {heir})

    for record in sorted((each.record for each in found.taken.values()), key=lambda each: each.time):
        if viewers := links.shown_in(record.id):  # they saw at second hand what it repeats
            pass_on(links.origins(record, found.heirs, skip=found.taken), viewers)
        if isinstance(record, Turn):  # later turns of its conversation were shown the same, and only this one says so
            shown = {*record.shown, *found.heirs.get(record.id, ())}
            pass_on({id for id in shown if id not in found.taken}, links.next_turns(record.id))
    found.heirs = {id: ids for id, ids in found.heirs.items() if id not in found.taken}
