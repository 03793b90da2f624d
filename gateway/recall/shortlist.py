"""Puts in order what passed the gate, from the index alone: no text has been read yet."""

from collections import Counter
from dataclasses import dataclass, replace

from gateway.ground.lifetimes import DAY, day_number, is_expired, weight
from gateway.ground.records import SCOPES, Memory, Mention, Side, TurnCard
from gateway.recall import asks, gate
from gateway.recall.content import Word
from gateway.recall.index import Index
from gateway.recall.query import Query
from gateway.recall.rank import Match, Ranking, rank
from gateway.recall.sight import Sight
from gateway.recall.terms import Trait

USE_BONUS = 0.1  # at full weight
EXPIRED = 0.9
MAYBE_PASTED = 0.5
SAME_TURN = 1
SAME_THREAD = 1
SAME_WORDS = 1.0
FAR_BEHIND = 0.25  # of the best score
SAME_SUBJECT = 0.8  # of the best match's rarity
ECHO = 2


@dataclass(frozen=True, slots=True)
class Entry:
    slot: int
    record: Memory | TurnCard
    side: Side | None
    score: float
    words: tuple[Word, ...]
    reason: str

    @property
    def typed(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word.typed for word in self.words))

    def passed_over(self, reason: str) -> Mention:
        return Mention(id=self.record.id, reason=reason, score=round(self.score, 2), words=self.typed)


def entry_at(index: Index, slot: int, score: float, words: tuple[Word, ...], reason: str) -> Entry:
    record = index.records[slot]
    assert record is not None
    side: Side = "words" if slot == index.slot_of[record.id] else "reply"
    return Entry(slot, record, None if isinstance(record, Memory) else side, score, words, reason)


def shortlist(index: Index, query: Query, sight: Sight) -> tuple[list[Entry], list[Mention]]:
    """The entries to recall, best first, and the best of those that were refused."""
    passed: dict[int, Entry] = {}
    refused: list[tuple[Entry, str]] = []
    for ask in asks.read(query):
        ranking = rank(index, ask, sight, query.limit)
        if not ask.of_assistant:
            _put_statements_before_echoes(index, ranking.matches)
        for match in ranking.matches:
            entry = _entry(index, query, ranking, match)
            if refusal := _refusal(index, query, sight, ranking, match):
                refused.append((entry, refusal))
            elif match.slot not in passed or entry.score > passed[match.slot].score:
                passed[match.slot] = entry
    if query.explicit:
        top = 1 + max((entry.score for entry in passed.values()), default=0)
        for slot in filter(sight.allows, sight.identical):
            passed[slot] = entry_at(
                index, slot, 2 * top, passed[slot].words if slot in passed else (), "the same text"
            )

    entries = sorted(passed.values(), key=_precedence)
    if entries and not query.explicit:
        least = FAR_BEHIND * entries[0].score
        refused += [(entry, "far weaker than the best match") for entry in entries if entry.score < least]
        entries = [entry for entry in entries if entry.score >= least]
    refused.sort(key=lambda each: _precedence(each[0]))
    near_misses = [entry.passed_over(why) for entry, why in refused[: query.limit] if entry.words]
    return _keep_newest_in(index, _spread(index, entries), query.limit), near_misses


def _precedence(entry: Entry) -> tuple[float, int, float, str, str]:
    record = entry.record
    scope = SCOPES.index(record.scope) if isinstance(record, Memory) else len(SCOPES)
    return -entry.score, scope, -record.time, record.id, entry.side or ""


def _entry(index: Index, query: Query, ranking: Ranking, match: Match) -> Entry:
    ask, record, score = ranking.ask, index.records[match.slot], match.score
    if isinstance(record, Memory):
        today = day_number(query.now) * DAY
        score *= (1 + USE_BONUS * weight(record, today)) * (EXPIRED if is_expired(record, today) else 1)
    if ask.beside_paste and not ask.is_question:
        score *= MAYBE_PASTED
    reasons = ["shares words"] if match.own_words else []
    if len(match.words) > len(match.own_words):
        reasons.append("answers a question that matches")
    if ask.borrowed and ask.borrowed.intersection(match.words):
        reasons.append("follows the turn before")
    if ask.period and match.in_period:
        reasons.append(f'dates from "{ask.period.typed}"')
    return entry_at(index, match.slot, score, match.words, ", ".join(reasons) or "shares characters")


def _refusal(index: Index, query: Query, sight: Sight, ranking: Ranking, match: Match) -> str | None:
    if query.explicit:
        return None if match.words or match.in_period else "shares no whole word"
    asks_too = index.columns.traits.item(match.slot) & (Trait.ASKS | Trait.MEMORY).value == Trait.ASKS.value
    if (
        asks_too
        and ranking.ask.is_question
        and index.columns.length.item(match.slot) <= _size(match.own_words)
    ):
        return "an earlier copy of the question"
    margin = gate.margin(index, sight, ranking, match)
    return None if margin >= 0 else f"could be chance: {-margin:.1f} short of the evidence needed"


def _size(words: tuple[Word, ...]) -> int:
    return len(words)


def _put_statements_before_echoes(index: Index, matches: list[Match]) -> None:
    """An assistant repeats what it is told, often in more of the words that a later question will use."""
    traits = index.columns.traits
    by_slot = {match.slot: match for match in matches}
    for reply in matches:
        said = by_slot.get(reply.slot - 1)
        if said and reply.own_words and not traits.item(reply.slot) & Trait.BY_PERSON.value:
            tells = traits.item(said.slot) & (Trait.ABOUT_SELF | Trait.ASKS).value != Trait.ASKS.value
            if tells and max(reply.own_words, key=lambda word: word.rarity) in said.own_words:
                if ECHO == 1:
                    said.score = max(said.score, 1.01 * reply.score)
                elif ECHO == 2:
                    reply.score = min(reply.score, 0.99 * said.score)


def _spread(index: Index, entries: list[Entry]) -> list[Entry]:
    """Each entry counts for less after others from its turn or its conversation."""
    seen: Counter[str | int] = Counter()
    spread = []
    for entry in entries:
        score = entry.score
        if thread := index.columns.thread.item(entry.slot):
            score *= SAME_TURN ** seen[entry.record.id] * SAME_THREAD ** seen[thread]
            seen.update([entry.record.id, thread])
        spread.append((-score, len(spread), entry))
    return [entry for _, _, entry in sorted(spread)]


def _keep_newest_in(index: Index, entries: list[Entry], limit: int) -> list[Entry]:
    """What was said last on the best match's subject may overrule the rest, so it gets the last place."""
    if len(entries) <= limit or limit < 2:
        return entries
    subject = entries[0].words
    needed = SAME_SUBJECT * sum(word.rarity for word in subject)
    statements = [
        entry
        for entry in entries
        if index.columns.traits.item(entry.slot) & (Trait.BY_PERSON | Trait.ASKS).value
        == Trait.BY_PERSON.value
        and sum(word.rarity for word in entry.words if word in subject) >= needed
    ]
    newest = max(statements, key=lambda entry: entry.record.time, default=entries[0])
    if newest in entries[:limit] or newest.record.time <= entries[0].record.time:
        return entries
    rest = [entry for entry in entries if entry is not newest]
    return [
        *rest[: limit - 1],
        replace(newest, reason=f"{newest.reason}, the newest on it"),
        *rest[limit - 1 :],
    ]
