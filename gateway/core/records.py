"""What is stored. Field names are part of the stored format: add fields with defaults, never rename.

Times are seconds since the epoch. A workspace of "" means none, which is a workspace of its own.
"""

import base64
import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from gateway.core.projects import Projects, around_story, is_story

Scope = Literal["user", "global", "workspace"]
Kind = Literal["fact", "conclusion", "profile", "temporary", "rule"]
Status = Literal["active", "superseded", "forgotten", "retired"]
Outcome = Literal["applied", "pending", "refused"]
Side = Literal["words", "reply"]
Placement = Literal["before-words", "after-words", "after-results"]
Secrecy = Literal["", "part", "turn"]
Locality = Literal["", "local", "hosted", "echo"]

SCOPES: tuple[Scope, ...] = ("user", "global", "workspace")
PINNED_KINDS: tuple[Kind, ...] = ("profile", "rule")  # they open every conversation in their scope
DEFAULT_OWNER = "default"
PAUSE_SECONDS = 1800  # parts a session's turns into conversations, where they name none
# Notes on a receipt that other code looks for.
CLASH_NOTE = "no memory tools, because the client has its own"
LOADING_NOTE = "the search index was still loading, so nothing was recalled"
SIDE_NOTE = "a side request of the agent's, so no recall and no archive"


def new_id(prefix: str, digest: bytes | None = None) -> str:
    """An id short enough for a model to copy: random, or derived from `digest`."""
    return f"{prefix}_{base64.b32encode(digest or secrets.token_bytes(8))[:12].decode().lower()}"


def is_id(text: str) -> bool:
    """Whether it has the shape of one of ours or of a UUID. Anything else that a model passes may be a secret."""
    return re.fullmatch(r"[a-z]_[a-z2-7]{12}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", text) is not None


def is_own_id(prefix: str, id: str) -> bool:
    """Whether it is an id of that kind. An import replaces any other, which could hold words, on disk in clear."""
    return re.fullmatch(f"{prefix}_[a-z2-7]{{12}}", id) is not None


@dataclass(frozen=True, slots=True)
class Provenance:
    """Where a turn was said or a memory saved, and by whom. What a row does not record is empty."""

    # Of a turn, who gave its words. "file" is one of the home's editable files, and "linked-file" a project's.
    author: Literal["", "person", "model", "import", "file", "linked-file"] = ""
    sessions: tuple[str, ...] = ()
    workspace: str = ""  # of the request or command, whatever a memory's scope
    folder: str = ""  # the working directory, as the agent named it
    upstream: Locality = ""  # where the model ran
    read_tool_output: bool = False  # its conversation held the result of a tool that is not the gateway's
    import_id: str = ""  # shared by the rows that one import added


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    """One version of a memory. A change makes a new one and leaves this one `superseded`."""

    id: str
    time: float
    content: str
    scope: Scope = "global"
    workspace: str = ""  # set only in the workspace scope
    kind: Kind = "fact"
    tags: tuple[str, ...] = ()
    entities: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()  # ids; each side lists the other
    ttl: float | None = None  # seconds from `confirmed`
    valid_until: float | None = None
    confirmed: float = 0.0  # when it was written or last said to be still true
    status: Status = "active"
    version: int = 1
    supersedes: str | None = None
    superseded_by: str | None = None
    forgotten_with: str | None = None  # the turn whose forgetting took it along
    opposite: bool = False  # this version contradicts the one before
    evidence: str = ""
    origin: str = ""  # the tool, command or importer that wrote it
    source_turn: str | None = None
    other_sources: tuple[str, ...] = ()  # further turns that it was drawn from, by a summary or a consolidation
    provenance: Provenance = Provenance()
    uses: int = 0  # days on which it was recalled
    last_used: float | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # an imported record's other fields


@dataclass(frozen=True, slots=True)
class Attempt:
    """The request that last wrote to a turn."""

    key: str = ""  # a keyed hash that only its retries share
    time: float = 0.0
    finished: bool = True
    model: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    """A person's words and the visible reply. Either may be empty."""

    id: str
    time: float
    sessions: tuple[str, ...] = ()  # every name of the session, the most specific last
    workspace: str = ""
    words: str = ""
    reply: str = ""
    speaker: str = ""  # names, where an import gave them
    reply_speaker: str = ""
    reply_time: float | None = None
    shown: tuple[str, ...] = ()  # ids that its conversation's model was first given in this turn
    silenced_by: tuple[str, ...] = ()  # ids of the corrected or forgotten records that it states
    read: int = 0  # code points of the words, then the reply, that consolidation has covered
    unread: bool = True
    distilled: bool = False  # a model has gone through its words for lasting facts
    errors: tuple[str, ...] = ()  # keyed hashes of the error lines that its tools showed
    dropped: tuple[int, ...] = ()  # where in its words the standing statements start that the person dropped
    conversation: str = ""  # the agent's own id, else that of the chain's first turn; "" in the first release
    parent: str = ""  # the turn before it in that conversation
    provenance: Provenance = Provenance()
    attempt: Attempt = Attempt()

    def __post_init__(self) -> None:
        # So that a rule can read them from `provenance` alone, also for an imported or an old turn.
        if not (self.provenance.sessions or self.provenance.workspace):
            placed = replace(self.provenance, sessions=self.sessions, workspace=self.workspace)
            object.__setattr__(self, "provenance", placed)

    def in_workspace(self, workspace: str) -> "Turn":
        if workspace == self.workspace:
            return self
        return replace(self, workspace=workspace, provenance=replace(self.provenance, workspace=workspace))

    def text(self, side: Side) -> str:
        return self.words if side == "words" else self.reply

    def said_by(self, side: Side) -> str:
        return self.speaker or "user" if side == "words" else self.reply_speaker or "assistant"


