"""Which of a request's words are new, and which turn of the archive its reply belongs to."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import groupby, takewhile

from gateway.core.records import Attempt, Turn, new_id
from gateway.dialects.conversation import Conversation
from gateway.dialects.reply_text import visible_reply
from gateway.memory import archive, attempts, replay
from gateway.memory.attempts import TurnTarget
from gateway.memory.replay import ReplayHistory
from gateway.memory.write.redact import redact
from gateway.proxy.state import CurrentTurn
from gateway.proxy.wishes import Wishes, follow_wishes
from gateway.recall.text.errors import error_signatures
from gateway.recall.text.privacy import without_repeats
from gateway.store.rows import Reader
from gateway.tools.commands import is_command
from gateway.tools.context import RequestContext

MOST_RESULTS = 8  # of one request, that are read for errors


def locate_turn(
    context: RequestContext,
    conversation: Conversation,
    history: ReplayHistory,
    reader: Reader,
    now: float,
    waiting: Mapping[str, Turn],
) -> CurrentTurn:
    steps, parent = conversation.steps, history.parent
    is_new = _ends_in_words(conversation)
    is_a_command = ends_in_command(conversation)
    said = steps[-1].text if is_a_command else _new_words(conversation, history) if is_new else ""
    wishes = follow_wishes(context, conversation, history, said, is_command=is_a_command)
    if is_a_command:
        return CurrentTurn(is_new=True, command=said, wishes=wishes)

    words = redact(wishes.public)
    lines = [line for output in conversation.new_tool_output()[-MOST_RESULTS:] for line in error_signatures(output)]
    errors = tuple(context.owner.store.digest("error", line)[:16] for line in lines)
    attempt, follows = _attempt(context, conversation, history, now), _unrecorded_ending(conversation, history)
    chosen = _swiped_back(context, conversation, history, reader, wishes, now) if said else None
    if history.continued and history.continued.turn:
        stored = archive.first_stored(reader, [history.continued.turn], waiting)
        start = parent.turn_length if parent and parent.turn == history.continued.turn else 0
        target = attempts.target_continuing(stored, start, attempt) if stored else None
    elif not said and parent and parent.turn and parent.sessions == context.sessions:
        # The client's tool loop goes on. Under other session names the history was forked, and starts a turn.
        stored = archive.first_stored(reader, [parent.turn], waiting)  # None if it has been erased
        so_far = partial(_replied_so_far, conversation, wishes)
        overrules = conversation.client.drops_replies and bool(conversation.id)
        target = attempts.target_in_turn(stored, parent, attempt, so_far, overrules=overrules) if stored else None
        target = target and replace(target, turn=archive.with_tool_output(target.turn, context.read_tool_output))
    else:
        turn = Turn(
            id=new_id("t"),
            time=now,
            sessions=context.sessions,
            workspace=context.workspace,
            words=words,
            conversation=conversation.id,
            provenance=context.provenance(by_model=False),
            attempt=attempt,
        )
        turn = archive.linked(
            turn, chosen.turn if chosen else _turn_before(turn, conversation, history, reader, follows, waiting)
        )
        target = attempts.target_for_words(context.owner, reader, turn, waiting)
    is_stored = context.can_write() and wishes.secrecy != "turn"
    return CurrentTurn(
        is_new=is_new,
        words=words,
        wishes=wishes,
        conversation=target.turn.conversation if target else "",
        errors=errors,
        follows=follows,
        target=target if is_stored else None,
        chosen=chosen,
    )


def ends_in_command(conversation: Conversation) -> bool:
    return _ends_in_words(conversation) and not conversation.subagent and is_command(conversation.steps[-1].text)


def _ends_in_words(conversation: Conversation) -> bool:
    return bool(conversation.steps) and conversation.steps[-1].kind == "words" and not conversation.side_request


def _attempt(context: RequestContext, conversation: Conversation, history: ReplayHistory, now: float) -> Attempt:
    """Where the provider holds the history, the same request may also come later in it."""
    after = history.provider_state.turn if history.provider_state else None
    key = context.owner.store.digest(history.retry_key, after or "")
    return Attempt(key, now, model=conversation.dialect.model(conversation.body))


def _swiped_back(
    context: RequestContext,
    conversation: Conversation,
    history: ReplayHistory,
    reader: Reader,
    wishes: Wishes,
    now: float,
) -> TurnTarget | None:
    """Return the turn before this one with the client's copy of its reply, if the archive holds another try's."""
    slot = next((slot for slot in reversed(history.slots) if slot.reply), None)
    if not (slot and slot.words and slot.reply and slot.record and slot.is_answered):
        return None
    record = slot.record
    rivals = {each.turn_mark for each in replay.other_tries(context.owner, reader, record) if each.turn == record.turn}
    stored = archive.first_stored(reader, [record.turn], {}) if record.turn and rivals - {record.turn_mark} else None
    if not stored or not stored.reply or attempts.mark_of(stored) not in rivals - {record.turn_mark}:
        return None
    if archive.any_withdrawn(context.owner, reader, record.shown):  # the reply may quote it
        return None
    reply = without_repeats(visible_reply(slot.reply.text), wishes.private_texts, stored.words)
    return attempts.target_chosen(stored, record, reply, is_taken=archive.has_sequel(reader, stored, now))


def _turn_before(
    turn: Turn,
    conversation: Conversation,
    history: ReplayHistory,
    reader: Reader,
    follows: archive.Endings | None,
    waiting: Mapping[str, Turn],
) -> Turn | None:
    """Find the turn that this one follows: by the replay records or, where they break off, among the latest turns."""
    if follows and (alike := archive.latest_ending(reader, turn, follows)):
        return alike
    ids = (record.turn for record in reversed(history.records) if record.turn)
    compacted = any(step.kind == "summary" for step in conversation.steps)
    return archive.first_stored(reader, ids, waiting) or (
        archive.latest_of_session(reader, turn) if compacted else None
    )


def _unrecorded_ending(conversation: Conversation, history: ReplayHistory) -> archive.Endings | None:
    """Return how the last exchange of the history ends, if its request left no replay record."""
    last = next((slot for slot in reversed(history.slots) if slot.reply), None)
    if last is None or last.reply is None or last.record:
        return None
    said = (
        step.text for step in reversed(conversation.steps) if step.kind == "words" and step.start < last.reply.start
    )
    return archive.endings(next(said, ""), last.reply.text)


def _replied_so_far(conversation: Conversation, wishes: Wishes) -> str:
    """Return what may be stored of the replies since the person's last words."""
    steps = list(takewhile(lambda step: step.kind == "reply", reversed(conversation.steps)))
    texts = (visible_reply(step.text) for step in reversed(steps))
    return without_repeats("\n\n".join(filter(None, texts)), wishes.private_texts, "")


def _new_words(conversation: Conversation, history: ReplayHistory) -> str:
    """Return the person's words since the last reply, without those that an earlier request ended on."""
    sent_before = {id(slot.words) for slot in history.slots if slot.record}
    # Words that stood beside a `/memory` command reach the model only now.
    commands = (slot for slot in history.slots if slot.record and slot.record.omitted and not slot.record.paused)
    left_out = {id(step) for slot in commands for step in (slot.words, slot.reply)}
    latest = (step for step in reversed(conversation.steps) if id(step) not in left_out)
    steps = list(takewhile(lambda step: step.kind == "words" and id(step) not in sent_before, latest))
    messages = groupby(reversed(steps), key=lambda step: step.start)
    return "\n\n".join("\n".join(step.text for step in parts) for _, parts in messages)
