"""Finds the memories and turns that lack vectors, and makes them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gateway.core.errors import EmbedderUnavailable
from gateway.core.pacing import batches, paced
from gateway.core.records import Embedding, Memory, Turn, TurnCard, View
from gateway.memory import lookup
from gateway.memory.cards import read_turn_card
from gateway.memory.meaning.model import Model
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.recall.meaning.index import pack
from gateway.recall.meaning.passages import Passage, passages_of
from gateway.recall.meaning.space import Space
from gateway.store.tables import MEMORIES, TURNS, VECTORS

ROWS_AT_ONCE = 24


class Backlog:
    """One owner's, for one model."""

    def __init__(self, services: Services, owner: OwnerMemory, model: Model, space: Space) -> None:
        self._services, self._owner, self._model, self._space = services, owner, model, space

    def everything(self) -> list[str]:
        """Return the ids of all that lack vectors: memories, then turns, the newest first."""
        turns = sorted(lookup.turn_cards(self._owner), key=lambda card: -card.time)
        return self._among([*(memory.id for memory in self._owner.memories()), *(card.id for card in turns)])

    def new(self, seq: int) -> list[str]:
        """Return those written after the owner's counter stood at `seq`, without the imported and the older ones."""
        with self._owner.reading() as reader:
            changed: list[Memory | TurnCard] = [memory for memory, _ in reader.changed(MEMORIES, seq)]
            changed += (read_turn_card(card)[0] for card in paced(reader.changed_cards(TURNS, seq)))
        since = self._space.since
        return self._among([each.id for each in changed if each.time >= since and each.provenance.author != "import"])

    def embed(self, ids: Sequence[str], *, unfinished: bool = True) -> None:
        """Make and store the vectors of up to ROWS_AT_ONCE rows. Without `unfinished`, a turn waits for its reply."""
        # Read before they are checked, so that what is sent was allowed a moment ago.
        records = lookup.records(self._owner, ids)
        due = [
            (record, passages)
            for id, passages in self._lacking(records).items()
            if isinstance(record := records[id], Memory) or record.attempt.finished or unfinished
        ]
        if not due:
            return
        answer = self._model.ask([_text(record, each) for record, passages in due for each in passages])
        if not self._space.is_of(answer.landmark):
            raise EmbedderUnavailable(f"{self._model.name} has just become another model")
        vectors, start = self._space.place(answer.vectors), 0
        with self._owner.writing(durable=False) as tx:
            still = tx.get_many(MEMORIES, ids) | tx.get_many(TURNS, ids)  # one may have been erased meanwhile
            for record, passages in due:
                own, start = vectors[start : start + len(passages)], start + len(passages)
                if record.id in still:
                    id, space = f"{record.id}.{self._space.id}", self._space.id
                    row = Embedding(id=id, time=record.time, source=record.id, space=space, passages=_keys(passages))
                    tx.put(VECTORS, row, lookup=record.id, card=pack(own))

    def _among(self, ids: list[str]) -> list[str]:
        return [id for some in paced(batches(ids, lambda id: 0)) for id in self._lacking(some)]

    def _lacking(self, ids: Iterable[str]) -> dict[str, list[Passage]]:
        """Return the passages of those rows that lack vectors, and that the model may be given."""
        services, owner = self._services, self._owner
        with owner.reading() as reader:
            if services.policy_for(owner).problem:
                raise EmbedderUnavailable("the policy file cannot be used, so what it excludes is not known")
            shares = services.settings.current().recall.share_local
            view = replace(services.view(owner, ""), upstream=self._model.locality, share_local=shares)
            with owner.searching(reader) as cache:
                vectors = services.finder.vectors(owner, reader, self._space)
                wanted = {id: passages for id in ids if (passages := passages_of(cache.index, id))}
                return {
                    id: passages
                    for id, passages in wanted.items()
                    if _keys(passages) != vectors.passages(id) and _sees(view, cache.index.records[passages[0].slot])
                }


def _sees(view: View, record: Memory | TurnCard | None) -> bool:
    """Whether the view would see it from the record's own workspace."""
    assert record is not None
    return replace(view, workspace=record.workspace).sees(record)


def _keys(passages: list[Passage]) -> tuple[tuple[int, int], ...]:
    return tuple((int(each.kind), each.digest) for each in passages)


def _text(record: Memory | Turn, passage: Passage) -> str:
    if passage.standing:
        return passage.standing.statement.text
    return record.content if isinstance(record, Memory) else record.text(passage.side or "words")
