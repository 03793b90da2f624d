"""Follows the links between rows to all that was made from one. Erase, forget and reject share it.

A model has seen a row from the turn in which it was said or first shown, to the end of that conversation. What it
then replied or saved was made from the row if it echoes it, and may in turn have been shown elsewhere.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from gateway.core.pacing import paced
from gateway.core.records import PAUSE_SECONDS, Candidate, Memory, Turn, TurnCard
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.claims import Claim, still_true
from gateway.memory.withdraw.echoes import Clue, Strength, Wording
from gateway.memory.withdraw.erase_filter import fold
from gateway.memory.workspaces import projects_of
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
            ids = sorted(cache.index.turns_sharing(clue.typed, 1), key=lambda id: cache.cards[id].time)
        typed, memories = fold(clue.typed), list(self._owner.catalog.memories.values())
        turns = self._reader.get_many(TURNS, ids[:_HOLDERS_READ]).values()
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
        with owner.searching(reader) as cache:
            self._turns: dict[str, Turn | TurnCard] = dict(cache.cards)
        # The first release's cards do not say what was shown.
        self._turns |= reader.get_many(TURNS, [id for id, card in self._turns.items() if not card.conversation])
        self._turns |= {turn.id: turn for turn in gone}
        self._shown_in: defaultdict[str, list[str]] = defaultdict(list)
        self._next: defaultdict[str, set[str]] = defaultdict(set)
        self._saved_from: defaultdict[str, list[Memory]] = defaultdict(list)
        self._link_turns()
        for memory in list(owner.catalog.memories.values()):
            for id in (*sources_of(memory), *filter(None, [memory.supersedes])):
                self._saved_from[id].append(memory)

    def saved_from(self, id: str) -> list[Memory]:
        return self._saved_from.get(id, [])

    def next_turns(self, id: str) -> set[str]:
        return self._next.get(id, set())

    def shown_in(self, id: str) -> list[str]:
        return self._shown_in.get(id, [])

    def origins(self, record: Memory | Turn, inherited: Mapping[str, set[str]], skip: Container[str]) -> set[str]:
        """Return the ids of the rows that its writer had seen and that it echoes. `inherited` adds to `shown`."""
        own = [record.id] if isinstance(record, Turn) else sources_of(record)
        turns = [self._turns[id] for id in (*own, *self._earlier(own)) if id in self._turns]
        seen = {id for turn in turns for id in (turn.id, *turn.shown, *inherited.get(turn.id, ())) if id not in skip}
        rows: list[Memory | Turn] = [*self._read(seen & self._turns.keys())]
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
        projects = projects_of(self._owner)
        everywhere = isinstance(record, Memory) and record.scope != "workspace"
        with self._owner.searching(self._reader) as cache:
            ids = {*cache.index.turns_sharing(claim.search_text, _MAY_STATE), *cache.silenced}
        projects = projects_of(self._owner)
        for turn in paced(self._read(id for id in sorted(ids) if id not in skip)):
            if (everywhere or projects.same(turn.workspace, record.workspace)) and claim.stated_in(
                turn.words, turn.reply
            ):
                yield Found(turn, Strength.COPY, "states it")

    def _link_turns(self) -> None:
        conversations = defaultdict(list)
        for turn in paced(self._turns.values()):
            conversations[turn.conversation or (turn.sessions, turn.workspace)].append((turn.time, turn.id))
            if turn.parent:
                self._next[turn.parent].add(turn.id)
            for id in turn.shown:
                self._shown_in[id].append(turn.id)
        for key, turns in conversations.items():
            for (time, id), (next_time, next_id) in pairwise(sorted(turns)):
                if isinstance(key, str) or next_time - time <= PAUSE_SECONDS:
                    self._next[id].add(next_id)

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
            while (turn := self._turns.get(id)) and (id := turn.parent) and id not in found:
                found.add(id)
        return found

    def _suspects(self, ids: list[str], judged: set[str], skip: Container[str]) -> list[Memory | Turn]:
        """Return those turns, and the memories saved from those rows, each for the first time."""
        memories = {each.id: each for id in ids for each in self.saved_from(id)}
        fresh = [id for id in dict.fromkeys((*ids, *memories)) if id not in judged and id not in skip]
        judged.update(fresh)
        return [*self._read(id for id in fresh if id in self._turns), *filter(None, map(memories.get, fresh))]

    def _read(self, ids: Iterable[str]) -> list[Turn]:
        wanted = list(ids)
        self._texts |= self._reader.get_many(TURNS, (id for id in wanted if id not in self._texts))
        return list(filter(None, map(self._texts.get, wanted)))
