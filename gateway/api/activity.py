"""What memory did for recent requests, and what it would do for a prompt."""

import time
from collections.abc import Iterable, Sequence
from itertools import chain, repeat, takewhile
from typing import Literal

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.shapes import Named, NextCursor, Paged, Seconds, Strict, excerpt, first_page, position
from gateway.core.errors import NotFound
from gateway.core.policy import REASONS
from gateway.core.records import Memory, Mention, Receipt, Sent, SentResult, Turn, Usage, new_id
from gateway.memory import injection, lookup, workspaces
from gateway.memory.held_back import held_back
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.redact import redact
from gateway.recall import render
from gateway.tools import registry, speech
from gateway.tools.commands import is_command
from gateway.tools.context import RequestContext
from gateway.upstream.choice import upstreams_of

QUOTE_CHARS = 240


class Quote(BaseModel):
    """An item that was injected, or nearly was."""

    id: str
    type: Literal["memory", "turn", "gone"]
    text: str
    as_sent: bool = Field(description="Whether `text` is its line in the block. If not, it is as stored now.")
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


class Held(Quote):
    remedy: str = Field(description="The setting or command that would let it through.")


class FullReceipt(Recalled):
    request: RequestLine
    block: str | None = Field(description="Exactly what was added to the message. Null if its text is not kept.")
    results: tuple[SentResult, ...] | None = Field(description="Those of the memory tools. Null if they are not kept.")
    held_back: list[Held] = Field(description="Matches that were kept out, as a search under today's settings finds.")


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
    tools: bool = Field(default=False, description="Whether the client has tools of its own, as an agent does.")


class Tried(Recalled):
    block: str = Field(description="What would be added to the message. Empty if nothing is added.")
    note: str = Field(description="Why such a request would get no memory at all.")


def receipts(call: Call, query: Paged) -> RequestPage:
    """The requests that had memory on, the newest first."""
    found, cursor = first_page(lookup.receipts(call.owner, position(query.cursor)), query.limit)
    return RequestPage(receipts=_lines(call.owner, found), next_cursor=cursor)


def receipt(call: Call, query: Named) -> FullReceipt:
    """One request's receipt: what was injected, on which words, and what nearly was."""
    owner, found = call.owner, lookup.receipt(call.owner, query.id)
    sent = found.sent or (None if found.chars or found.tool_calls else Sent())
    held = held_back(call.services, owner, found)
    quotes = _quotes(owner, [Mention(id=each.id, reason=each.reason, words=each.words) for each in held])
    return FullReceipt(
        request=_lines(owner, [found])[0],
        block=sent.block if sent else None,
        results=sent.results if sent else None,
        profile=_quotes(owner, _profile(found.profile)),
        recalled=_quotes(owner, found.recalled, sent.block if sent else ""),
        passed_over=_quotes(owner, found.passed_over),
        held_back=[Held(**dict(quote), remedy=each.remedy) for quote, each in zip(quotes, held, strict=True)],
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
    owner, context, prompt = call.owner, _trial_context(call, given), given.prompt.strip()
    if not (decision := context.check_policy()).on or is_command(prompt):
        note = "a /memory command is answered by the gateway, and reaches no model"
        return Tried(
            block="", note=note if decision.on else REASONS[decision.reason], profile=[], recalled=[], passed_over=[]
        )
    call.services.before_recall(owner, context.workspace)
    wish, settings = speech.read_wish(context, prompt), context.settings
    words = redact(wish.privacy.public)
    has_tools = settings.tools.mode == "always" or (settings.tools.mode == "auto" and given.tools)
    shown = injection.AlreadyShown(
        texts=[words, prompt], turns=set(wish.forgets), tools=registry.offered(settings.tools) if has_tools else ()
    )
    with owner.reading() as reader:
        view, seek = context.view(), context.seeker([])
        added = injection.build_injection(owner, reader, words, view, shown, settings, time.time(), wish.done, seek)
    return Tried(
        block=added.block,
        note="",
        profile=_quotes(owner, _profile(added.profile)),
        recalled=_quotes(owner, added.mentions(), added.block),
        passed_over=_quotes(owner, added.picked.passed_over),
    )


def _trial_context(call: Call, given: Trial) -> RequestContext:
    settings, owner = call.services.settings.current(), call.owner
    upstreams = upstreams_of(settings, call.admin.default_upstream)
    upstream = upstreams.get(given.upstream or "")
    if given.upstream and not upstream:
        raise NotFound(f"No upstream is called {given.upstream[:80]!r}.")
    owner.refresh()
    return RequestContext(
        services=call.services,
        owner=owner,
        settings=settings.for_upstream(upstream.settings) if upstream else settings,
        upstream=upstream.locality_of("") if upstream else "hosted",
        sessions=(new_id("trial"),),
        granted=True,
        workspace=workspaces.resolve(owner, given.workspace, ""),
        folders=(given.workspace,),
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


def _quotes(owner: OwnerMemory, mentions: Sequence[Mention], block: str = "") -> list[Quote]:
    records, lines = lookup.records(owner, (each.id for each in mentions)), render.item_lines(block)
    return [
        _quote(each, records.get(each.id), line) for each, line in zip(mentions, chain(lines, repeat("")), strict=False)
    ]


def _quote(mention: Mention, record: Memory | Turn | None, line: str) -> Quote:
    facts = {key: getattr(mention, key) for key in ("id", "reason", "score", "words")}
    if record is None:
        return Quote(type="gone", text="", as_sent=False, **facts)
    stored = record.content if isinstance(record, Memory) else f"{record.words}\n{record.reply}".strip()
    text = line or excerpt(stored, mention.words, QUOTE_CHARS)
    return Quote(type="memory" if isinstance(record, Memory) else "turn", text=text, as_sent=bool(line), **facts)
