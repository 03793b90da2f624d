"""What the person keeps out of memory in plain speech: private spans, "off the record" and "forget that"."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gateway.recall.text import cues
from gateway.recall.text.content import Word, content_words
from gateway.recall.text.speech import Sentence, own_sentences
from gateway.recall.text.words import chunk_keys

PLACEHOLDER = "[private]"
TELLING = 1.7  # the rarity from which a word gives away the text that it came from
AFTERTHOUGHT_WORDS = 4  # content words; "off the record" with no more than these is about the turn before

_SPAN = re.compile(r"<private>(.*?)(?:</private>|\Z)", re.IGNORECASE | re.DOTALL)
_CLAUSE_END = re.compile(r"[,.;!?，。；！？]| - | (?:because|since|as) ")


@dataclass(frozen=True, slots=True)
class Privacy:
    """How one message of the person's is to be treated."""

    public: str  # what may be stored and searched for
    private: tuple[str, ...] = ()
    off_record: bool = False
    forget: tuple[Word, ...] | None = None  # the subject of a request to forget; empty for "that"


def read_privacy(words: str) -> Privacy:
    spans = tuple(_SPAN.findall(words))
    public = _SPAN.sub(PLACEHOLDER, words) if spans else words
    sentences = own_sentences(public)
    if request := _forget_request(public, sentences):
        sentence, subject = request
        # What stands around it is a reason, and private too, unless it is a new task.
        rest = public[sentence.end :].strip()
        has_task = cues.asks(rest) or cues.has("new_task", cues.plain(rest))
        kept = f"{PLACEHOLDER} {rest}" if has_task else ""
        return Privacy(kept, (*spans, public[: sentence.end] if has_task else public), forget=subject)

    # It may follow a quotation or stand in a question, and a false alarm loses only one turn.
    edges = cues.plain(public if len(public) <= 600 else f"{public[:300]} {public[-300:]}")
    lead_in = re.split(r'["“「`]', edges)[0]
    said = " ".join(each.plain for each in sentences)
    if cues.has("off_record", said) or (cues.has("off_record", lead_in) and not _only_mentions(lead_in)):
        rest = cues.remove("not_a_subject", cues.remove("private_reason", cues.remove("off_record", edges)))
        is_afterthought = len(content_words(rest)) <= AFTERTHOUGHT_WORDS and not cues.asks(rest)
        points_back = is_afterthought and cues.has("points_back", edges)
        return Privacy("", (words,), off_record=True, forget=() if points_back else None)
    return Privacy(public, spans)


def without_repeats(text: str, private: Sequence[str], public: str = "") -> str:
    """Replace each sentence that holds a telling word of a private text, unless `public` has that word too."""
    if not private:
        return text
    known = {word.term for word in content_words(public[:20_000])}
    words = (word for each in private for word in content_words(each[:20_000]) if word.term not in known)
    telling = [set(word.keys) for word in words if word.rarity >= TELLING or any(map(str.isdigit, word.term))]
    if not telling:
        return text
    pieces, done = [], 0
    for start, end in cues.sentence_spans(text):
        keys = {key for chunk in text[start:end].split() for key in chunk_keys(chunk)}
        if any(word <= keys for word in telling):
            pieces += [text[done:start], PLACEHOLDER]
            done = end
    return "".join([*pieces, text[done:]])


def repeats(text: str, private: Sequence[str], public: str = "") -> bool:
    return without_repeats(text, private, public) != text


def _only_mentions(plain: str) -> bool:
    """Whether the phrase comes after the start of a paste or a story, or is what a question is about."""
    cue = cues.find("off_record", plain)
    before = plain[: cue.start()] if cue else ""
    last_clause = _CLAUSE_END.split(before)[-1].strip()
    return cues.has("paste", before) or cues.has("make_believe", before) or cues.has("question", last_clause)


def _forget_request(words: str, sentences: Sequence[Sentence]) -> tuple[Sentence, tuple[Word, ...]] | None:
    """Return the sentence that asks to forget, and its subject."""
    own = " ".join(sentence.plain for sentence in sentences)
    for sentence in sentences:
        cue = cues.find("forget", sentence.plain)
        if cue is None and (weak := cues.find("forget_that", sentence.plain)):
            # "Forget that, use Redis" turns to a new task, and takes back nothing.
            others = cues.remove("not_a_subject", cues.plain(words).replace(weak[0], " "))
            cue = weak if cues.has("private_reason", own) or not content_words(others) else None
        if cue is None and (weak := cues.find("forget_topic", sentence.plain)):
            is_alone = len(sentences) == 1 and not any(_CLAUSE_END.split(sentence.plain[weak.end() :])[1:])
            is_personal = is_alone and cues.has("self", sentence.plain[weak.end() :][:4])
            cue = weak if is_personal or cues.has("private_reason", own) else None
        if cue:
            subject = _CLAUSE_END.split(sentence.plain[cue.end() :])[0]
            return sentence, tuple(content_words(cues.remove("not_a_subject", subject)))
    return None
