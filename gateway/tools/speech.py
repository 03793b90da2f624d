"""Does what the person asks of memory in plain speech: "remember that", "forget that" and "off the record"."""

from dataclasses import dataclass

from gateway.core.errors import BadInput
from gateway.core.records import Secrecy
from gateway.memory import statements
from gateway.recall.text.marks import asks_to_remember
from gateway.recall.text.privacy import Privacy, read_privacy
from gateway.tools.context import RequestContext

_KEPT = "The gateway keeps this message for later conversations, as the user asked."
_NOT_STORED = "The gateway stores nothing of this message or of your reply, as the user asked."
_SPAN_NOT_STORED = "The gateway does not store the private part of this message."
_FORGOTTEN = "The gateway has forgotten what the user asked it to forget. Do not repeat it."
_NOTHING_FORGOTTEN = (
    "Nothing was forgotten, because {}. Say so, and that `/memory search` finds it for `/memory forget`."
)


@dataclass(frozen=True, slots=True)
class Wish:
    """What the person's words ask for. Reading it changes nothing."""

    privacy: Privacy
    secrecy: Secrecy
    done: tuple[str, ...] = ()  # what the block says once it is granted
    action: str = ""  # for the audit log
    forgets: tuple[str, ...] = ()  # ids


def read_wish(context: RequestContext, words: str) -> Wish:
    privacy = read_privacy(words)
    secrecy: Secrecy = "" if not privacy.private else "part" if privacy.public else "turn"
    if privacy.forget is not None and not context.can_write():
        return Wish(privacy, secrecy, (_NOTHING_FORGOTTEN.format("this session cannot change memory"),))
    if privacy.forget is not None:
        ids = statements.meant_by(context.owner, context.view(), privacy.forget, context.previous_turn)
        return Wish(privacy, secrecy, (_FORGOTTEN if ids else _unclear(privacy),), forgets=tuple(ids))
    if secrecy == "turn":
        return Wish(privacy, secrecy, (_NOT_STORED,), "off the record")
    if secrecy:
        return Wish(privacy, secrecy, (_SPAN_NOT_STORED,), "private")
    is_kept = context.settings.recall.learn and asks_to_remember(words) and context.can_write()
    return Wish(privacy, secrecy, (_KEPT,), "remember") if is_kept else Wish(privacy, secrecy)


def grant(context: RequestContext, wish: Wish) -> tuple[str, ...]:
    """Carry it out, and return what the block is to say of that."""
    if wish.action:
        log(context, wish.action)
    try:
        if wish.forgets:
            context.actions("plain speech", by_model=False).forget(*wish.forgets)
    except BadInput:
        return (_unclear(wish.privacy),)
    return wish.done


def log(context: RequestContext, action: str) -> None:
    if context.may_write:
        context.actions("plain speech", by_model=False).log(action)


def _unclear(privacy: Privacy) -> str:
    return _NOT_STORED if privacy.off_record else _NOTHING_FORGOTTEN.format("it was not clear what was meant")
