"""Finds standing statements: the person's lasting rules, preferences and facts, and what they asked to have kept.

A sentence is scored by its own cues and by the reply, whose model has already understood it. In a short message the
classifier has the last word: it finds what has no cue, and overrules a cue that is only a look-alike.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from gateway.recall.text import cues
from gateway.recall.text.intents import CERTAIN, LIKELY, SURE, UNLIKELY, Intents, intents_of
from gateway.recall.text.speech import READ_CHARS, Sentence, is_all_own, own_sentences

StatementKind = Literal["rule", "asked", "preference"]

NEEDED = 2  # a cue alone, a hint with an acknowledgement, or a promise in the reply
OPENING_CHARS = 200  # of a reply, where it shows how it took the message
OPENS = 16  # characters of a sentence
LONG_REPLY = 400
WORKED_REPLY = 1000  # characters; a rule that has no cue is not answered at such length
TERSE = 140  # characters
MOST_CHARS = 320  # of one statement
MOST_IN_A_TURN = 5
SHORT_REPLY = 240  # characters; a longer one did a task, and its "Got it" means no more than that
LONG_MESSAGE = 700  # characters; the orders in a longer one are mostly for its own task

_CUES: tuple[tuple[str, StatementKind, int], ...] = (
    ("remember", "asked", 2),
    ("rule", "rule", 2),
    ("need", "preference", 3),
    ("preference", "preference", 2),
    ("rule_hint", "rule", 1),
    ("preference_hint", "preference", 1),
)
_RISKY = re.compile(
    r"\w://|\bwww\.|[\w.+-]@[\w-]+\.\w|\|\s*(?:sudo|\w*sh|python\w*|nc|curl|tee|xargs)\b|\b(?:curl|wget)\b.*\|"
)


class Statement(NamedTuple):
    start: int  # in the turn's words
    text: str
    kind: StatementKind
    score: int
    everywhere: bool  # the person said that it holds in every project

    def holds(self, position: int) -> bool:
        return self.start <= position < self.start + len(self.text)

    @property
    def is_risky(self) -> bool:
        """Whether it holds a URL, an address or a shell pipeline. Such a one stands only once the person keeps it."""
        return _RISKY.search(self.text) is not None


def find_statements(words: str, sentences: Sequence[Sentence], reply: str, guess: Intents) -> list[Statement]:
    own = " ".join(sentence.plain for sentence in sentences)
    if cues.has("sets_up", own) or (len(words) <= MOST_CHARS and cues.has("passing", own)):
        return []
    found = _by_cues(words, sentences, own, reply) if own else []
    if cues.has("plays_along", cues.plain(reply[:OPENING_CHARS])) and all(each.kind == "rule" for each in found):
        return []
    if not any(guess):  # too long for the classifier, so a hint and a polite reply are too little
        return [each for each in found if each.score > NEEDED or _has_cue(each.text) or _is_promised(reply)]
    is_about_self = any(each.kind == "preference" for each in found)
    if guess.correct + guess.choose > (SURE if is_about_self else LIKELY):  # the reply's promise is about one fact
        return []
    if guess.lasting >= (LIKELY if found else SURE) and _may_go_by(guess, words, reply) and is_all_own(words):
        odds: dict[StatementKind, float] = {"rule": guess.rule, "asked": guess.remember, "preference": guess.self}
        kind = "preference" if is_about_self else max(odds, key=odds.__getitem__)
        # A complaint may be put as a question. A fact about the person does without the request that follows it.
        telling = [each for each in sentences if each is sentences[0] or not cues.has("new_task", each.plain)]
        if not telling and not (kind == "rule" and cues.has("addressed", cues.plain(words))):
            return []
        start, end = (telling[0].start, telling[-1].end) if kind == "preference" else (0, len(words))
        score = max((each.score for each in found), default=NEEDED - 1)
        return [Statement(start, _trimmed(words[start:end]), kind, score, cues.has("everywhere", own))]
    tells_of_self = cues.has("need", own) or cues.has("preference", own)  # also after "remember"
    is_plain = _opens_with_cue(cues.plain(words)) or (tells_of_self and is_all_own(words))
    needed = UNLIKELY if _has_cue(own) or _is_promised(reply) else LIKELY
    return found if is_plain or guess.lasting + guess.change >= needed else []


def statements_in(words: str) -> list[Statement]:
    """Return those of a message that has no reply yet."""
    return find_statements(words, own_sentences(words), "", intents_of(words))


def _may_go_by(guess: Intents, words: str, reply: str) -> bool:
    """Whether the exchange is like the classifier's examples. It takes polished small talk for facts about oneself."""
    is_terse, is_certain = not words[0].isupper() and len(words) <= TERSE, max(guess.rule, guess.self) > CERTAIN
    plain, is_acknowledged = cues.plain(words), cues.has("acknowledges", cues.plain(reply))
    is_backed = is_acknowledged or any(cues.has(cue, plain) for cue, kind, _ in _CUES if kind != "preference")
    is_chat = any(cues.has(cue, plain) for cue in ("question", "opens_with_task", "agrees"))
    if is_chat and not (is_certain and (is_backed or guess.self > CERTAIN)):
        return False
    if not reply:
        return max(guess.rule, guess.self) > SURE
    if len(reply) <= SHORT_REPLY:
        return is_acknowledged or ((is_terse or is_certain) and not cues.asks(reply))
    return is_terse and (guess.self > SURE or (is_certain and len(reply) <= WORKED_REPLY))


