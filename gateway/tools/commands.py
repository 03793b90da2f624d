"""`/memory …` as a whole message: the person's own commands, answered without a model."""

import time
from collections.abc import Callable
from difflib import get_close_matches

from gateway.core.errors import BadInput, GatewayError, StoreUnavailable
from gateway.core.home import write_atomically
from gateway.core.records import SCOPES, Memory, new_id
from gateway.core.text import counted, inert_markdown
from gateway.formats import bundle
from gateway.memory import lookup, statements
from gateway.memory.actions import Refused
from gateway.memory.explaining import explain
from gateway.memory.pauses import COMMAND
from gateway.memory.write.scan import screened
from gateway.recall import render
from gateway.tools.context import RequestContext

_WITHOUT_ARGUMENT = ("help", "off", "on")
_LIKELY_GUESSES = ("add", "save", "show", "find", "recall", "delete", "remove", "erase", "clear")
_HELP = """\
Memory commands (`::memory` works too):
- `/memory list [user|global|workspace]`
- `/memory search WORDS`
- `/memory get ID`
- `/memory remember TEXT`
- `/memory forget ID`, or `last` for the turn before this one
- `/memory profile [drop ID|keep ID]`: the rules and preferences that open each conversation
- `/memory off`, `/memory on`: pause storing and recall in this conversation
- `/memory export [json|markdown]`
- `/memory why [RECEIPT]`: what the last request recalled, and why"""


def is_command(words: str) -> bool:
    """Whether the words are a command, or a try at one. Prose that starts with the word is left to the model."""
    if (found := COMMAND.fullmatch(words)) is None:
        return False
    name, argument = (found[1] or "").lower(), found[2] or ""
    if name == "remember" or not argument:
        return True
    if "\n" in words or (name in _WITHOUT_ARGUMENT and " " in argument):  # a request follows, which must not be lost
        return False
    return " " not in argument or bool(get_close_matches(name, [*_COMMANDS, *_LIKELY_GUESSES], cutoff=0.7))


def run_command(context: RequestContext, words: str) -> str:
    found = COMMAND.fullmatch(words)
    assert found is not None
    name, argument = (found[1] or "help").lower(), (found[2] or "").strip()
    if name not in _COMMANDS:
        return f"There is no such command, so nothing was done.\n\n{_HELP}"
    if not argument and name in ("search", "get", "remember", "forget"):
        return f"`{name}` needs something after it.\n\n{_HELP}"
    try:
        return inert_markdown(_COMMANDS[name](context, argument))  # a chat window renders it
    except StoreUnavailable:
        raise
    except Refused as error:
        return f"Not done: {error.reason}."
    except GatewayError as error:
        return str(error)


def _line(context: RequestContext, memory: Memory) -> str:
    return render.listed(memory, None, screened(memory.content, context.settings.writes.scan), time.time())


def _list(context: RequestContext, scope: str) -> str:
    if scope.lower() not in (*SCOPES, "", "all"):
        raise BadInput("The scopes are user, global and workspace.")
    memories = lookup.in_use(context.owner, context.view())
    memories = [memory for memory in memories if scope.lower() in (memory.scope, "", "all")]
    shown = memories[: context.settings.tools.max_results]
    more = [f"… and {len(memories) - len(shown)} more."] if len(shown) < len(memories) else []
    turns = sum(not card.silenced for card in filter(context.view().sees_turn, lookup.turn_cards(context.owner)))
    lines = [*(_line(context, memory) for memory in shown), *more]
    if turns and scope.lower() in ("", "all"):
        lines = lines or ["No memory has been saved here."]
        lines += [
            "",
            f"Past turns are recalled too ({turns:,} here): see `/memory search WORDS` and `/memory profile`.",
        ]
    return "\n".join(lines) or f"There are no {'' if scope.lower() in ('', 'all') else 'such '}memories here yet."


