"""Which of a request's words are new, and which turn of the archive its reply belongs to."""

from dataclasses import replace
from itertools import groupby, takewhile

from gateway.core import jsonio
from gateway.core.records import Turn, new_id
from gateway.dialects.conversation import Conversation
from gateway.memory import archive
from gateway.memory.replay import ReplayHistory
from gateway.memory.write.redact import redact
from gateway.proxy.state import CurrentTurn
from gateway.proxy.wishes import follow_wishes
from gateway.recall.text.errors import error_signatures
from gateway.store.rows import Reader
from gateway.tools.commands import is_command
from gateway.tools.context import RequestContext

MOST_RESULTS = 8  # of one request, that are read for errors


def locate_turn(
    context: RequestContext, conversation: Conversation, history: ReplayHistory, reader: Reader, now: float
) -> CurrentTurn:
    steps, parent = conversation.steps, history.parent
    is_new = bool(steps) and steps[-1].kind == "words" and not conversation.side_request
    is_a_command = is_new and not conversation.subagent and is_command(steps[-1].text)
    said = steps[-1].text if is_a_command else _new_words(conversation, history) if is_new else ""
    wishes = follow_wishes(context, conversation, history, said, is_command=is_a_command)
    if is_a_command:
        return CurrentTurn(is_new=True, command=said, wishes=wishes)

    words = redact(wishes.public)
    lines = [line for output in conversation.new_tool_output()[-MOST_RESULTS:] for line in error_signatures(output)]
    errors = tuple(context.owner.store.digest("error", line)[:16] for line in lines)
    if not said and parent and parent.turn and parent.sessions == context.sessions:
        # The client's tool loop goes on. Under other session names the history was forked, and starts a turn.
        target = archive.target_in_turn(reader, parent.turn, parent.turn_length)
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
        )
        turn = archive.linked(turn, _turn_before(turn, conversation, history, reader))
        target = archive.target_for_words(context.owner, reader, turn, _retry_key(conversation, history, words))
    is_stored = context.can_write() and wishes.secrecy != "turn"
    return CurrentTurn(
        is_new=is_new,
        words=words,
        wishes=wishes,
        conversation=target.turn.conversation if target else "",
        errors=errors,
        target=target if is_stored else None,
    )


def _turn_before(turn: Turn, conversation: Conversation, history: ReplayHistory, reader: Reader) -> Turn | None:
    """Find the turn that this one follows: by the replay records or, where they break off, among the latest turns."""
    ids = [record.turn for record in reversed(history.records) if record.turn]
    recorded = archive.first_stored(reader, ids)
    replies = [slot for slot in history.slots if slot.reply]
    compacted = any(step.kind == "summary" for step in conversation.steps)
    if replies and replies[-1].reply and not replies[-1].record:
        recorded = archive.latest_with_reply(reader, turn, replies[-1].reply.text) or recorded
    return recorded or (archive.latest_of_session(reader, turn) if compacted else None)


def _new_words(conversation: Conversation, history: ReplayHistory) -> str:
    """Return the person's words since the last reply, without those that an earlier request ended on."""
    sent_before = {id(slot.words) for slot in history.slots if slot.record}
    steps = list(takewhile(lambda step: step.kind == "words" and id(step) not in sent_before, conversation.steps[::-1]))
    messages = groupby(reversed(steps), key=lambda step: step.start)
    return "\n\n".join("\n".join(step.text for step in parts) for _, parts in messages)


def _retry_key(conversation: Conversation, history: ReplayHistory, words: str) -> str:
    """Return a text that only a retry shares. The same words may come with another picture, or later in a chain."""
    attached = conversation.dialect.attachments(conversation.items[conversation.steps[-1].start]) if words else []
    return jsonio.dumps((history.head, history.provider_state and history.provider_state.turn, attached)).decode()
