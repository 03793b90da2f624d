"""Does what the person asks of memory in plain speech, or by `/memory off`, before their turn is located."""

from dataclasses import dataclass

from gateway.core.records import Secrecy
from gateway.dialects.conversation import Conversation
from gateway.memory import pauses
from gateway.memory.replay import ReplayHistory
from gateway.recall.text.privacy import read_privacy
from gateway.tools import speech
from gateway.tools.context import RequestContext

_STILL_PAUSED = (
    "Memory was paused in this session and may be for this conversation, so it stays off. `/memory on` ends that."
)
_UNRECORDED_READ = 3  # messages without a replay record, from the end of the history


@dataclass(frozen=True, slots=True, kw_only=True)
class Wishes:
    public: str = ""  # what may be stored and searched for of the new words
    secrecy: Secrecy = ""  # how much of this turn is kept out
    paused: bool = False
    private_texts: tuple[str, ...] = ()  # all that the history holds of such text
    done: tuple[str, ...] = ()  # for the block, so that the model's "done" is true


def follow_wishes(
    context: RequestContext, conversation: Conversation, history: ReplayHistory, words: str, *, is_command: bool
) -> Wishes:
    """`words` are the person's new ones, and empty while a tool loop goes on."""
    earlier = _private_in(history)
    paused, in_doubt = _pause(context, conversation, history, words)
    if is_command:
        return Wishes(paused=paused)
    if paused:
        done = (_STILL_PAUSED,) if in_doubt and words else ()
        return Wishes(secrecy="turn", paused=True, private_texts=(*earlier, words), done=done)
    if not words:
        return Wishes(secrecy=history.parent.secrecy if history.parent else "", private_texts=earlier)

    wish = speech.read_wish(context, words)
    private = (*earlier, *wish.privacy.private)
    return Wishes(
        public=wish.privacy.public, secrecy=wish.secrecy, private_texts=private, done=speech.grant(context, wish)
    )


def _private_in(history: ReplayHistory) -> tuple[str, ...]:
    texts: list[str] = []
    for back, slot in enumerate(reversed(history.slots)):
        if slot.words is None:
            continue
        if slot.record and slot.record.paused:
            texts += () if slot.record.omitted else [slot.words.text]
        elif slot.record.secrecy if slot.record else back < _UNRECORDED_READ or "<private>" in slot.words.text:
            texts += read_privacy(slot.words.text).private
    return tuple(texts)


def _pause(
    context: RequestContext, conversation: Conversation, history: ReplayHistory, words: str
) -> tuple[bool, bool]:
    """Return whether the conversation is paused after these words, and whether that is only a guess."""
    owner, steps = context.owner, conversation.steps
    key = owner.store.digest("pause", *([conversation.id] if conversation.id else context.sessions))
    said = (
        pauses.pause_command(step.text) for step in reversed(steps[: -1 if words else None]) if step.kind == "words"
    )
    paused, in_doubt = pauses.is_paused(owner, key), False
    if not conversation.id:  # the key is its whole session's, so its own history comes first
        if history.parent:
            paused = history.parent.paused
        elif (last := next((each for each in said if each is not None), None)) is not None:
            paused = last
        else:
            paused = in_doubt = paused and any(step.kind != "words" for step in steps)
    wanted = pauses.pause_command(words) if context.may_write else None
    if wanted is not None and wanted != paused:
        pauses.set_paused(owner, key, paused=wanted)
        speech.log(context, "pause" if wanted else "unpause")
    return (paused, in_doubt) if wanted is None else (wanted, False)
