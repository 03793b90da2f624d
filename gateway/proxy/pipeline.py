"""Step 3 of 5: what memory does for a request. `prepare` runs before the provider is asked, and `commit` after.

All of it may wait for the store or work through a long text, so it runs on worker threads.
"""

import operator
import time
from contextlib import nullcontext, suppress
from dataclasses import replace

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.policy import Decision
from gateway.core.records import CLASH_NOTE, LOADING_NOTE, SIDE_NOTE, new_id
from gateway.core.settings import Settings
from gateway.dialects.conversation import Conversation, UnreadableBody, parse_conversation
from gateway.dialects.identity import Headers
from gateway.dialects.replay import model_view, without_signed
from gateway.memory import replay, saving, workspaces
from gateway.memory.injection import AlreadyShown, Injection, build_fix, build_injection, notices_only
from gateway.memory.replay import ReplayHistory
from gateway.memory.spool import Entry
from gateway.memory.write.backing import PersonsWords
from gateway.proxy.access import Access
from gateway.proxy.outbound import Outbound
from gateway.proxy.rows import build_rows, exposure_of
from gateway.proxy.state import NO_TOOLS, Bypass, CurrentTurn, Prepared, Progress, ToolChoice
from gateway.proxy.turns import ends_in_command, locate_turn
from gateway.recall.query.query import MOST_ITEMS
from gateway.store.rows import Reader
from gateway.tools import registry
from gateway.tools.commands import run_command
from gateway.tools.context import RequestContext

OFFLINE_NOTE = "the store was away, so nothing was added"
MESSAGES_THAT_BACK = 30  # the person's latest, which can back a model's change


def prepare(access: Access, outbound: Outbound) -> Prepared | Bypass:
    """Check the policy, and work out what is added: earlier edits, the memory tools and the new memory block.

    A `/memory` command is run here too, and its answer takes the place of the provider's.
    """
    assert outbound.dialect is not None  # any other path was passed through
    try:
        conversation = parse_conversation(outbound.dialect, outbound.plain, access.headers, access.services.agents)
    except UnreadableBody as reason:
        verdict = access.check(None)
        return verdict if isinstance(verdict, Bypass) else Bypass(f"degraded; reason={reason}")
    if isinstance(context := access.check(conversation), Bypass):
        return context

    owner, now = access.owner, time.time()
    is_offline, entries = access.store_is_down, saving.waiting(access.services, owner)
    if is_offline or not owner.can_recall():
        notes = [OFFLINE_NOTE if is_offline else LOADING_NOTE]
    else:
        notes = access.services.before_recall(owner, context.workspace)  # takes in hand edits of the memory files
    with nullcontext(owner.store.nothing(owner.name)) if is_offline else owner.reading() as reader:
        if isinstance(context := access.final_check(conversation, reader), Bypass):
            return context
        block_limit = conversation.dialect.block_limit(conversation.body)
        context = replace(
            context,
            settings=_within(context.settings.for_upstream(outbound.upstream.settings), block_limit),
            upstream=outbound.upstream.locality_of(conversation.dialect.model(conversation.body)),
            read_tool_output=conversation.has_tool_output,
        )
        store_seq = owner.catalog.version.seq
        waiting = saving.as_stored(owner, reader, entries)
        # By the folder as it was sent, so that learning a root or a merge changes no running conversation.
        place = access.named_workspace or conversation.directory or context.workspace
        history = replay.unmatched(owner, conversation, place, context.sessions)
        if not is_offline:
            former = workspaces.former_names(owner, access.named_workspace, context.folders[-1])
            history = replay.match(owner, reader, conversation, history, context.sessions, now, waiting.records, former)
        history = history.as_given_to(context.view(), access.services.replay_secrets)
        if not context.settings.recall.replay:
            history = history.current_turn_only(conversation)
        tools = NO_TOOLS if is_offline else choose_tools(context, conversation, history, access.headers, notes)
        previous = next((record for record in reversed(history.records) if not record.omitted), None)
        context = replace(context, previous_turn=previous.turn if previous else None)
        turn = locate_turn(context, conversation, history, reader, now, waiting.turns)
        # Without the replay records, there is no telling whether a tool loop is that of a private turn.
        if is_offline and (turn.command or (turn.wishes.private_texts and not turn.is_new)):
            return Bypass("degraded; reason=store-unavailable")
        if turn.target:  # it knows of tool output that a compaction removed, or that the provider holds
            context = replace(context, read_tool_output=turn.target.turn.provenance.read_tool_output)
        # A retry goes on from the memory calls of its first try, so that they do not run twice.
        first_try = history.unfinished if tools.sent else None
        if first_try:
            notes.append("a retry, which goes on after the memory calls of the first try")
            injection = Injection.replayed(first_try)
        elif history.continued:
            injection = Injection.replayed(history.continued)
        elif is_offline:
            injection = Injection()
        else:
            injection = recall(context, conversation, history, tools, turn, reader, now, notes)

    helper_model = outbound.helper_model(conversation, context.settings, context.upstream)
    context = replace(
        context,
        turn=turn.id,
        persons_words=_persons_words(conversation, turn),
        is_private=bool(turn.wishes.secrecy),
        private_texts=turn.wishes.private_texts,
        ask_model=helper_model.ask_from_thread if helper_model else None,
    )
    return Prepared(
        context=context,
        conversation=conversation,
        history=history,
        tools=tools,
        turn=turn,
        injection=injection,
        first_try=first_try,
        local_answer=run_command(context, turn.command) if turn.command else None,
        upstream=outbound.upstream,
        helper_model=helper_model,
        notes=tuple(notes),
        own_bytes=len(outbound.plain or b""),
        is_offline=is_offline,
        receipt_id=new_id("r"),
        time=now,
        store_seq=store_seq,
    )


def is_command_request(access: Access, outbound: Outbound) -> bool:
    """Whether it asks for the answer to a `/memory` command. It needs neither the store nor the policy."""
    dialect, plain = outbound.dialect, outbound.plain or b""
    if dialect and not jsonio.has_too_many_values(plain):
        with suppress(Exception):  # reading it may be what failed, and then it must still go through
            conversation = parse_conversation(dialect, plain, access.headers, access.services.agents)
            return dialect.asks_for_reply(conversation.body) and ends_in_command(conversation)
    return False


def _within(settings: Settings, chars: int | None) -> Settings:
    """Return the settings with the memory block's two budgets scaled down to so many characters in all."""
    budgets = {key: getattr(settings.recall, key) for key in ("recall_chars", "profile_chars")}
    if chars is None or (total := sum(budgets.values())) <= chars:
        return settings
    scaled = {key: value * chars // total for key, value in budgets.items()}
    return settings.model_copy(update={"recall": settings.recall.model_copy(update=scaled)})


def _persons_words(conversation: Conversation, turn: CurrentTurn) -> PersonsWords:
    steps = conversation.steps
    said = [at for at, step in enumerate(steps) if step.kind == "words"]
    reply = next((step.text for step in reversed(steps[: said[-1] if said else 0]) if step.kind == "reply"), "")
    # The turn has them also after a compaction, and when the provider holds the history.
    newest = [turn.target.turn.words] if turn.target and turn.target.turn.words else []
    return PersonsWords([*(steps[at].text for at in said[-MESSAGES_THAT_BACK:]), *newest], reply)


def choose_tools(
    context: RequestContext, conversation: Conversation, history: ReplayHistory, headers: Headers, notes: list[str]
) -> ToolChoice:
    """Return the memory tools fixed for this conversation and those to send now. A reason for none joins `notes`."""
    dialect, body, settings = conversation.dialect, conversation.body, context.settings.tools
    fixed = history.parent.tools if history.parent else None
    version = history.parent.tools_version if history.parent and fixed else registry.SPECS_VERSION
    clients_own = dialect.client_tools(body)
    if clash := sorted(set(clients_own).intersection(registry.TOOL_NAMES)):
        notes.append(f"{CLASH_NOTE}: {', '.join(clash)}")
        return ToolChoice(fixed, (), version)
    if settings.mode == "never" or not (clients_own or settings.mode == "always"):
        return ToolChoice(fixed, (), version)
    if not dialect.can_take_tools(body):
        notes.append("no memory tools, because of several choices, a forced tool, structured output or a small window")
        return ToolChoice(fixed, (), version)
    if fixed is None and settings.mode != "always" and dialect.is_subscription(headers):
        notes.append('no memory tools, since a subscription may bill them as extra; [tools] mode = "always" adds them')
        return ToolChoice(fixed, (), version)
    warms_cache = not dialect.asks_for_reply(body) and not dialect.only_reads_history
    if fixed is None and (warms_cache or not conversation.side_request):
        fixed = registry.offered(settings)
    if len(clients_own) <= dialect.max_tools < len(clients_own) + len(fixed or ()):
        notes.append(f"no memory tools, because this API takes only {dialect.max_tools} tools")
        return ToolChoice(fixed, (), version)
    return ToolChoice(fixed, fixed or (), version)


def recall(
    context: RequestContext,
    conversation: Conversation,
    history: ReplayHistory,
    tools: ToolChoice,
    turn: CurrentTurn,
    reader: Reader,
    now: float,
    notes: list[str],
) -> Injection:
    """Build the memory block: for the person's new words, or for an error that a tool has just shown."""
    owner, settings, wishes = context.owner, context.settings, turn.wishes
    if wishes.paused:
        notes.append("memory is paused for this conversation")
        return notices_only(wishes.done)
    if LOADING_NOTE in notes:
        return notices_only(wishes.done)
    if turn.words or wishes.done:
        already = _already_shown(context, conversation, history, tools, turn)
        seek = context.seeker(notes)
        return build_injection(owner, reader, turn.words, context.view(), already, settings, now, wishes.done, seek)
    notes.append(SIDE_NOTE if conversation.side_request else "no new words, so no new recall")
    has_room = history.parent is None or history.parent.items < MOST_ITEMS
    wants_fixes = settings.recall.fixes and settings.recall.mode == "relevant" and settings.recall.recall_chars
    if turn.errors and has_room and wants_fixes and not (turn.is_new or conversation.side_request):
        already = _already_shown(context, conversation, history, tools, turn)
        return build_fix(owner, reader, turn.errors, context.view(), already, settings, now)
    return Injection()


def _already_shown(
    context: RequestContext, conversation: Conversation, history: ReplayHistory, tools: ToolChoice, turn: CurrentTurn
) -> AlreadyShown:
    records, steps = history.applied_records, conversation.steps
    previous_words = next((step.text for step in reversed(steps[:-1]) if step.kind == "words"), "")
    return AlreadyShown(
        shown=[record.shown for record in records],
        noticed={id for record in records for id in record.noticed},  # those whose correction was announced
        # The reminder to consolidate comes once, and never to a session that cannot write.
        reminded=any(record.reminded for record in records) or not context.can_write(),
        turns={record.turn for record in history.records if record.turn} | {turn.id or ""},
        texts=[turn.words, *(step.text for step in steps)],
        previous_words="" if history.parent and history.parent.secrecy else previous_words,
        tools=tools.sent,
        conversation=turn.conversation,
        is_first=not history.provider_state and all(step.kind == "words" for step in steps),
        is_compacted=any(step.kind == "summary" for step in steps),
    )


def build_body(prepared: Prepared, progress: Progress, *, must_answer: bool = False) -> bytes | None:
    """Return the body for the provider's next round, or None if the client's own bytes can go as they are."""
    conversation, history, tools = prepared.conversation, prepared.history, prepared.tools.sent
    dialect, injection = conversation.dialect, prepared.injection
    if progress.sends_own_bytes and not (progress.unsigned or progress.rounds_to_replay):
        return None
    body: Json = conversation.body
    items = model_view(conversation, history.applied, injection.block, injection.placement, rounds=bool(tools))
    if progress.unsigned:
        items = without_signed(dialect, items)
    if state := history.provider_state:
        body = dialect.continuing(body, state.provider_id)
        items = dialect.with_results(items, state.results, state.call_order) if state.results else items
    items, body = dialect.followed_by(items, progress.rounds_to_replay), progress.reply.next_request(body)
    if refused := progress.fit.refused_fields:
        theirs = set(map(id, conversation.items))
        items = [item if id(item) in theirs else {k: v for k, v in item.items() if k not in refused} for item in items]
    if len(items) != len(conversation.items) or not all(map(operator.is_, items, conversation.items)):
        body = {**body, dialect.history_key: items}
    if tools:
        body = dialect.with_tools(body, registry.specs(tools, prepared.tools.version))
    if must_answer:
        body = dialect.force_answer(body)
    return None if body is conversation.body else jsonio.dumps(body)


def commit(prepared: Prepared, progress: Progress, *, finished: bool) -> Decision:
    """Store the turn, its replay record and its receipt in one transaction, if the policy still allows it."""
    context = prepared.context
    rows = build_rows(prepared, progress, finished=finished)
    entry = Entry(
        rows=rows if context.may_write else rows.without_changes_to_memory(),
        sessions=context.sessions,
        places=(context.workspace, *context.folders),
        header=context.header,
        granted=context.granted,
    )
    return saving.save(
        context.services, context.owner, entry, exposure_of(prepared, progress), is_away=prepared.is_offline
    )
