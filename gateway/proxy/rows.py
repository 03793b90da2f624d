"""Builds the rows that one request leaves: its turn, its replay record and its receipt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import takewhile

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import Receipt, ReplayRecord, Sent, ToolResult, Turn
from gateway.dialects.base import Dialect, parse_object
from gateway.dialects.conversation import reply_fingerprint
from gateway.memory import replay
from gateway.memory.attempts import mark_of
from gateway.memory.request_rows import RequestRows
from gateway.memory.withdraw.erase_filter import strings
from gateway.memory.withdraw.meanwhile import Exposure, Given
from gateway.memory.write.redact import redact_json
from gateway.proxy.state import Prepared, Progress
from gateway.recall.text.privacy import PLACEHOLDER, repeats, without_repeats
from gateway.tools import registry

MOST_ERRORS = 32  # of one turn
_HELD_BACK = "what was said to a local model was kept from this hosted one; [recall] share_local = true shares it"
_WAITING = "a change waits for your approval: see `memory-gateway pending`"


def build_rows(prepared: Prepared, progress: Progress, *, finished: bool) -> RequestRows:
    receipt = _receipt(prepared, progress)
    if progress.stage == "provider-refused":
        notes = (*receipt.notes, "the provider gave no reply, so nothing was archived")
        receipt = replace(receipt, turn=None, notes=notes)
        return RequestRows(time=prepared.time, store_seq=prepared.store_seq, receipt=receipt)

    conversation, injection, effects = prepared.conversation, prepared.injection, progress.effects
    turn = _turn(prepared, progress, finished=finished)
    is_recorded = not (conversation.side_request or prepared.is_offline)
    record = None if not is_recorded else _replay_record(prepared, progress, turn, finished=finished)
    state_ids = conversation.dialect.provider_state_ids(conversation.body, progress.reply) if finished else []
    used = (*injection.profile, *(item.record.id for item in injection.picked.items), *effects.used)
    return RequestRows(
        time=prepared.time,
        store_seq=prepared.store_seq,
        seen=exposure_of(prepared, progress).seen,
        target=replace(prepared.turn.target, turn=turn) if prepared.turn.target and turn else None,
        follows=prepared.turn.follows if prepared.is_offline else None,
        chosen=prepared.turn.chosen,
        replay_record=record,
        anchor=_anchor(prepared, record),
        replayed=prepared.history.going_idle(prepared.time) if record else (),
        provider_state=_provider_state(prepared, progress, record, state_ids[-1]) if record and state_ids else None,
        provider_state_ids=tuple(state_ids),
        receipt=None if prepared.turn.command else receipt,
        used=used if finished else (),
        marks=dict(effects.marks) if finished and not progress.reply.client_call_ids else {},
    )


def exposure_of(prepared: Prepared, progress: Progress) -> Exposure:
    """Return what the model has seen so far: the rows that it was shown, and its own conversation's turns."""
    history, injection, shown = prepared.history, prepared.injection, tuple(progress.effects.shown)

    def given() -> Iterator[Given]:
        for slot in history.slots:
            if record := slot.record:
                yield Given(record.shown, _tool_text(record.block, record.rounds, record.results))
                words, reply = (step.text if step else "" for step in (slot.words, slot.reply))
                yield Given((record.turn or "",), words, reply)
        yield Given(injection.shown, injection.block)
        yield Given(shown, _tool_text("", progress.rounds_to_replay, progress.results_for_next_request))
        yield Given((prepared.turn.id or "",), prepared.turn.words)

    earlier = (id for record in history.records for id in (*record.shown, record.turn))
    seen = tuple(filter(None, dict.fromkeys((*earlier, *injection.shown, *shown, prepared.turn.id))))
    # Of a history that the provider holds, the request has no text.
    return Exposure(prepared.store_seq, seen, None if history.provider_state else given)


def _tool_text(block: str, rounds: Sequence[Json], results: Sequence[ToolResult]) -> str:
    texts = (*strings(rounds), *(each.text for each in results))
    values = (value for text in texts for value in strings(parse_object(text) or text))  # a result is JSON in JSON
    return "\n".join((block, *values))


def _turn(prepared: Prepared, progress: Progress, *, finished: bool) -> Turn | None:
    if (target := prepared.turn.target) is None:
        return None
    unarchived = takewhile(lambda record: not record.turn, reversed(prepared.history.records))
    shown_earlier = (id for record in unarchived for id in record.shown)
    text = "" if prepared.upstream.is_echo else prepared.conversation.answer_in(progress.reply)
    text = without_repeats(text, prepared.turn.wishes.private_texts, target.turn.words)
    turn = target.with_reply(text, (*shown_earlier, *prepared.injection.shown, *progress.effects.shown))
    turn = replace(turn, errors=tuple(dict.fromkeys((*turn.errors, *prepared.turn.errors)))[:MOST_ERRORS])
    turn = replace(turn, provenance=replace(turn.provenance, read_tool_output=progress.read_tool_output))
    turn = replace(turn, attempt=replace(turn.attempt, finished=finished))
    return turn if turn.words or turn.reply else None


