"""What goes into the one write path, and what comes out."""

from dataclasses import dataclass, field, replace
from typing import Literal

from gateway.core.records import Kind, Memory, Outcome, Provenance, Scope, View
from gateway.memory.withdraw.meanwhile import Exposure
from gateway.memory.write.backing import PersonsWords
from gateway.memory.write.redact import redact

EffectKind = Literal[
    "added", "replaced", "confirmed", "forgotten", "restored", "retired", "duplicate", "missing", "ambiguous"
]
NO_CHANGE: frozenset[EffectKind] = frozenset({"duplicate", "missing", "ambiguous"})
Cause = Literal["invalid", "not-found", "threat", "budget", "duplicate", "erased", "read-only"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """A memory to be. A field left None comes from the version it replaces, or from the defaults."""

    content: str
    scope: Scope | None = None
    kind: Kind | None = None
    tags: tuple[str, ...] | None = None
    entities: tuple[str, ...] | None = None
    aliases: tuple[str, ...] | None = None
    conflicts: tuple[str, ...] = ()
    ttl: float | None = None
    valid_until: float | None = None
    inherits_lifetime: bool = True  # else a `ttl` or `valid_until` of None removes the old one
    opposite: bool = False
    evidence: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """One step.

    - write: adds `draft`, in place of `targets` if there are any.
    - correct: the same, tagged as a correction; with no targets, `claim` is what it overrules.
    - merge: `draft` restates `targets`, so their turns stay audible.
    - forget, restore: `targets` are memories or turns.
    - retract: `targets` are memories saved by mistake, so what was said stays audible.
    - adopt: takes `memory` as it is, with its id, times and status.
    """

    action: Literal["write", "correct", "merge", "forget", "restore", "retract", "adopt"]
    draft: Draft | None = None
    memory: Memory | None = None
    targets: tuple[str, ...] = ()
    claim: str = ""
    # For a batch: where to look, a text that picks the target, and that a bad target is only counted.
    within: Scope | None = None
    containing: str = ""
    optional: bool = False

    @property
    def subject(self) -> Draft | Memory | None:
        return self.draft or self.memory

    def texts(self) -> list[str]:
        """Return every text that it would store, the content first."""
        if (subject := self.subject) is None:
            return []
        labels = (*(subject.tags or ()), *(subject.entities or ()), *(subject.aliases or ()))
        return [subject.content, subject.evidence, *labels]

    def redacted(self) -> "Change":
        draft = self.draft and replace(self.draft, **_redacted_fields(self.draft))  # type: ignore[arg-type]
        memory = self.memory and replace(self.memory, **_redacted_fields(self.memory))  # type: ignore[arg-type]
        claim, containing = redact(self.claim), redact(self.containing)
        return replace(self, draft=draft, memory=memory, claim=claim, containing=containing)


def _redacted_fields(subject: Draft | Memory) -> dict[str, object]:
    fields: dict[str, object] = {
        "content": redact(subject.content.strip()),
        "evidence": redact(subject.evidence),
    }
    for name in ("tags", "entities", "aliases"):
        if labels := getattr(subject, name):
            fields[name] = tuple(dict.fromkeys(redact(each.strip()) for each in labels if each.strip()))
    if isinstance(subject, Memory):
        fields["extra"] = _redacted_value(subject.extra)
    return fields


def _redacted_value(value: object) -> object:
    if isinstance(value, dict):
        return {key: _redacted_value(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_redacted_value, value))
    return redact(value) if isinstance(value, str) else value


@dataclass(frozen=True, slots=True, kw_only=True)
class Author:
    origin: str  # the tool, command or importer
    view: View = field(default_factory=View)  # what it can reach; its workspace is where it writes
    sessions: tuple[str, ...] = ()
    turn: str | None = None
    other_sources: tuple[str, ...] = ()  # further turns that it draws on
    provenance: Provenance = field(default_factory=Provenance)
    exposure: Exposure | None = None  # what its model has seen
    undoes: str = ""  # the id of the candidate that it takes back
    read_only: bool = False
    by_model: bool = False  # waits for approval, where that is on
    backing: PersonsWords | None = None  # what they do not back waits for approval
    held: str = ""  # why it must wait for approval in any case
    is_import: bool = False  # an import or a file: it cannot bring back what was erased
    makes_room: bool = True  # may retire other memories when the budget is full


@dataclass(frozen=True, slots=True)
class Effect:
    kind: EffectKind
    id: str = ""
    replaces: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    outcome: Outcome
    candidate: str
    reason: str = ""
    cause: Cause | None = None
    effects: tuple[Effect, ...] = ()
    silenced: tuple[str, ...] = ()  # turns

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(id for each in self.effects for id in (each.id, *each.replaces) if id))

    @property
    def withdrawn(self) -> list[str]:
        """The ids of what it replaced, forgot or retired."""
        gone = [each.id for each in self.effects if each.kind in ("forgotten", "retired")]
        return [*(id for each in self.effects for id in each.replaces), *gone]


class Refusal(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause
