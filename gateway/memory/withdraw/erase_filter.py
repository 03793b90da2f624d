"""What an erase is after, and what is left of each kind of record once it has passed."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from gateway.core.records import Candidate, Embedding, Memory, Mention, Receipt, ReplayRecord, Turn
from gateway.core.text import nfkc

ERASED = "[erased]"
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])++')
_RUNS = re.compile(r"[0-9]+|[a-z]+")
_ESCAPE_DEPTH = 3  # a tool call's arguments are JSON in JSON, and may quote more


@dataclass(slots=True)
class EraseFilter:
    ids: set[str] = field(default_factory=set)
    literal: str = ""  # folded
    session: str = ""  # case-folded
    workspaces: set[str] = field(default_factory=set)  # every name of one project
    everything: bool = False
    contents: set[str] = field(default_factory=set)  # of the erased memories, folded
    clues: set[str] = field(default_factory=set)  # their numbers and coined names, folded

    def in_text(self, texts: Iterable[str]) -> bool:
        """Whether one of them holds the literal, however it is escaped."""
        return bool(self.literal) and any(self.literal in form for text in texts for form in forms(text))

    def quoted_in(self, texts: Iterable[str]) -> bool:
        """Whether one of the texts holds the literal, or the whole of an erased memory."""
        wanted = [*self.contents, *filter(None, [self.literal])]
        return bool(wanted) and any(each in form for text in texts for form in forms(text) for each in wanted)

    def of_session(self, names: Iterable[str]) -> bool:
        return bool(self.session) and self.session in map(str.casefold, names)

    def covers(self, record: Memory | Turn | Candidate | Receipt | ReplayRecord) -> bool:
        """Whether it goes for where it is from, whatever it says."""
        sessions = () if isinstance(record, Memory) else record.sessions
        return self.everything or record.workspace in self.workspaces or self.of_session(sessions)

    def takes(self, record: Memory | Turn) -> bool:
        if record.id in self.ids or self.covers(record):
            return True
        if isinstance(record, Turn):
            texts = (record.words, record.reply, record.speaker, record.reply_speaker)
            return self.in_text(texts)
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
            return self._scrub_receipt(record)
        if isinstance(record, Embedding) and record.source in self.ids:
            return None
        return record

    def _scrub_receipt(self, receipt: Receipt) -> Receipt | None:
        """Delete one that goes with its session, workspace or date. Any other still counts, without the erased text."""
        if receipt.id in self.ids or self.covers(receipt) or self.in_text(receipt.notes):
            return None
        is_own = receipt.turn in self.ids

        def cleaned(mention: Mention) -> Mention:
            texts = (" ".join(mention.words), mention.reason)
            is_hit = is_own or mention.id in self.ids or self.in_text(texts) or self.has_clue(texts)
            return Mention(id=mention.id, reason="erased", score=mention.score) if is_hit else mention

        recalled, passed_over = (tuple(map(cleaned, each)) for each in (receipt.recalled, receipt.passed_over))
        if sent := receipt.sent:
            results = [each.text for each in sent.results]
            is_named = is_own or self._names((receipt.sent_id, *sent.quoted))
            sent = None if is_named or self.quoted_in((sent.block, *results)) or self.has_clue(results) else sent
        left = replace(receipt, recalled=recalled, passed_over=passed_over, sent=sent)
        return receipt if left == receipt else left

    def _scrub_candidate(self, candidate: Candidate) -> Candidate:
        """Remove its text, and keep the audit log's entry that it happened."""
        if not (candidate.text or candidate.changes):
            return candidate
        subjects = [[each.get(key) for key in ("draft", "memory", "claim", "containing")] for each in candidate.changes]
        texts = list(strings((candidate.text, subjects)))
        # Only whole texts count here, because a change that waits for approval is refused by this.
        repeats = not self.contents.isdisjoint(map(fold, (*texts, *candidate.text.splitlines())))
        named = self._names((candidate.id, candidate.source_turn, *candidate.ids)) or self.covers(candidate)
        # A write that was refused or rejected has no memory to go with, so a looser match will do.
        is_close = candidate.outcome != "applied" and self.has_clue(texts)
        is_close |= candidate.outcome == "refused" and self.quoted_in(texts)
        if not (named or repeats or is_close or self.in_text(texts)):
            return candidate
        outcome = "refused" if candidate.outcome == "pending" else candidate.outcome
        return replace(candidate, text="", changes=(), outcome=outcome, reason="its text was erased")

    def _scrub_replay_record(self, record: ReplayRecord) -> ReplayRecord:
        """Empty it. It is not deleted, because later records of its conversation are found through it."""
        texts = list(strings((record.block, record.rounds, [each.text for each in record.results])))
        if not (
            self._names((record.id, record.turn, *record.shown))
            or self.covers(record)
            or self.quoted_in(texts)
            or self.has_clue(strings(record.rounds))
        ):
            return record
        if record.provider_id:  # the provider keeps this history, and waits for an answer to each call
            results = tuple(replace(each, text=ERASED) for each in record.results)
            left = replace(record, results=results, shown=tuple(id for id in record.shown if id not in self.ids))
        else:  # whatever else it had shown is due again
            left = replace(record, block="", rounds=(), results=(), call_order=(), shown=())
        return record if left == record else left

    def has_clue(self, texts: Iterable[str]) -> bool:
        return bool(self.clues) and any(not self.clues.isdisjoint(_RUNS.findall(fold(text))) for text in texts)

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
