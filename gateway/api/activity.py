"""What memory did for recent requests, and what it would do for a prompt."""

import time
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Literal

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.shapes import Named, NextCursor, Paged, Seconds, Strict, excerpt, first_page, position
from gateway.core.errors import NotFound
from gateway.core.records import Memory, Mention, Receipt, Turn, Usage
from gateway.memory import injection, lookup, workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.redact import redact

QUOTE_CHARS = 240


class Quote(BaseModel):
    """An item that was injected, or nearly was, as it is stored now."""

    id: str
    type: Literal["memory", "turn", "gone"]
    text: str
    reason: str
    score: float
    words: tuple[str, ...] = Field(description="The person's words that matched.")


class Recalled(BaseModel):
    profile: list[Quote]
    recalled: list[Quote]
    passed_over: list[Quote]


class RequestLine(BaseModel):
    id: str = Field(description="The receipt's, as in the `X-Memory` header.")
    time: Seconds
    sessions: tuple[str, ...]
    workspace: str
    agent: str
    upstream: str
    words: str = Field(description="The start of the person's words, if the turn was archived.")
    recalled: int
    chars: int = Field(description="Of the injected block.")
    tool_calls: tuple[str, ...]
    rounds: tuple[Usage, ...]
    notes: tuple[str, ...]


class RequestPage(BaseModel):
    receipts: list[RequestLine]
    next_cursor: NextCursor


class FullReceipt(Recalled):
    request: RequestLine
    block: str | None = Field(
        description="Exactly what was added to the request. Null if it was erased, has gone idle, or was never kept."
    )


class ChartQuery(Strict):
    step: int = Field(default=3600, ge=60, le=86_400, description="Seconds in each bucket.")
    buckets: int = Field(default=24, ge=1, le=200)
    utc_offset: int = Field(default=0, ge=-86_400, le=86_400, description="Seconds east of UTC, to align days.")


class Bucket(BaseModel):
    time: Seconds
    requests: int = Field(description="With memory on.")
    recalls: int = Field(description="Requests that recalled something.")
    input_tokens: int
    cached_tokens: int = Field(description="The part of `input_tokens` that the provider reported as cached.")


class Chart(BaseModel):
    buckets: list[Bucket]


class Trial(Strict):
    prompt: str = Field(min_length=1, max_length=100_000)
    workspace: str = ""
    upstream: str | None = Field(
        default=None, description="One of `[upstreams]`, for its own limits. Default: the default one."
    )


class Tried(Recalled):
    block: str = Field(description="What would be added to the message. Empty if nothing is added.")


def receipts(call: Call, query: Paged) -> RequestPage:
    """The requests that had memory on, the newest first."""
    found, cursor = first_page(lookup.receipts(call.owner, position(query.cursor)), query.limit)
    return RequestPage(receipts=_lines(call.owner, found), next_cursor=cursor)


def receipt(call: Call, query: Named) -> FullReceipt:
    """One request's receipt: what was injected, on which words, and what nearly was."""
    owner, found = call.owner, lookup.receipt(call.owner, query.id)
    return FullReceipt(
        request=_lines(owner, [found])[0],
        block=lookup.block_sent(owner, found),
        profile=_quotes(owner, _profile(found.profile)),
        recalled=_quotes(owner, found.recalled),
        passed_over=_quotes(owner, found.passed_over),
    )


def chart(call: Call, query: ChartQuery) -> Chart:
    """Requests, recalls and cached tokens over time, from the receipts that are kept."""
    latest = (time.time() + query.utc_offset) // query.step * query.step - query.utc_offset
    starts = [latest - back * query.step for back in reversed(range(query.buckets))]
    buckets = [Bucket(time=start, requests=0, recalls=0, input_tokens=0, cached_tokens=0) for start in starts]
    rows = lookup.receipts(call.owner, (latest + query.step, ""))
    for each in takewhile(lambda each: each.time >= starts[0], rows):
        bucket = buckets[int((each.time - starts[0]) // query.step)]
        bucket.requests += 1
        bucket.recalls += bool(each.recalled)
        bucket.input_tokens += sum(usage.input for usage in each.rounds)
        bucket.cached_tokens += sum(usage.cached for usage in each.rounds)
    return Chart(buckets=buckets)


def try_prompt(call: Call, given: Trial) -> Tried:
    """What a prompt would recall as the first message of an allowed session. Nothing is stored."""
    services, owner = call.services, call.owner
    settings = services.settings.current()
    if given.upstream is not None:
        if given.upstream not in settings.upstreams:
            raise NotFound(f"No upstream is called {given.upstream[:80]!r}.")
        settings = settings.for_upstream(settings.upstreams[given.upstream])
    elif usual := [each for each in settings.upstreams.values() if each.default or len(settings.upstreams) == 1]:
        settings = settings.for_upstream(usual[0])
    words = redact(given.prompt.strip())
    owner.refresh()
    workspace = workspaces.resolve(owner, given.workspace, "")
    if any(map(services.policy_for(owner).excludes_workspace, (given.workspace, workspace))):
        return Tried(block="", profile=[], recalled=[], passed_over=[])
    services.before_recall(owner, workspace)
    with owner.reading() as reader:
        view, shown = services.view(owner, workspace), injection.AlreadyShown(texts=[words])
        added = injection.build_injection(owner, reader, words, view, shown, settings, time.time())
    return Tried(
        block=added.block,
        profile=_quotes(owner, _profile(added.profile)),
        recalled=_quotes(owner, added.mentions()),
        passed_over=_quotes(owner, added.picked.passed_over),
    )


def _lines(owner: OwnerMemory, found: list[Receipt]) -> list[RequestLine]:
    turns = owner.turns(each.turn or "" for each in found)
    same = ("id", "time", "sessions", "workspace", "agent", "upstream", "chars", "tool_calls", "rounds", "notes")
    return [
        RequestLine(
            words=excerpt(turns[each.turn].words, (), QUOTE_CHARS) if each.turn in turns else "",
            recalled=len(each.recalled),
            **{key: getattr(each, key) for key in same},
        )
        for each in found
    ]


def _profile(ids: Iterable[str]) -> list[Mention]:
    return [Mention(id=id, reason="") for id in ids]


def _quotes(owner: OwnerMemory, mentions: Sequence[Mention]) -> list[Quote]:
    records = lookup.records(owner, (each.id for each in mentions))
    return [_quote(each, records.get(each.id)) for each in mentions]


def _quote(mention: Mention, record: Memory | Turn | None) -> Quote:
    facts = {key: getattr(mention, key) for key in ("id", "reason", "score", "words")}
    if record is None:
        return Quote(type="gone", text="", **facts)
    if isinstance(record, Memory):
        return Quote(type="memory", text=excerpt(record.content, mention.words, QUOTE_CHARS), **facts)
    return Quote(
        type="turn", text=excerpt(f"{record.words}\n{record.reply}".strip(), mention.words, QUOTE_CHARS), **facts
    )