def _has_cue(text: str) -> bool:
    return any(weight >= NEEDED and cues.has(cue, cues.plain(text)) for cue, _, weight in _CUES)


def _is_promised(reply: str) -> bool:
    return cues.has("promises", cues.plain(reply[:OPENING_CHARS]))


def _opens_with_cue(plain: str) -> bool:
    """Whether it is as plain as "never push to main" or "I avoid pork"."""
    return any(weight >= NEEDED and (found := cues.find(cue, plain)) and not found.start() for cue, _, weight in _CUES)


def _by_cues(words: str, sentences: Sequence[Sentence], own: str, reply: str) -> list[Statement]:
    witness = _witness(cues.plain(reply[:OPENING_CHARS]).strip(), is_short=len(reply) <= SHORT_REPLY)
    is_chat = not witness and len(reply) > LONG_REPLY
    scored = [(sentence, *_best_cue(sentence.plain, len(words), is_chat=is_chat)) for sentence in sentences]
    scored = [
        (each, kind, 0 if _is_for_the_task(words, each, kind, is_chat) else weight) for each, kind, weight in scored
    ]
    if not any(weight for _, _, weight in scored) and (cues.has("dissent", own) or cues.has("settles", own)):
        return []  # the reply's promise is about this one fact
    found = [(each, kind, weight + witness) for each, kind, weight in scored if weight + min(witness, 1) >= NEEDED]
    everywhere = cues.has("everywhere", own)

    # A complaint spreads its rule over several sentences, and a reply that only agrees shows that there was no task.
    start, end = sentences[0].start, sentences[-1].end
    _, kind, weight = max(scored, key=lambda each: min(each[2], NEEDED))
    is_all_one = witness and (kind != "preference" or not found) and end - start <= MOST_CHARS
    if is_all_one and weight + witness >= NEEDED:
        return [Statement(start, _trimmed(words[start:end]), kind, weight + witness, everywhere)]

    statements: list[Statement] = []
    for sentence, kind, score in found[:MOST_IN_A_TURN]:
        start, at = sentence.start, sentences.index(sentence)
        if at and cues.has("needs_context", sentence.plain) and sentence.end - sentences[at - 1].start <= MOST_CHARS:
            start = sentences[at - 1].start
            statements = [each for each in statements if each.start < start]
        end = sentences[-1].end if sentence.plain.endswith((":", "：")) else sentence.end  # "remember this:"
        if end - start <= MOST_CHARS and not words[:end].rstrip().endswith((":", "：")):
            statements.append(Statement(start, _trimmed(words[start:end]), kind, score, everywhere))
    return statements


def _is_for_the_task(words: str, sentence: Sentence, kind: StatementKind, is_chat: bool) -> bool:
    """Whether it is a reminder that goes with what came before it, or a preference in the body of a long paste."""
    if kind == "preference" and len(words) > READ_CHARS and "\n" in words[: sentence.start].lstrip():
        return True
    if kind != "asked" or cues.has("self", cues.remove("remember", sentence.plain)):
        return False
    if is_chat and sentence.start:
        return True
    return any(cues.has("orders_text", cues.plain(each)) for each in cues.sentences(words[: sentence.end]))


def _witness(opening: str, *, is_short: bool) -> int:
    """Score how clearly the reply takes the message as something lasting, from 0 to 2."""
    acknowledges = cues.has("acknowledges", opening)
    if cues.has("promises", opening):
        return 2 if is_short else int(acknowledges)
    if acknowledges and cues.has("intends", opening):
        return 2 if is_short else 1
    return int(acknowledges and is_short)


def _best_cue(plain: str, message_length: int, *, is_chat: bool) -> tuple[StatementKind, int]:
    if not cues.has("passing", plain):
        for cue, kind, weight in _CUES:
            if found := cues.find(cue, plain):
                # "I'll keep in mind" and "people should stop whining" hold a cue, and ask nothing of the model.
                is_meant = kind == "preference" or (kind == "rule" and cues.has("addressed", plain))
                is_musing = cue == "preference" and cues.has("muses", plain)
                if is_chat and (is_musing or (found.start() > OPENS and not is_meant)):
                    continue
                return kind, weight - (kind != "preference" and message_length > LONG_MESSAGE)
    return "rule", 0


def _trimmed(text: str) -> str:
    return text.strip(" ,，;；\n")