class ScopeKey(NamedTuple):
    """A scope or, in the workspace scope, one workspace. Budgets, editable files and the mirror go by it."""

    scope: Scope
    workspace: str = ""

    @classmethod
    def of(cls, memory: Memory) -> "ScopeKey":
        return cls(memory.scope, memory.workspace)


class TurnCard(NamedTuple):
    """What is kept in memory about a turn, so that its text can stay on disk."""

    id: str
    time: float
    sessions: tuple[str, ...]
    workspace: str
    unread: bool = False
    silenced: bool = False
    conversation: str = ""
    parent: str = ""
    shown: tuple[str, ...] = ()  # missing from the first release's cards
    provenance: Provenance = Provenance()


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    """What one request may see. Recall, the tools and `/memory` all ask this."""

    workspace: str = ""
    all_turns: bool = False  # turns of every workspace
    shared_turns: bool = False  # and those that have no workspace
    all_memories: bool = False  # memories of every workspace: the person's own view
    projects: Projects = field(default_factory=Projects)
    excluded: Callable[[tuple[str, ...], str], bool] = lambda sessions, workspace: False
    upstream: Locality = ""  # where the model that reads runs; "" for the person
    share_local: bool = False
    source_turns: Mapping[str, Provenance] = field(default_factory=dict)  # of memories that record none of their own
    held_back: set[Locality] = field(default_factory=set, compare=False)  # gathers where those that it hid were said

    def sees(self, record: Memory | Turn | TurnCard) -> bool:
        return self.sees_memory(record) if isinstance(record, Memory) else self.sees_turn(record)

    def sees_memory(self, memory: Memory) -> bool:
        if self.all_memories:
            return True
        origin = memory.provenance
        if not origin.author:
            origin = self.source_turns.get(memory.source_turn or "", origin)
        is_here = memory.scope != "workspace" or self.is_here(memory.workspace)
        return is_here and not self._excludes(origin) and (origin.author == "person" or self.may_hear(origin.upstream))

    def sees_turn(self, turn: Turn | TurnCard) -> bool:
        origin = turn.provenance
        is_excluded = self._excludes(origin) or self.excluded(turn.sessions, turn.workspace)
        return self.sees_workspace(turn.workspace) and not is_excluded and self.may_hear(origin.upstream)

    def may_hear(self, said_to: Locality) -> bool:
        """Whether its model may be given what was said to a model there. The echo's stays with the echo."""
        if said_to == "echo":
            return self.upstream in ("", "echo")
        if said_to == "local" and self.upstream == "hosted" and not self.share_local:
            self.held_back.add(said_to)
            return False
        return True

    def _excludes(self, origin: Provenance) -> bool:
        # A subfolder may have been excluded since.
        sessions, workspace, folder = origin.sessions, origin.workspace, origin.folder
        return self.excluded(sessions, workspace) or (folder != workspace and self.excluded(sessions, folder))

    def sees_workspace(self, workspace: str) -> bool:
        """Whether it sees the turns of that workspace."""
        if self.is_here(workspace) or (self.shared_turns and not workspace):
            return True
        return self.all_turns and (self.all_memories or not is_story(workspace))  # a role-play is no fact elsewhere

    def is_here(self, workspace: str) -> bool:
        """Whether it belongs to this view's project. A role-play also sees the project around it."""
        same = self.projects.same
        return same(workspace, self.workspace) or same(workspace, around_story(self.workspace))


