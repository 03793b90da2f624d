"""Follows the links between rows to all that was made from one. Erase, forget and reject share it.

A model has seen a row from the turn in which it was said or first shown, to the end of that conversation. What it
then replied or saved was made from the row if it echoes it, and may in turn have been shown elsewhere.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from heapq import nsmallest
from itertools import chain, pairwise
from typing import NamedTuple

from gateway.core.pacing import paced
from gateway.core.records import PAUSE_SECONDS, Candidate, Memory, Turn, TurnCard
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.claims import Claim, still_true
from gateway.memory.withdraw.echoes import Clue, Strength, Wording
from gateway.memory.withdraw.erase_filter import fold
from gateway.memory.workspaces import projects_of
from gateway.recall.keywords.records import TurnLinks, links_of
from gateway.store.rows import Reader
from gateway.store.tables import TURNS

Record = Memory | Turn | Candidate

OWN_USES = 3  # a word that more turns have from elsewhere is a topic, and no secret
ALL_USES = 10  # the same for a word that is no name, wherever they have it from
LONG_NUMBER = 6  # digits, from which a number identifies something however often it is used
_MAY_STATE = 0.65  # the share of a claim's terms from which a turn is worth reading
_HOLDERS_READ = 40


class Found(NamedTuple):
    record: Record
    strength: Strength
    reason: str


def text_of(record: Record) -> str:
    if isinstance(record, Turn):
        return record.words or record.reply
    return record.content if isinstance(record, Memory) else record.text


def wording_of(record: Record, truth: str = "") -> Wording:
    if isinstance(record, Turn):
        return Wording.of(record.words, record.reply, truth)
    return Wording.of(text_of(record), truth=still_true(truth, text_of(record)))


def sources_of(record: Memory | Candidate) -> list[str]:
    return [id for id in (record.source_turn, *record.other_sources) if id]


def _as_turn(record: Memory | Turn) -> tuple[str, str]:
    return (record.words, record.reply) if isinstance(record, Turn) else ("", record.content)


class Usage:
    """Tells whether the store has a clue so often that it gives nothing away."""

    def __init__(self, owner: OwnerMemory, reader: Reader, since: float, selected: Container[str] = ()) -> None:
        """`since` is the time of the text that the clues come from. `selected` are rows that go along with it."""
        self._owner, self._reader, self._since, self._selected = owner, reader, since, selected
        self._known: dict[Clue, bool] = {}

    def holders(self, clue: Clue) -> list[Memory | Turn]:
        """Return the memories that hold it, and a sample of the audible turns that do, the oldest first."""
        with self._owner.searching(self._reader) as cache:
            slots = map(cache.index.slot_of.__getitem__, cache.index.turns_sharing(clue.typed, 1))
            ids = [id for _, id in nsmallest(_HOLDERS_READ, map(cache.index.records.order, slots))]
        typed, memories = fold(clue.typed), list(self._owner.catalog.memories.values())
        turns = self._reader.get_many(TURNS, ids).values()
        return [*(each for each in memories if typed in fold(each.content)), *turns]

    def is_common(self, clue: Clue) -> bool:
        if clue not in self._known:
            self._known[clue] = self._is_common(clue)
        return self._known[clue]

    def _is_common(self, clue: Clue) -> bool:
        if clue.typed.isdigit() and len(clue.typed) >= LONG_NUMBER and not clue.by_assistant:
            return False
        holders, typed = self.holders(clue), fold(clue.typed)
        older = {each.id for each in holders if each.time < self._since}
        if clue.by_assistant and any(id not in self._selected for id in older):  # the assistant had it from there
            return True
        own = older | {each.id for each in holders if isinstance(each, Turn) and typed in fold(each.words)}
        return len(own) > OWN_USES + 1 or (not clue.is_name and len(holders) > ALL_USES)


class Links:
    """The links as they stand. It reads and analyses text, so never use it inside a transaction."""

    def __init__(self, owner: OwnerMemory, reader: Reader, gone: Iterable[Turn] = ()) -> None:
        """`gone` are turns that may have left the store, and whose links still count."""
        self._owner, self._reader = owner, reader
        self._texts: dict[str, Turn] = {}
        self._gone = {turn.id: turn for turn in gone}
        self._shown_in: defaultdict[str, list[str]] = defaultdict(list)
        self._conversations: defaultdict[str, list[TurnLinks]] = defaultdict(list)
        self._conversation_of: dict[str, str] = {}
        self._children: defaultdict[str, list[str]] = defaultdict(list)
        self._next_in: dict[str, dict[str, str]] = {}  # by conversation, worked out when one is first reached
        self._saved_from: defaultdict[str, list[Memory]] = defaultdict(list)
        with owner.searching(reader) as cache:
            stored = cache.cards.links()
        self._link_turns(chain(map(links_of, self._gone.values()), stored))
        for memory in list(owner.catalog.memories.values()):
            for id in (*sources_of(memory), *filter(None, [memory.supersedes])):
                self._saved_from[id].append(memory)

    def saved_from(self, id: str) -> list[Memory]:
        return self._saved_from.get(id, [])

    def next_turns(self, id: str) -> set[str]:
        found = set(self._children.get(id, ()))
        if (conversation := self._conversation_of.get(id)) is not None:
            if conversation not in self._next_in:
                self._next_in[conversation] = self._in_order(conversation)
            found.update(filter(None, [self._next_in[conversation].get(id)]))
        return found

    def shown_in(self, id: str) -> list[str]:
        return self._shown_in.get(id, [])

    def origins(self, record: Memory | Turn, inherited: Mapping[str, set[str]], skip: Container[str]) -> set[str]:
        """Return the ids of the rows that its writer had seen and that it echoes. `inherited` adds to `shown`."""
        own = [record.id] if isinstance(record, Turn) else sources_of(record)
        turns = filter(None, map(self._card, (*own, *self._earlier(own))))
        seen = {id for turn in turns for id in (turn.id, *turn.shown, *inherited.get(turn.id, ())) if id not in skip}
        rows: list[Memory | Turn] = [*self._read(seen & self._conversation_of.keys())]
        rows += filter(None, map(self._owner.catalog.memories.get, seen))
        return {
            row.id
            for row in paced(rows)
            if wording_of(row).echo_in(*_as_turn(record), Usage(self._owner, self._reader, row.time).is_common)
        }

    def made_from(
        self,
        record: Record,
        wording: Wording | None = None,
        *,
        through: Iterable[str] = (),
        alike: Iterable[str] = (),
        skip: Container[str] = (),
        selected: Container[str] = (),
    ) -> Iterator[Found]:
        """Yield the turns and memories that echo it, at first hand or later.

        `through` are rows that are known to. `alike` only say the same, so what follows them needs a strong echo.
        `selected` go in any case, so they are judged only where they may have passed it on.
        """
        is_common = Usage(self._owner, self._reader, record.time, selected).is_common
        sources = [] if isinstance(record, Turn) else sources_of(record)
        carriers, reached = [record.id, *sources, *through], set[str]()
        ids = [*self._earlier(sources), *sources, record.id]  # "save that" may come some turns after the words
        judged, alike, needed = {record.id}, list(alike), Strength.WEAK
        while carriers or alike:
            if not carriers:
                carriers, alike, needed = alike, [], Strength.WORD
            ids += self._reach(carriers, reached)
            for suspect in paced(self._suspects(ids, judged, skip)):
                if suspect.id in selected and not self.shown_in(suspect.id):
                    continue
                wording = wording or wording_of(record)
                if (echo := wording.echo_in(*_as_turn(suspect), is_common)) and echo.strength >= needed:
                    carriers.append(suspect.id)
                    yield Found(suspect, *echo)
            ids = []

    def stating(self, record: Memory | Turn, claim: Claim, skip: Container[str] = ()) -> Iterator[Found]:
        """Yield the turns that say the same in the record's scope, whether or not they had seen it."""
        everywhere = isinstance(record, Memory) and record.scope != "workspace"
        with self._owner.searching(self._reader) as cache:
            ids = {*cache.index.turns_sharing(claim.search_text, _MAY_STATE), *cache.silenced}
        projects = projects_of(self._owner)
        for turn in paced(self._read(id for id in sorted(ids) if id not in skip)):
            if (everywhere or projects.same(turn.workspace, record.workspace)) and claim.stated_in(
                turn.words, turn.reply
            ):
                yield Found(turn, Strength.COPY, "states it")

    def _link_turns(self, turns: Iterable[TurnLinks]) -> None:
        for turn in paced(turns):
            _, id, conversation, parent, shown = turn
            if id in self._conversation_of:  # it is to go, and has not yet
                continue
            self._conversation_of[id] = conversation
            self._conversations[conversation].append(turn)
            if parent:
                self._children[parent].append(id)
            for each in shown:
                self._shown_in[each].append(id)

    def _in_order(self, conversation: str) -> dict[str, str]:
        """Return the turn after each. The first release's name no conversation, and go by their sessions and pauses."""
        ids = [id for _, id, *_ in sorted(self._conversations[conversation])]
        if conversation:
            return dict(pairwise(ids))
        sessions = defaultdict(list)
        for turn in filter(None, map(self._card, paced(ids))):
            sessions[turn.sessions, turn.workspace].append(turn)
        pairs = chain.from_iterable(map(pairwise, sessions.values()))
        return {turn.id: later.id for turn, later in pairs if later.time - turn.time <= PAUSE_SECONDS}

    def _card(self, id: str) -> Turn | TurnCard | None:
        with self._owner.searching(self._reader) as cache:
            return self._gone.get(id) or cache.cards.get(id)

    def _reach(self, carriers: list[str], reached: set[str]) -> list[str]:
        """Empty `carriers`, and return them with the turns that had seen one and are not yet in `reached`."""
        waiting = [turn for id in carriers for turn in (*self.shown_in(id), *self.next_turns(id))]
        found, carriers[:] = list(carriers), []
        while waiting:
            if (id := waiting.pop()) not in reached:
                reached.add(id)
                found.append(id)
                waiting += self.next_turns(id)
        return found

    def _earlier(self, ids: Iterable[str]) -> set[str]:
        found = set()
        for id in ids:
            while (turn := self._card(id)) and (id := turn.parent) and id not in found:
                found.add(id)
        return found

    def _suspects(self, ids: list[str], judged: set[str], skip: Container[str]) -> list[Memory | Turn]:
        """Return those turns, and the memories saved from those rows, each for the first time."""
        memories = {each.id: each for id in ids for each in self.saved_from(id)}
        fresh = [id for id in dict.fromkeys((*ids, *memories)) if id not in judged and id not in skip]
        judged.update(fresh)
        return [*self._read(filter(self._conversation_of.__contains__, fresh)), *filter(None, map(memories.get, fresh))]

    def _read(self, ids: Iterable[str]) -> list[Turn]:
        wanted = list(ids)
        self._texts |= self._reader.get_many(TURNS, (id for id in wanted if id not in self._texts))
        return list(filter(None, map(self._texts.get, wanted)))
