"""Takes back what memory adds to a request, when the provider has refused it or has no room for it.

What a refusal teaches goes into the replay record, so that the conversation's later requests do not repeat it.
"""

from dataclasses import replace

from gateway.core import jsonio
from gateway.core.records import Fit
from gateway.dialects.base import Dialect, parse_object
from gateway.dialects.conversation import Conversation
from gateway.dialects.registry import error_in, is_too_long, opens_stream, refused_fields, rejects_signed_reasoning
from gateway.dialects.replay import without_signed
from gateway.memory.injection import Injection
from gateway.proxy.state import NO_TOOLS, Prepared, Progress
from gateway.upstream.answers import Answer, BufferedAnswer, PeekedAnswer, buffered, json_answer

# Statuses that can be about a request's content. Some routers give 404 when no model of theirs takes tools.
_MAY_BE_OURS = (400, 403, 404, 413, 415, 422)
_PEEK_SECONDS = 2  # that a stream's headers wait for its first event


async def find_refusal(answer: Answer, conversation: Conversation) -> tuple[Answer, BufferedAnswer | None]:
    """Return the answer, still to be read, and the refusal in it if memory may be its cause."""
    if answer.status == 200 and conversation.dialect.is_stream(answer.headers, conversation.body):
        return await _refusal_in_stream(PeekedAnswer(answer), conversation.dialect)
    if answer.status not in (*_MAY_BE_OURS, 500):
        return answer, None
    whole = await buffered(answer)
    return whole, whole if whole.status in _MAY_BE_OURS or _blames_content(whole.body) else None


async def _refusal_in_stream(answer: PeekedAnswer, dialect: Dialect) -> tuple[Answer, BufferedAnswer | None]:
    """Some providers answer 200, and refuse in the first event that says anything."""
    framer = dialect.new_framer()
    try:
        while chunk := await answer.peek(_PEEK_SECONDS):
            events = (parse_object(event.data) or {} for event in framer.events(chunk))
            if (first := next((each for each in events if not opens_stream(each)), None)) is None:
                continue
            if (error := error_in(first)) and _blames_content(jsonio.dumps(error)):
                answer.close()
                return answer, json_answer(400, error)
            break
    except BaseException:  # such as a client that leaves
        answer.close()
        raise
    return answer, None


def _blames_content(error: bytes) -> bool:
    return is_too_long(400, error) or b"tool" in error[:8192].lower()


def has_room(progress: Progress, body: bytes | None) -> bool:
    return body is None or progress.sends_own_bytes or progress.fit.room is None or len(body) <= progress.fit.room


def make_room(prepared: Prepared, progress: Progress) -> bool:
    """Give up the least that is left to give: earlier edits, then the tools, then the block. False if nothing is."""
    if not progress.fit.restarts and any(each.block or each.rounds for each in prepared.history.applied_records):
        _drop_earlier(prepared, progress)
        progress.effects.notes.append("earlier memory blocks and calls were dropped, to fit the model's window")
    elif progress.rounds_to_replay:  # they answer to the tools and the block
        return False
    elif prepared.tools.sent:
        prepared.tools = NO_TOOLS
        progress.effects.notes.append("no memory tools, because the provider does not take a request this long")
    elif prepared.injection.block:
        prepared.injection = Injection()
        progress.status = "degraded; reason=no-room"
    else:
        return False
    return True


def mend(prepared: Prepared, progress: Progress, refusal: BufferedAnswer) -> str:
    """Leave out the signed reasoning or the fields that a refusal names. Return a note of that, or "" for neither."""
    if rejects_signed_reasoning(refusal.status, refusal.body):
        progress.unsigned = True
        progress.rounds_to_replay = without_signed(prepared.conversation.dialect, progress.rounds_to_replay)
        return "the provider rejected signed reasoning, so it was removed"
    if fields := refused_fields(refusal.status, refusal.body):
        progress.fit = replace(progress.fit, refused_fields=tuple(sorted({*progress.fit.refused_fields, *fields})))
        return f"the provider does not take {fields[0]}, so it was removed from the memory calls"
    return ""


def fall_back(prepared: Prepared, progress: Progress, refusal: BufferedAnswer, refused_bytes: int) -> None:
    """Go on with the client's own bytes, and note what to leave out from now on."""
    fit, own = progress.fit, prepared.own_bytes
    if is_too_long(refusal.status, refusal.body):
        # The limit lies between the two sizes. Halving the gap each time finds it in a few refusals.
        taken = fit.taken if fit.taken < refused_bytes else 0
        progress.fit = replace(fit, room=max(taken, (own + refused_bytes) // 2))
        if progress.rounds_to_replay and not any(each.rounds for each in prepared.history.applied_records):
            prepared.tools = NO_TOOLS  # one result was too much
    else:  # the cause is unknown, so each refusal costs more: the tools, and then all
        progress.fit = Fit(refused=True, room=0 if fit.refused else fit.room)
        prepared.tools = NO_TOOLS
    _drop_earlier(prepared, progress)
    prepared.injection = Injection()
    progress.rounds_to_replay, progress.unsigned, progress.sends_own_bytes = [], False, True
    progress.status = "degraded; reason=provider-refused"
    progress.effects.notes.append(f"the provider answered {refusal.status} to what memory added, so it was left out")


def _drop_earlier(prepared: Prepared, progress: Progress) -> None:
    progress.fit = replace(progress.fit, restarts=True)
    prepared.history = prepared.history.without_edits()
