"""What the steps of a request hand to each other."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from gateway.core.jsonio import Json
from gateway.core.records import LOADING_NOTE, Fit, ReplayRecord, Sent, SentResult, ToolResult
from gateway.core.traffic import Counters
from gateway.dialects.conversation import Conversation
from gateway.dialects.reply import Reply
from gateway.memory.archive import Endings
from gateway.memory.attempts import TurnTarget
from gateway.memory.injection import Injection
from gateway.memory.replay import ReplayHistory
from gateway.proxy.wishes import Wishes
from gateway.tools.context import RequestContext, ToolEffects
from gateway.upstream.asking import Model
from gateway.upstream.choice import Upstream


@dataclass(frozen=True, slots=True)
class Bypass:
    """The request gets no memory: its bytes pass unchanged both ways."""

    status: str  # for the response's `X-Memory`


@dataclass(frozen=True, slots=True)
class ToolChoice:
    fixed: tuple[str, ...] | None  # for the whole conversation, by its first request that could take tools
    sent: tuple[str, ...]
    version: int  # of their schemas


NO_TOOLS = ToolChoice(fixed=(), sent=(), version=0)


@dataclass(frozen=True, slots=True, kw_only=True)
class CurrentTurn:
    is_new: bool  # the request ends on the person's words, and not on a tool result
    words: str = ""  # those words, redacted and without what is private
    wishes: Wishes = field(default_factory=Wishes)
    conversation: str = ""  # its id in the archive
    errors: tuple[str, ...] = ()  # keyed hashes of the error lines in its new tool results
    command: str = ""  # or the `/memory` command that they are
    follows: Endings | None = None  # how the exchange before it ends, if no replay record names its turn
    target: TurnTarget | None = None  # where the reply is archived, if it is
    chosen: TurnTarget | None = None  # the turn before it, if the chat goes on from a reply that a swipe replaced

    @property
    def id(self) -> str | None:
        return self.target.turn.id if self.target else None


@dataclass(slots=True, kw_only=True)
class Prepared:
    """A request with memory on, as `prepare` left it. Only fitting.py changes it, to take back what was added."""

    context: RequestContext
    conversation: Conversation
    history: ReplayHistory
    tools: ToolChoice
    turn: CurrentTurn
    injection: Injection
    first_try: ReplayRecord | None  # if this is the retry of a request that broke off after memory calls
    local_answer: str | None  # to a `/memory` command
    upstream: Upstream
    helper_model: Model | None  # for summaries and compression, where one of them is on
    notes: tuple[str, ...]  # for the receipt
    own_bytes: int  # the size of the client's body
    is_offline: bool  # the store is away: nothing is added, and the turn waits in the spool
    receipt_id: str
    time: float
    store_seq: int  # the owner's counter at the start, which shows whether an erase can have come since


@dataclass(slots=True, kw_only=True)
class Progress:
    """What has happened since `prepare`. The tool loop writes it, and `commit` stores it."""

    reply: Reply
    effects: ToolEffects
    counters: Counters
    status: str  # for the response's `X-Memory`
    stage: Literal["unanswered", "provider-refused", "answering"] = (
        "unanswered"  # how the provider took the first round
    )
    # The rounds as the model saw them, from the first memory call on. They replace the client's copy of the reply.
    rounds_to_replay: list[Json] = field(default_factory=list)
    results_for_next_request: list[ToolResult] = field(default_factory=list)  # of memory calls made beside the client's
    results_never_sent: list[ToolResult] = field(default_factory=list)  # if the provider was not asked again
    sent: Sent = field(default_factory=Sent)  # for the receipt, even if the provider refused it
    unsent: list[SentResult] = field(default_factory=list)
    read_tool_output: bool = False
    fit: Fit = field(default_factory=Fit)
    sends_own_bytes: bool = False  # the provider refused what memory added
    unsigned: bool = False  # signed reasoning was rejected, and is left out

    @classmethod
    def start(cls, prepared: Prepared, counters: Counters) -> Self:
        status = f"on; recalled={len(prepared.injection.picked.items)}; receipt={prepared.receipt_id}"
        status = "off; reason=paused" if prepared.turn.wishes.paused else status
        if prepared.is_offline:
            status = "degraded; reason=store-unavailable"
        elif prepared.context.services.spool.names(prepared.context.owner.name):
            status = "degraded; reason=earlier-write-failed"
        elif LOADING_NOTE in prepared.notes and not prepared.turn.wishes.paused:
            status = f"degraded; reason=index-loading; receipt={prepared.receipt_id}"
        parent = prepared.history.parent
        progress = cls(
            reply=prepared.conversation.dialect.new_reply(frozenset(prepared.tools.sent)),
            effects=ToolEffects(notes=list(prepared.notes)),
            counters=counters,
            read_tool_output=prepared.context.read_tool_output,
            status=status,
            fit=replace(parent.fit, restarts=False) if parent else Fit(),
        )
        if parent and not prepared.turn.is_new:
            progress.effects.marks |= parent.reading
        if first_try := prepared.first_try:
            progress.effects.marks |= first_try.reading
            progress.rounds_to_replay, progress.unsigned = list(first_try.rounds), first_try.unsigned
        return progress

    def note_sending(self, injection: Injection) -> None:
        """Record that the block, and the results that have come since the last round, go to the provider."""
        quoted = (*self.sent.quoted, *injection.shown)
        self.sent = Sent(injection.block or self.sent.block, (*self.sent.results, *self.unsent), quoted)
        self.unsent = []

    def count_tokens(self) -> None:
        for kind in ("input", "output", "cached"):
            tokens = sum(getattr(round.usage, kind) for round in self.reply.rounds)
            self.counters.tokens.labels(kind).inc(max(0, tokens))