def _search(context: RequestContext, text: str) -> str:
    notes: list[str] = []
    seek = None if context.is_private else context.seeker(notes)
    found = lookup.search(context.owner, text, context.view(), limit=context.settings.tools.max_results, seek=seek)
    scan, now = context.settings.writes.scan, time.time()
    lines = (render.listed(item.record, item.side, screened(item.text, scan), now) for item in found)
    return ("\n".join(lines) or "Nothing matches.") + "".join(f"\nNote: {note}" for note in notes)


def _get(context: RequestContext, id: str) -> str:
    record = lookup.record(context.owner, id, context.view())
    if isinstance(record, Memory):
        return _line(context, record)
    scan = context.settings.writes.scan
    sides = (side for side in lookup.SIDES if record.text(side))
    return "\n".join(render.listed(record, side, screened(record.text(side), scan), time.time()) for side in sides)


def _remember(context: RequestContext, text: str) -> str:
    effect = context.actions("/memory", by_model=False).remember(statements.draft_of(text)).effects[0]
    return f"{'Already remembered' if effect.kind == 'duplicate' else 'Remembered'} as {effect.id}."


def _forget(context: RequestContext, id: str) -> str:
    actions = context.actions("/memory", by_model=False)
    effect = (actions.forget_said((), context.previous_turn) if id.lower() == "last" else actions.forget(id)).effects[0]
    return f"Forgotten. `memory-gateway restore {effect.id}` undoes this."


def _profile(context: RequestContext, argument: str) -> str:
    actions, (verb, _, id) = context.actions("/memory", by_model=False), argument.partition(" ")
    if verb.lower() == "keep":
        return f"Kept as {actions.keep_statement(id.strip()).effects[0].id}."
    if verb.lower() == "drop":
        actions.drop_statement(id.strip())
        return "Dropped. Its turn can still be recalled."
    if verb:
        raise BadInput("Write `/memory profile`, `/memory profile drop ID` or `/memory profile keep ID`.")
    entries, scan = actions.profile(), context.settings.writes.scan
    lines = [render.one_line(f"- [{each.id}, {each.label}] {screened(each.text, scan)}") for each in entries]
    more = len(lines) - (limit := 4 * context.settings.tools.max_results)
    return "\n".join(lines[:limit] + [f"… and {more} more."] * (more > 0)) or "Nothing stands here yet."


def _export(context: RequestContext, form: str) -> str:
    if not (form := bundle.FORMATS.get(form.lower() or "json", "")):
        raise BadInput("The formats are json and markdown.")
    if context.services.store.seal.encrypts or context.services.is_shared or not context.can_write():
        raise BadInput(
            "This gateway writes no readable file for this session. Use `memory-gateway export` or the panel."
        )
    memories = lookup.in_use(context.owner, context.view())
    suffix = "json" if form == "json" else "md"
    path = context.services.home.exports / context.owner.name / f"{new_id(time.strftime('%Y-%m-%d'))}.{suffix}"
    write_atomically(path, bundle.render(memories, form, dict(context.owner.catalog.memories)).encode())
    return f"Wrote {counted(len(memories), 'memory', 'memories')} to {path}"


def _why(context: RequestContext, id: str) -> str:
    receipt = lookup.receipt(context.owner, id or None, context.sessions[-1])
    if not context.view().is_here(receipt.workspace):
        raise BadInput("That receipt belongs to another workspace.")
    return "\n".join(explain(context.services, context.owner, receipt, context.view()))


_COMMANDS: dict[str, Callable[[RequestContext, str], str]] = {
    "list": _list,
    "search": _search,
    "get": _get,
    "remember": _remember,
    "forget": _forget,
    "profile": _profile,
    # The pause is set before any command runs, since it belongs to the conversation.
    "off": lambda context, argument: "Memory is paused for this conversation, until `/memory on`.",
    "on": lambda context, argument: "Memory is on for this conversation. What was said in the pause is not stored.",
    "export": _export,
    "why": _why,
    "help": lambda context, argument: _HELP,
}
