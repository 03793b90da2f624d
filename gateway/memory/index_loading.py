"""Loads the search index: from its files where they are current, and from the rows' cards in between.

What has to be worked out on the way is kept, so that the next load finds it: missing files, and outdated terms.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from gateway.core.errors import StoreUnavailable
from gateway.core.pacing import batches, paced
from gateway.core.records import Memory, Turn, TurnCard
from gateway.memory.caches import SearchCache
from gateway.memory.cards import is_outdated, memory_card, read_turn_card, terms_of_memory, turn_card
from gateway.memory.segments import Segment, SegmentFiles
from gateway.store.rows import Change, Reader, Writer
from gateway.store.tables import MEMORIES, TURNS, Table

Row = TypeVar("Row", Memory, Turn)

SEGMENT_TURNS = 8192  # fewer than half as many get no file
_START: Change = (0, "")
_END: Change = (2**62, "")


class IndexLoader:
    """One load. Inside a transaction it keeps nothing, since that would wait for the transaction."""

    def __init__(self, files: SegmentFiles, reader: Reader) -> None:
        self._files, self._reader, self._version = files, reader, reader.version()
        self._keeps_files = self._keeps_terms = not isinstance(reader, Writer)

    def load(self, known: Mapping[str, Memory]) -> SearchCache:
        """Return the index as of the start, with or without later changes. It shares the `known` memories' objects."""
        rows = [
            (same if (same := known.get(each.id)) and same == each else each, card)
            for each, card in paced(self._reader.changed(MEMORIES, 0))
        ]
        cache = SearchCache(self._version)
        cache.index.make_room(self._reader.count(TURNS) + len(rows))
        for segment in paced(self.segments()):
            cache.add(segment)
        cards = self._renewed(MEMORIES, {memory.id: card for memory, card in rows}, memory_card)
        cache.put_memories([(each, terms_of_memory(each, cards.get(each.id, card))) for each, card in rows])
        return cache

    def segments(self) -> Iterator[Segment]:
        """Yield all the turns, in order of their last change."""
        paths = self._files.current(self._reader)
        end_of = dict(paths.keys())
        after = _START
        while after != _END:
            if (last := end_of.get(after)) and (segment := self._files.read(paths[after, last])):
                yield segment
            else:
                last = last or min((each for each in end_of if each > after), default=_END)
                if cards := self._reader.cards_in(TURNS, (after, last), SEGMENT_TURNS):
                    segment, last = Segment.of(self._turns(cards)), max(cards)
                    if self._keeps_files and 2 * len(cards) >= SEGMENT_TURNS:
                        self._files.write(self._reader, (after, last), segment)
                    yield segment
            after = last

    def _turns(self, cards: Mapping[Change, bytes]) -> Iterator[tuple[TurnCard, bytes]]:
        by_id = {id: card for (_, id), card in cards.items()}
        for card in paced((by_id | self._renewed(TURNS, by_id, turn_card)).values()):
            turn, terms = read_turn_card(card)
            if terms is not None:  # or it has just been erased
                yield turn, terms

    def _renewed(
        self, table: Table[Row], cards: Mapping[str, bytes], card_of: Callable[[Row], bytes]
    ) -> dict[str, bytes]:
        """Return new cards for those whose terms another release made, and store them."""
        renewed: dict[str, bytes] = {}
        for ids in batches((id for id, card in cards.items() if is_outdated(card)), len):
            new = {id: card_of(row) for id, row in paced(self._reader.get_many(table, ids).items())}
            renewed |= new
            if self._keeps_terms:
                try:
                    with self._files.store.writing(self._reader.owner, durable=False) as tx:
                        for id, card in new.items():
                            tx.renew_card(table, id, card, unchanged_since=self._version.seq)
                except StoreUnavailable:  # a store that cannot be written can still be searched
                    self._keeps_terms = False
        return renewed
