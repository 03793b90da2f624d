"""Distilling: a model reads the person's words in archived turns, and names the lasting facts in them.

It is given no reply and no tool output, so neither can become a fact.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from gateway.core.errors import GatewayError
from gateway.core.records import Memory, Provenance, Turn, View
from gateway.core.settings import WriteSettings
from gateway.memory import lookup, model_help
from gateway.memory.cards import update_turn
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft, Result
from gateway.store.tables import TURNS

MAX_TURNS = 50  # in one call
MAX_CHARS = 12_000  # of those turns together
MAX_KNOWN = 40  # memories that the model compares its facts with
MAX_KNOWN_CHARS = 1000  # of one of them


@dataclass(frozen=True, slots=True)
class Batch:
    """The turns of one call. They were said in one place, so that what hides them hides their facts too."""

    ids: tuple[str, ...]  # and not the text, so that an erase meanwhile is honoured
    provenance: Provenance


@dataclass(frozen=True, slots=True)
class Question:
    batch: Batch
    turns: list[Turn]
    known: list[tuple[Memory, float]]  # each with the time at which it was said

    @property
    def prompt(self) -> str:
        return model_help.facts_prompt(self.turns, self.known)


def batches(owner: OwnerMemory, view: View, turns: Iterable[Turn]) -> list[Batch]:
    """Group the turns that are still to be distilled into calls, the oldest first."""
    places: defaultdict[Provenance, list[tuple[float, str, int]]] = defaultdict(list)
    for turn in _readable(owner, view, turns):
        place = replace(turn.provenance, author="model", workspace=turn.workspace, read_tool_output=False)
        places[place].append((turn.time, turn.id, min(len(turn.words), model_help.MAX_TURN_CHARS)))
    found: list[tuple[float, list[str], Provenance]] = []
    for place, rows in places.items():
        room = 0
        for time, id, chars in sorted(rows):
            if chars > room or len(found[-1][1]) == MAX_TURNS:
                found.append((time, [], place))
                room = MAX_CHARS
            found[-1][1].append(id)
            room -= chars
    return [Batch(tuple(ids), place) for _, ids, place in sorted(found, key=lambda each: each[:2])]


def question(owner: OwnerMemory, view: View, batch: Batch) -> Question | None:
    """Gather what the model is to read, or return None if the batch's turns have gone meanwhile."""
    turns = sorted(_readable(owner, view, owner.turns(batch.ids).values()), key=lambda turn: turn.time)
    if not turns:
        return None
    # A fact must not carry a local model's memory into one that hosted models get.
    view = replace(view, upstream=view.upstream if batch.provenance.upstream == "local" else "hosted")
    related = [item.record for turn in turns for item in lookup.search(owner, turn.words, view, turns=False)]
    known = {
        each.id: each
        for each in (*related, *lookup.in_use(owner, view))
        if isinstance(each, Memory) and len(each.content) <= MAX_KNOWN_CHARS and not each.provenance.read_tool_output
    }
    memories = list(known.values())[:MAX_KNOWN]
    sources = owner.turns(id for each in memories for id in (each.source_turn, *each.other_sources))
    return Question(batch, turns, [(each, _said_at(each, sources)) for each in memories])


def save(
    owner: OwnerMemory, view: View, asked: Question, answer: str, origin: str, rules: WriteSettings
) -> list[Result]:
    """Send each fact of the model's answer through the write path, and mark the turns as distilled."""
    if (facts := model_help.facts_in(answer, asked.turns, asked.known)) is None:
        raise GatewayError("the model's answer was not the JSON list that was asked for")
    ids = [turn.id for turn in asked.turns]
    if len(list(_readable(owner, view, owner.turns(ids).values()))) < len(ids):
        raise GatewayError("a turn was erased or forgotten meanwhile")
    place, results = asked.batch.provenance, []
    for fact in facts:
        scope = None if fact.replaces or (fact.scope == "workspace" and not place.workspace) else fact.scope
        draft = Draft(content=fact.content, scope=scope, tags=fact.tags or None)
        author = Author(
            origin=origin,
            view=view,
            sessions=place.sessions,
            turn=fact.sources[0],
            other_sources=fact.sources[1:],
            provenance=place,
            by_model=True,
        )
        results.append(writes.apply(owner, [Change(action="write", draft=draft, targets=fact.replaces)], author, rules))
    _mark(owner, ids)
    return results


def _readable(owner: OwnerMemory, view: View, turns: Iterable[Turn]) -> Iterator[Turn]:
    """Yield those that hold the person's own words, which they have not taken back and the model may hear."""
    for turn in turns:
        if turn.words and not (turn.distilled or turn.silenced_by or turn.speaker) and view.sees_turn(turn):
            with owner.reading() as reader, owner.searching(reader) as cache:
                is_live = turn.id in cache.index.slot_of and cache.index.is_live(cache.cards[turn.id])
            if is_live:
                yield turn


def _said_at(memory: Memory, turns: dict[str, Turn]) -> float:
    times = [turns[id].time for id in (memory.source_turn, *memory.other_sources) if id in turns]
    return max(times) if times and memory.provenance.author == "model" else memory.time


def _mark(owner: OwnerMemory, ids: Sequence[str]) -> None:
    with owner.writing() as tx:
        for turn in tx.get_many(TURNS, ids).values():
            update_turn(tx, replace(turn, distilled=True))
