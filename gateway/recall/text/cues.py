"""What the small words of a text give away: whether it asks, and whether it is about the person or the past.

"How do I reverse a list?" and "Which list did I reverse?" have the same keywords. Only one wants a memory.
"""

import re
from enum import IntEnum


class Stance(IntEnum):
    IMPERSONAL = 0  # a task, or a question that anyone might ask
    PERSONAL = 1  # speaks of the person or their things
    RECALLING = 2  # asks for something that only their history can tell


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


_MINE = (
    r"\b(?:my|our|mein\w{0,2}|unser\w{0,2}|mis?|nuestr[oa]s?|mon|ma|mes|notre|meus?|minhas?|mio|mijn"
    r"|мо[йяёеию]\w{0,2}|меня|наш\w{0,3}|내|제|나의|우리)\b|我们?的|私|僕"
)
_TOLD = r"(?:said|told|mentioned|recommended|suggested|gave|provided|wrote|listed|showed|shared)"
_TO_ASSISTANT = _any_of(
    rf"\byou(?:'ve| had| have)? {_TOLD}\b",
    r"\bdid you (?:say|tell|mention|recommend|suggest|give|write|list|show)\b",
    r"你[^，。？我]{0,6}(?:给|跟|和|向|告诉)我|你[^，。？]{0,4}(?:说|提|推荐|建议)(?:过|的|了)",
)
_LOOKS_BACK = _any_of(
    r"\b(?:remember|remind me|do you recall|last time|the other day)\b",
    r"\b(?:previous|earlier|last|our) (?:conversation|chat|discussion|session)\b",
    r"\b(?:why|how) (?:did|had|was|were) (?:i|we)\b",
    r"\b(?:i|we) (?:told|mentioned|discussed|talked|decided|agreed|chose|settled)\b",
    r"记得|曾经|我曾|上次|(?:说|提|聊|讲|提到|分享|讨论)过|覚えて|기억|помнишь",
)
_OWN_FACT = _any_of(
    _MINE,
    r"\b(?:did|have|had|was|were|am|are|(?<!how )do) (?:i|we)\b",
    r"\b(?:i|we)(?:'ve| have| had| last| first| just| recently)* "
    r"(?:[a-z]{2,}[a-df-z]ed|was|were|got|had|went|bought|took|made|spent|met)\b|\b(?:i|we) have[?]",
    r"(?<![帮给诉教替])我(?!该|要怎|怎么|如何)",
)
_FACT_QUESTION = _any_of(
    r"\b(?:what|which|when|where|who|whose|how (?:many|much|long|often|old|far))\b",
    r"^(?:was|were|do|did|am|have|had)\b",
    r"\b(?:wie|wo|wann|welche\w?|cuál|cómo|dónde|cuándo|qué|quel\w{0,3}|où|qual|как\w{0,2}|где|когда)\b",
    r"什么|哪|谁|多少|多久|几|怎么?样|吗|是[？?]|何|どこ|いつ|뭐|무엇|어디|언제",
)
_ADVICE = _any_of(
    r"\b(?:should|wrong|why|missing|(?:can|could) i|do i need|this (?!week|month|year|morning))\b",
    r"为什么|怎么办|应该",
)
_SELF = _any_of(_MINE, r"(?<!how do )(?<!how can )\b(?:i|we|ich|yo|je|eu|я)\b|\bfor me\b|(?<![帮给诉教替])我")
_LEANS_BACK = _any_of(
    r"^(?:and|also|what about|how about)\b|\b(?:he|she|her|his|him|they|their|them|its?|there)\b",
    r"^那|呢[？?]?$|[他她它]",
)
_SENTENCE_END = re.compile(r"(?<=[.!?؟])(?<!\b[A-Z][a-z]\.)(?<!\b[A-Z]\.)\s+|(?<=[。！？])|\n")
_DENIALS = ("n't ", "not ", " no ", "never ", "不", "没")

GREETING = re.compile(r"\bgood (?:morning|afternoon|evening|night)\b|早上好|晚上好", re.IGNORECASE)

# Words that say "we spoke of it" and nothing of what "it" is.
FRAMING = _any_of(
    r"\b(?:remember|remind|recall|mention(?:ed)?|discuss(?:ed|ion)?|talk(?:ed|ing)?|say|said|tell|told|chat"
    r"|conversation|previous(?:ly)?|earlier|wondering|last time|look(?:ing)? back)\b",
    r"上次|提到|提过|说过|聊到|聊过|告诉|分享|讨论|聊",
)


def plain(text: str) -> str:
    """Normalise a text for the patterns here."""
    return text.lower().replace("’", "'")


def asks(text: str) -> bool:
    end = text[-200:]
    return "?" in end or "？" in end or "؟" in end


def sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def self_statements(text: str) -> list[str]:
    """The sentences in which the writer tells of themself, near the start of a text."""
    return [each for each in sentences(text[:2000]) if not asks(each) and _SELF.search(plain(each))]


def denies(text: str) -> bool:
    return any(mark in text for mark in _DENIALS)


def asks_for_a_fact(sentence: str) -> bool:
    return bool(_FACT_QUESTION.search(sentence))


def asks_what_assistant_said(text: str) -> bool:
    return bool(_TO_ASSISTANT.search(text))


def leans_on_the_turn_before(text: str) -> bool:
    return bool(_LEANS_BACK.search(text))


def stance_of(sentence: str) -> Stance:
    if _LOOKS_BACK.search(sentence) or _TO_ASSISTANT.search(sentence):
        return Stance.RECALLING
    if _OWN_FACT.search(sentence) and asks_for_a_fact(sentence) and not _ADVICE.search(sentence):
        return Stance.RECALLING
    return Stance.PERSONAL if _SELF.search(sentence) else Stance.IMPERSONAL
