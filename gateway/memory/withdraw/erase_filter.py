"""What an erase is after, and what is left of each kind of record once it has passed."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from gateway.core.records import Candidate, Memory, Receipt, ReplayRecord, Turn
from gateway.core.text import nfkc

ERASED = "[erased]"
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])++')
_ESCAPE_DEPTH = 3  # a tool call's arguments are JSON in JSON, and may quote more


@dataclass(slots=True)
class EraseFilter:
    ids: set[str] = field(default_factory=set)
    literal: str = ""  # folded
    session: str = ""  # case-folded
    contents: set[str] = field(default_factory=set)  # of the erased memories, folded

    def in_text(self, texts: Iterable[str]) -> bool:
        """Whether one of them holds the literal, however it is escaped."""
        return bool(self.literal) and any(self.literal in form for text in texts for form in forms(text))

    def quoted_in(self, texts: Iterable[str]) -> bool:
        """Whether one of the texts holds the literal, or the whole of an erased memory."""
        wanted = [*self.contents, *filter(None, [self.literal])]
        return bool(wanted) and any(each in form for text in texts for form in forms(text) for each in wanted)

    def of_session(self, names: Iterable[str]) -> bool:
        return bool(self.session) and self.session in map(str.casefold, names)

    def takes(self, record: Memory | Turn) -> bool:
        if record.id in self.ids:
            return True
        if isinstance(record, Turn):
            texts = (record.words, record.reply, record.speaker, record.reply_speaker)
            return self.of_session(record.sessions) or self.in_text(texts)
        labels = (record.tags, record.entities, record.aliases)
        return self.in_text(strings((record.content, record.evidence, labels, record.extra)))

    def add(self, record: Memory | Turn) -> None:
        self.ids.add(record.id)
        # A memory that holds the literal is found by it already, and there may be thousands.
        if isinstance(record, Memory) and not self.in_text([record.content]):
            self.contents.add(fold(record.content))

    def scrub(self, record: Any) -> Any:
        """Return it unchanged, cleaned, or None to delete it. Pass memories and turns before the rest."""
        if isinstance(record, Memory | Turn):
            if not self.takes(record):
                return record
            self.add(record)
            return None
        if isinstance(record, Candidate):
            return self._scrub_candidate(record)
        if isinstance(record, ReplayRecord):
            return self._scrub_replay_record(record)
        if isinstance(record, Receipt):
            mentions = (*record.recalled, *record.passed_over)
            ids = (record.id, record.turn, *(each.id for each in mentions))
            words = strings(([(" ".join(each.words), each.reason) for each in mentions], record.notes))
            return None if self._names(ids) or self.of_session(record.sessions) or self.in_text(words) else record
        return record

    def _scrub_candidate(self, candidate: Candidate) -> Candidate:
        """Remove its text, and keep the audit log's entry that it happened."""
        if not (candidate.text or candidate.changes):
            return candidate
        subjects = [[each.get(key) for key in ("draft", "memory", "claim", "containing")] for each in candidate.changes]
        texts = list(strings((candidate.text, subjects)))
        # Only whole texts count here, because a change that waits for approval is refused by this.
        repeats = not self.contents.isdisjoint(map(fold, (*texts, *candidate.text.splitlines())))
        named = self._names((candidate.id, candidate.source_turn, *candidate.ids)) or self.of_session(
            candidate.sessions
        )
        if not (named or repeats or self.in_text(texts)):
            return candidate
        outcome = "refused" if candidate.outcome == "pending" else candidate.outcome
        return replace(candidate, text="", changes=(), outcome=outcome, reason="its text was erased")

    def _scrub_replay_record(self, record: ReplayRecord) -> ReplayRecord:
        """Empty it. It is not deleted, because later records of its conversation are found through it."""
        texts = strings((record.block, record.rounds, [each.text for each in record.results]))
        if not (
            self._names((record.id, record.turn, *record.shown))
            or self.of_session(record.sessions)
            or self.quoted_in(texts)
        ):
            return record
        if record.provider_id:  # the provider keeps this history, and waits for an answer to each call
            results = tuple(replace(each, text=ERASED) for each in record.results)
            left = replace(record, results=results, shown=tuple(id for id in record.shown if id not in self.ids))
        else:  # whatever else it had shown is due again
            left = replace(record, block="", rounds=(), results=(), call_order=(), shown=())
        return record if left == record else left

    def _names(self, ids: Iterable[str | None]) -> bool:
        return not self.ids.isdisjoint(ids)


def fold(text: str) -> str:
    """Normalise letter case, character width and blank space, for comparing."""
    return " ".join(nfkc(text).casefold().split())


def forms(text: str) -> Iterator[str]:
    """Yield the folded text, and again with each layer of JSON escapes taken off."""
    yield fold(text)
    for _ in range(_ESCAPE_DEPTH):
        text, count = _ESCAPES.subn(lambda found: json.loads(f'"{found[0]}"'), text)
        if not count:
            return
        yield fold(text)


def strings(value: Any) -> Iterator[str]:
    """Every value in a piece of JSON, as text."""
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, list | tuple):
            waiting += value
        elif value and not isinstance(value, bool):
            yield str(value)
