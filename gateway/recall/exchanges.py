"""Grows a match into an exchange: the question with its answer, and how the discussion ended."""

from collections.abc import Callable, Mapping, Sequence

from gateway.core.records import Side, Turn, TurnCard
from gateway.recall.hits import Quote, Role
from gateway.recall.keywords.discussions import discussion_after, may_choose
from gateway.recall.keywords.index import Index
from gateway.recall.keywords.visibility import VisibilityFilter
from gateway.recall.query.query import Query
from gateway.recall.text import cues
from gateway.recall.text.content import content_words
from gateway.recall.text.marks import SHORT_MESSAGE, Mark

LoadTurns = Callable[[Sequence[str]], Mapping[str, Turn]]

SHORT_REPLY = 300  # characters
TOPIC_WORD = 1.5  # the rarity from which a shared word ties two turns together


class Exchanges:
    def __init__(self, index: Index, visible: VisibilityFilter, load_turns: LoadTurns) -> None:
        self.index = index
        self.visible = visible
        self._load_turns = load_turns
        self._turns: dict[str, Turn | None] = {}

    def for_query(self, query: Query) -> "Exchanges":
        other = Exchanges(self.index, self.visible.for_query(query), self._load_turns)
        other._turns = self._turns
        return other

    def load(self, ids: Sequence[str]) -> None:
        """Read these turns in one query."""
        if missing := [id for id in ids if id not in self._turns]:
            self._turns |= dict.fromkeys(missing) | dict(self._load_turns(missing))

    def turn(self, id: str) -> Turn | None:
        self.load([id])
        return self._turns[id]

    def around(self, card: TurnCard, turn: Turn, side: Side) -> list[Quote]:
        """Return the matched side of a turn, with all that it cannot be understood without."""
        marks = self.index.marks_of(card)
        quotes = [Quote(turn, "words", turn.words, "match" if side == "words" else "context")]
        # A long message that matched on what it tells has no use for the long reply to its question.
        wants_answer = len(turn.words) <= SHORT_MESSAGE or len(turn.reply) <= SHORT_REPLY or Mark.TELLS not in marks
        if side == "reply":
            quotes.append(Quote(turn, "reply", turn.reply))
        elif wants_answer:
            quotes += self.reply_of(card, turn, "answer")
        quotes = [*self._lead_in(card, marks), *quotes, *self._ending(card, turn)]
        return [quote for quote in quotes if quote.text.strip()]

    def reply_of(self, card: TurnCard, turn: Turn, role: Role) -> list[Quote]:
        """Return the reply, unless it only acknowledges, or says that it does not know."""
        rest = cues.remove("bare_reply", cues.plain(turn.reply[:SHORT_REPLY]))
        is_empty = Mark.UNKNOWING in self.index.marks_of(card) or not any(map(str.isalnum, rest))
        return [] if is_empty else [Quote(turn, "reply", turn.reply, role)]

    def _lead_in(self, card: TurnCard, marks: Mark) -> list[Quote]:
        """Return the turn that a dissent or a choice refers to."""
        if Mark.FOLLOWS not in marks or not marks & (Mark.DISSENTS | Mark.SETTLES):
            return []
        earlier = next(self.index.threads.walk(card, -1), None)
        if not (earlier and self.visible.may_quote(earlier) and (turn := self.turn(earlier.id))):
            return []
        needs_list = Mark.SETTLES in marks and Mark.NAMES_CHOICE not in marks
        return [Quote(turn, "words", turn.words, "context"), *self.reply_of(earlier, turn, "answer")[:needs_list]]

    def _ending(self, card: TurnCard, turn: Turn) -> list[Quote]:
        discussion = discussion_after(self.index, card)
        self.load([each.id for each in discussion])
        while discussion and all(map(self.visible.may_quote, discussion[-2:])):
            if quotes := self._as_ending(card, turn, discussion):
                return quotes
            discussion.pop()  # it was about something else
            while discussion and not may_choose(self.index.marks_of(discussion[-1])):
                discussion.pop()
        return []

    def _as_ending(self, card: TurnCard, turn: Turn, discussion: Sequence[TurnCard]) -> list[Quote]:
        """Return the quotes of the discussion's last turn, if that is on its subject."""
        if (last := self.turn(discussion[-1].id)) is None:
            return []
        quotes = [Quote(last, "words", last.words, "ending"), *self.reply_of(discussion[-1], last, "ending")]
        is_choice = Mark.SETTLES in self.index.marks_of(discussion[-1])
        if len(discussion) == 1 and is_choice:
            return quotes
        earlier = [turn, *filter(None, (self.turn(each.id) for each in discussion[:-1]))]
        if not is_choice:
            return quotes if _share_a_topic(earlier, quotes) else []
        # "Ok, do that" says nothing without the proposal.
        if Mark.NAMES_CHOICE not in self.index.marks_of(discussion[-1]) and (before := self.turn(discussion[-2].id)):
            quotes = [*self.reply_of(discussion[-2], before, "ending"), *quotes]
        is_tied = Mark.OFFERS in self.index.marks_of(card) or _share_a_topic([turn], quotes)
        return quotes if is_tied else []


def _share_a_topic(turns: Sequence[Turn], quotes: Sequence[Quote]) -> bool:
    terms = {word.term for turn in turns for word in content_words(f"{turn.words[:600]}\n{turn.reply[:2000]}")}
    later = content_words("\n".join(quote.text[:600] for quote in quotes))
    return any(word.term in terms and word.rarity >= TOPIC_WORD for word in later)