def _replay_record(prepared: Prepared, progress: Progress, turn: Turn | None, *, finished: bool) -> ReplayRecord:
    conversation, history, injection = prepared.conversation, prepared.history, prepared.injection
    reply, effects, results = progress.reply, progress.effects, progress.results_for_next_request
    continued_turn = history.parent.turn if history.parent and not prepared.turn.is_new else None
    rounds = _rounds(prepared, progress) if finished else () if results else tuple(progress.rounds_to_replay)
    wishes = prepared.turn.wishes
    if rounds and repeats("\n".join(strings(rounds)), wishes.private_texts, prepared.turn.words):
        rounds, results = (), [replace(each, text=PLACEHOLDER) for each in results]
    return ReplayRecord(
        id="",
        time=prepared.time,
        request=history.head,
        reply=reply_fingerprint(conversation.prefill + reply.text, *reply.client_call_ids).hex() if finished else "",
        parent=next((slot.record.id for slot in reversed(history.slots) if slot.record), None),
        sessions=prepared.context.sessions,
        workspace=prepared.context.workspace,
        dialect=conversation.dialect.name,
        block=injection.block,
        placement=injection.placement,
        secrecy=wishes.secrecy,
        paused=wishes.paused,
        items=len(injection.picked.items)
        + (history.parent.items if history.parent and not prepared.turn.is_new else 0),
        upstream=prepared.context.upstream,
        rounds=prepared.context.services.replay_secrets.seal(rounds),
        results=tuple(results),
        call_order=tuple(call.id for call in reply.rounds[-1].calls) if results else (),
        tools=prepared.tools.fixed,
        tools_version=prepared.tools.version,
        omitted=bool(prepared.turn.command),
        unsigned=progress.unsigned,
        shown=tuple(dict.fromkeys((*injection.shown, *effects.shown))),
        noticed=(*injection.noticed, *effects.withdrawn),
        reminded=injection.reminded,
        turn=turn.id if turn else continued_turn,
        turn_length=len(turn.reply) if turn else history.parent.turn_length if history.parent and continued_turn else 0,
        turn_mark=mark_of(turn) if turn else "",
        retry_key=history.retry_key,
        fit=progress.fit,
        reading=dict(effects.marks) if reply.client_call_ids or not finished else {},
    )


def _rounds(prepared: Prepared, progress: Progress) -> tuple[Json, ...]:
    """Return what stands in for the client's copy of a finished reply, with the part that it had begun."""
    conversation, continued, new = prepared.conversation, prepared.history.continued, progress.rounds_to_replay
    if (begun := conversation.begun) is None:
        return tuple(new)
    if continued and continued.rounds and continued.reply and prepared.tools.sent:
        return (
            *continued.rounds,
            *(new or conversation.dialect.for_next_round(conversation.body, progress.reply.rounds[-1].items)),
        )
    return (conversation.items[begun.start], *new) if begun.text and new else tuple(new)


def _anchor(prepared: Prepared, record: ReplayRecord | None) -> str:
    """Return the id by which a later exchange of a conversation is found once the earlier ones are cut off."""
    context, steps = prepared.context, prepared.conversation.steps
    if not (record and record.reply and prepared.turn.is_new and steps[0].start < steps[-1].start):
        return ""
    return replay.anchor_id(context.owner, prepared.history, steps[-1], record.reply, context.sessions)


def _provider_state(prepared: Prepared, progress: Progress, record: ReplayRecord, provider_id: str) -> ReplayRecord:
    """Return what this request adds to a history that the provider holds, for the requests that continue it."""
    conversation, earlier = prepared.conversation, prepared.history.provider_state
    owed = (*record.results, *progress.results_never_sent)
    chain = replay.chain_key(prepared.context.owner, prepared.history, provider_id)
    records = [*(slot.record for slot in prepared.history.slots if slot.record), record]
    if prepared.turn.command:  # the provider never saw it, so the next request skips back over it
        provider_id = earlier.provider_id if earlier else conversation.dialect.continues(conversation.body)
        owed = earlier.results if earlier else ()
        records += [earlier] if earlier and owed else []  # by whose ids an erase finds those results
    return replace(
        record,
        request=chain,
        parent=earlier.id if earlier else None,
        block="",
        rounds=(),
        results=owed,
        # The history holds the conversation's own turns too.
        shown=tuple(dict.fromkeys(id for each in records for id in (*each.shown, each.turn) if id)),
        noticed=tuple(dict.fromkeys(id for each in records for id in each.noticed)),
        reminded=any(each.reminded for each in records),
        provider_id=provider_id,
    )


def _receipt(prepared: Prepared, progress: Progress) -> Receipt:
    context, injection = prepared.context, prepared.injection
    return Receipt(
        id=prepared.receipt_id,
        time=prepared.time,
        sessions=context.sessions,
        workspace=context.workspace,
        agent=prepared.conversation.agent,
        upstream=prepared.upstream.name,
        turn=context.turn,
        profile=injection.profile,
        recalled=injection.mentions(),
        passed_over=injection.picked.passed_over,
        chars=len(progress.sent.block),
        sent=_sent(prepared, progress),
        tool_chars=_tool_chars(prepared.conversation.dialect, prepared.tools.sent, prepared.tools.version),
        tool_calls=tuple(progress.effects.calls),
        rounds=tuple(round.usage for round in progress.reply.rounds),
        notes=(
            *progress.effects.notes,
            *[_HELD_BACK] * bool(context.held_back),
            *[_WAITING] * bool(progress.effects.waiting),
        ),
    )


def _sent(prepared: Prepared, progress: Progress) -> Sent:
    """Return what the provider was given. A result can repeat its call, and so a secret or private text."""

    def storable(text: str) -> str:
        is_private = repeats(text, prepared.turn.wishes.private_texts, prepared.turn.words)
        return PLACEHOLDER if is_private else str(redact_json(text))

    sent, deferred = progress.sent, (replace(each, is_deferred=True) for each in progress.unsent)
    results = tuple(replace(each, text=storable(each.text)) for each in (*sent.results, *deferred))
    return Sent(sent.block, results, tuple(dict.fromkeys((*sent.quoted, *progress.effects.shown))))


@lru_cache(maxsize=64)
def _tool_chars(dialect: Dialect, names: tuple[str, ...], version: int) -> int:
    return len(jsonio.dumps(dialect.with_tools({}, registry.specs(names, version))["tools"])) if names else 0
