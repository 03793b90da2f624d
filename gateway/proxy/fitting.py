"""Takes back what memory adds to a request, when the provider has refused it or has no room for it.

What a refusal teaches goes into the replay record, so that the conversation's later requests do not repeat it.
"""

from dataclasses import replace

from gateway.core.records import Fit
from gateway.dialects.registry import is_too_long, refused_fields, rejects_signed_reasoning
from gateway.dialects.replay import without_signed
from gateway.memory.injection import Injection
from gateway.proxy.state import NO_TOOLS, Prepared, Progress
from gateway.upstream.answers import BufferedAnswer

# Statuses that can be about a request's content. Some servers give 404 or 500 for tools, or for too long a prompt.
MAY_BE_OURS = (400, 403, 404, 413, 415, 422, 500)


def is_refusal(answer: BufferedAnswer) -> bool:
    return answer.status != 500 or is_too_long(answer.status, answer.body) or b"tool" in answer.body[:8192].lower()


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
