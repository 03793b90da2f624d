"""Which of a request's words are new, and which turn of the archive its reply belongs to."""

from itertools import groupby, takewhile

from gateway.core import jsonio
from gateway.core.records import Turn, new_id
from gateway.dialects.base import objects
from gateway.dialects.conversation import Conversation
from gateway.memory import archive
from gateway.memory.replay import ReplayHistory
from gateway.store.rows import Reader
from gateway.tools.context import Caller


def new_words(conversation: Conversation, past: ReplayHistory) -> str:
    """The person's words since the last reply, but for those that an earlier request ended on."""
    sent_before = {id(slot.words) for slot in past.slots if slot.record}
    steps = list(takewhile(lambda step: step.kind == "words" and id(step) not in sent_before, conversation.steps[::-1]))
    messages = groupby(reversed(steps), key=lambda step: step.start)
    return "\n\n".join("\n".join(step.text for step in parts) for _, parts in messages)


def find_place(
    caller: Caller, reader: Reader, conversation: Conversation, past: ReplayHistory, words: str, now: float
) -> archive.TurnTarget | None:
    """Without new words the reply extends the turn before, unless another session has forked the history."""
    parent = past.records[-1] if past.records else None
    if not words and parent and parent.turn and parent.sessions == caller.sessions:
        return archive.target_in_turn(reader, parent.turn, parent.turn_length)
    turn = Turn(id=new_id("t"), time=now, sessions=caller.sessions, workspace=caller.workspace, words=words)
    return archive.target_for_words(caller.owner, reader, turn, _request(conversation, past, words))


def _request(conversation: Conversation, past: ReplayHistory, words: str) -> str:
    """Equal only for a retry. The same words may come with another picture, or later in a kept history."""
    parts = objects(conversation.items[conversation.steps[-1].start].get("content")) if words else []
    attached = [{**part, "cache_control": None} for part in parts if "text" not in part]
    return jsonio.dumps((past.head, past.provider_state and past.provider_state.turn, attached)).decode()
