"""What a turn does in its conversation. Marks are derived from its text, and stored with its terms."""

from enum import IntFlag, auto
from typing import NamedTuple

from gateway.core import jsonio
from gateway.core.records import Turn
from gateway.recall.text import cues
from gateway.recall.text.intents import LIKELY, SURE, Intents, intents_of
from gateway.recall.text.privacy import PLACEHOLDER, read_privacy
from gateway.recall.text.speech import READ_CHARS, is_all_own, own_sentences
from gateway.recall.text.statements import OPENING_CHARS, SHORT_REPLY, Statement, find_statements, statements_in
from gateway.recall.text.words import chunk_keys

SHORT_MESSAGE = 160  # characters
BRIEF_REPLY = 120  # characters, a Chinese one counting as three


class Mark(IntFlag):
    TELLS = auto()  # the person states something, and does not only ask
    VALUE = auto()  # with a number or a day in it
    DISSENTS = auto()  # from the turn before
    CHANGES = auto()  # something that held until now
    FOLLOWS = auto()  # it goes on with the turn before, and starts no topic
    SETTLES = auto()  # a discussion
    NAMES_CHOICE = auto()  # its reply says what was settled on
    OFFERS = auto()  # its reply lays out options
    UNKNOWING = auto()  # its reply only says that it does not know
    RESUMES = auto()  # it only asks where things were left, or says hello
    PRIVATE = auto()  # it was stored although the person asked otherwise, as by an import
    RETRACTS = auto()  # and it takes back the turn before
    STANDS = auto()  # it holds a standing statement
    QUOTES = auto()  # someone else, or a paste
    BRIEF = auto()  # its reply is a sentence or two


class Marks(NamedTuple):
    flags: Mark = Mark(0)
    statements: tuple[Statement, ...] = ()
    errors: tuple[str, ...] = ()  # as in the turn

    def pack(self) -> bytes:
        return jsonio.dumps((int(self.flags), list(map(tuple, self.statements)), self.errors))

    @classmethod
    def unpack(cls, data: bytes) -> "Marks":
        flags, statements, errors = jsonio.loads(data)
        return cls(Mark(flags), tuple(Statement(*each) for each in statements), tuple(errors))


def marks_of(turn: Turn) -> Marks:
    opening = cues.plain(turn.reply[:OPENING_CHARS]).strip()
    if turn.speaker or turn.reply_speaker:  # an imported chat between other people
        return Marks()
    guess = intents_of(turn.words, turn.reply)
    if private := _private_marks(turn, opening, guess):
        return Marks(private)

    sentences = own_sentences(turn.words)
    own = " ".join(sentence.plain for sentence in sentences)
    whole = cues.plain(turn.words[:SHORT_MESSAGE]).strip()
    is_short, is_brief_reply = len(turn.words) <= SHORT_MESSAGE, len(turn.reply) <= 2 * SHORT_REPLY
    names_choice = is_short and cues.has("names_choice", opening)
    found = find_statements(turn.words, sentences, turn.reply, guess)
    statements = tuple(each for each in found if not any(each.holds(at) for at in turn.dropped))
    dissents = cues.has("dissent", own[:SHORT_MESSAGE]) or cues.has("concedes", opening)
    changes = cues.has("change", own) or (bool(own) and is_short and cues.has("confirms_change", opening))
    settles = bool(own) and is_short and (names_choice or cues.has("settles", own))
    needed = LIKELY if len(turn.reply) <= OPENING_CHARS else SURE  # a long reply is more often to a new circumstance
    marks = {
        Mark.TELLS: bool(own),
        Mark.VALUE: cues.has("value", whole if is_short else own),
        Mark.DISSENTS: guess.correct > needed or dissents,
        Mark.CHANGES: guess.change + guess.correct > needed or changes,
        Mark.FOLLOWS: is_short and (guess.correct + guess.choose > LIKELY or _follows(whole, own)),
        Mark.SETTLES: guess.choose > LIKELY or settles,
        Mark.NAMES_CHOICE: names_choice,
        Mark.OFFERS: _offers(whole if is_short else "", turn.reply),
        Mark.UNKNOWING: is_brief_reply and cues.has("does_not_know", opening),
        Mark.RESUMES: is_short and (cues.has("resume", whole) or cues.has("hello", whole)),
        Mark.STANDS: bool(statements),
        Mark.QUOTES: any(guess) and not statements and not is_all_own(turn.words),
        Mark.BRIEF: _width(turn.reply) <= BRIEF_REPLY,
    }
    return Marks(Mark(sum(mark for mark, holds in marks.items() if holds)), statements, turn.errors)


def asks_to_remember(words: str) -> bool:
    """Whether the words will stand because the person asks for that, whatever the reply."""
    if not cues.has("remember", cues.plain(words[:READ_CHARS])):
        return False
    return any(each.kind == "asked" and not each.is_risky for each in statements_in(words))


def _width(text: str) -> int:
    return len(text[: BRIEF_REPLY + 1].encode(errors="replace"))


def _offers(question: str, reply: str) -> bool:
    return cues.has("either_or", question) or cues.has("offers", cues.plain(reply[: 3 * OPENING_CHARS]))


def _follows(whole: str, own: str) -> bool:
    """Whether a short message leans on the turn before: it has hardly a subject, points back, or only answers."""
    terms = sum(len(chunk_keys(chunk)) for chunk in whole.split())
    if terms <= (2 if whole.isascii() else 9):
        return True
    if cues.has("new_task", whole):
        return cues.has("points_back", whole)
    return bool(own) or cues.has("leans_back", whole) or not (cues.asks(whole) or cues.has("question", whole))


def _private_marks(turn: Turn, opening: str, guess: Intents) -> Mark:
    """Mark what the request path would have kept out, and what only the reply shows to be such a request."""
    start = cues.plain(turn.words[:600])
    if PLACEHOLDER in start:
        return Mark(0)
    # Hiding a turn from recall is the cheaper error, and a brief reply shows that there was no task.
    retracts = guess.retract > LIKELY and len(turn.reply) <= SHORT_MESSAGE
    asks_secrecy = guess.retract + guess.off_record > SURE and (
        len(turn.reply) <= SHORT_REPLY or cues.has("may_be_private", start)
    )
    if (retracts or asks_secrecy) and is_all_own(turn.words) and not cues.has("settles", start):
        return Mark.PRIVATE | Mark.RETRACTS if guess.retract > guess.off_record else Mark.PRIVATE
    is_promised = cues.has("will_not_keep", opening) and (guess.retract > 0.1 or cues.has("may_be_private", start))
    if not (is_promised or cues.has("may_be_private", start) or cues.has("off_record", start)):
        return Mark(0)
    privacy = read_privacy(turn.words)
    only_retracts = is_promised and len(turn.words) <= SHORT_MESSAGE and len(turn.reply) <= SHORT_MESSAGE
    if privacy.forget == () or (only_retracts and not privacy.private and not cues.asks(turn.words)):
        return Mark.PRIVATE | Mark.RETRACTS
    return Mark.PRIVATE if privacy.private or is_promised else Mark(0)