EVERYTHING = View(all_turns=True, all_memories=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Candidate:
    """One attempt to change memories: a line of the audit log and, while pending, of the approval queue."""

    id: str
    time: float
    action: str
    origin: str
    outcome: Outcome
    reason: str = ""
    text: str = ""
    sessions: tuple[str, ...] = ()
    workspace: str = ""
    source_turn: str | None = None
    other_sources: tuple[str, ...] = ()
    provenance: Provenance = Provenance()
    ids: tuple[str, ...] = ()  # the records that it wrote, changed or quotes
    changes: tuple[dict[str, Any], ...] = ()  # what to apply on approval; empty once decided
    effects: tuple[tuple[str, str], ...] = ()  # what it did, and to which id
    undoes: str = ""  # the id of the candidate that it took back
    approved: float | None = None  # when the person approved it, if it waited


@dataclass(frozen=True, slots=True, kw_only=True)
class Mention:
    """Why one item was injected, or nearly was."""

    id: str
    reason: str
    score: float = 0.0
    words: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens of one upstream round. `input` includes `cached`."""

    input: int = 0
    output: int = 0
    cached: int = 0


@dataclass(frozen=True, slots=True)
class SentResult:
    tool: str
    text: str
    is_deferred: bool = False  # it goes with the conversation's next request, if one comes


@dataclass(frozen=True, slots=True)
class Sent:
    """The new text that memory gave the provider in one request. Earlier requests' is replayed beside it."""

    block: str = ""
    results: tuple[SentResult, ...] = ()
    quoted: tuple[str, ...] = ()  # the ids of the rows that the text comes from


@dataclass(frozen=True, slots=True, kw_only=True)
class Receipt:
    """What memory did for one request."""

    id: str
    time: float
    sessions: tuple[str, ...] = ()
    workspace: str = ""
    agent: str = ""
    upstream: str = ""
    turn: str | None = None
    profile: tuple[str, ...] = ()
    recalled: tuple[Mention, ...] = ()
    passed_over: tuple[Mention, ...] = ()
    chars: int = 0  # of the injected block
    sent: Sent | None = None  # None once it is erased, and in the first release
    tool_chars: int = 0  # of the tool schemas, in each round
    tool_calls: tuple[str, ...] = ()
    rounds: tuple[Usage, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def sent_id(self) -> str:
        """The id of the tombstone that says its text was erased, though the receipt stays."""
        return f"{self.id}.sent"


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    """What a conversation has learnt of how much its provider takes. Sizes are bytes of a request's body."""

    taken: int = 0  # the longest edited one that it answered
    room: int | None = None  # the longest to send, once one was refused
    refused: bool = False  # one was, for another cause than its size
    refused_fields: tuple[str, ...] = ()  # of hidden rounds, which another model of the conversation wrote
    restarts: bool = False  # from this request on, the edits before it are not replayed


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplayRecord:
    """How the model's view of one request and its reply differs from the client's."""

    id: str
    time: float  # last used, to the day
    request: str  # fingerprint of the client's history up to the reply
    reply: str = ""  # fingerprint of the reply as the client saw it; empty until it finishes
    parent: str | None = None  # the record before it in the same conversation
    sessions: tuple[str, ...] = ()
    workspace: str = ""
    upstream: Locality = ""
    dialect: str = ""  # whose JSON `rounds` holds
    block: str = ""
    placement: Placement = "after-words"  # where the first release put every block
    secrecy: Secrecy = ""  # how much of its turn the person kept out of memory
    paused: bool = False
    items: int = 0  # recalled in its turn so far
    rounds: tuple[dict[str, Any], ...] = ()  # stand in for the client's copy of the reply
    results: tuple[ToolResult, ...] = ()  # of memory calls made beside the client's own
    call_order: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None  # None until a request could take tools
    tools_version: int = 1  # of their schemas
    omitted: bool = False  # a `/memory` exchange, which the model never sees
    unsigned: bool = False  # signed reasoning before this reply was removed
    shown: tuple[str, ...] = ()
    noticed: tuple[str, ...] = ()  # ids whose correction has been announced
    reminded: bool = False
    turn: str | None = None
    turn_length: int = 0  # of the turn's reply, up to and with this one
    turn_mark: str = ""  # the state in which this request left its turn
    retry_key: str = ""
    fit: Fit = Fit()
    reading: dict[str, int] = field(default_factory=dict)  # consolidation marks that are not yet due
    provider_id: str = ""  # the response under which the provider keeps this history


@dataclass(frozen=True, slots=True, kw_only=True)
class Tombstone:
    """What an erase leaves: enough to recognise the record if it comes back, and nothing to read."""

    id: str
    time: float
    digest: str  # keyed hash of the erased text
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class Embedding:
    """What one model has made of a memory or turn. The vectors are in its card, one for each passage."""

    id: str
    time: float  # that of its source
    source: str  # the id of the memory or turn
    space: str  # the id of the model's space
    passages: tuple[tuple[int, int], ...]  # each one's kind, and the digest of its text


@dataclass(frozen=True, slots=True, kw_only=True)
class State:
    """A named value of one owner, such as the known workspace roots."""

    id: str
    time: float
    value: Any
