"""What memory does for one request: replay and recall before it, and the keeping of its reply after.

Everything here may wait for the store, so it runs off the event loop.
"""

import operator
import time
from dataclasses import replace

from gateway.core.jsonio import Json
from gateway.core.records import CLASH_NOTE, SIDE_NOTE, Receipt, ReplayRecord, ToolResult, Turn, new_id
from gateway.dialects.base import Reply
from gateway.dialects.conversation import Conversation, reply_fingerprint
from gateway.dialects.replay import Slot, model_view, without_signed
from gateway.memory import archive, consolidation, injection, replay
from gateway.memory.write.redact import redact
from gateway.proxy import turns
from gateway.recall.text.terms import turn_terms
from gateway.store.rows import Reader, Writer
from gateway.store.tables import RECEIPTS, TOMBSTONES
from gateway.tools import commands, registry
from gateway.tools.context import Caller


class Exchange:
    def __init__(self, caller: Caller, conversation: Conversation, reader: Reader, upstream: str) -> None:
        self.caller = caller
        self.conversation = conversation
        self.dialect = conversation.dialect
        self.upstream = upstream
        self.now = time.time()
        self.receipt_id = new_id("r")
        self._seq_at_start = caller.owner.catalog.version.seq

        self.past = replay.look_up(caller.owner, reader, conversation, caller.workspace, caller.sessions, self.now)
        self._slots = self._slots_in_force()
        self._edits = [edit for edit in (self.past.provider_state, *(slot.record for slot in self._slots)) if edit]
        self._parent = self.past.records[-1] if self.past.records else None
        self._fixed_tools, self.tools = self._choose_tools()

        steps = conversation.steps
        self._is_new_turn = bool(steps) and steps[-1].kind == "words" and not conversation.side_request
        self.is_command = self._is_new_turn and not conversation.subagent and commands.is_command(steps[-1].text)
        self.words = (
            redact(turns.new_words(conversation, self.past)) if self._is_new_turn and not self.is_command else ""
        )
        self._place = None
        if caller.can_write() and not self.is_command:
            self._place = turns.find_place(caller, reader, conversation, self.past, self.words, self.now)
        caller.turn = self._place.turn.id if self._place else None
        caller.marks.update(self._parent.reading if self._parent and not self._is_new_turn else {})

        self.rounds: list[Json] = []  # the hidden rounds so far, and at the end the last one too
        self.results: list[ToolResult] = []  # that wait for the client's own
        self.unsent: list[ToolResult] = []  # of the last round, if the provider was not asked again
        self.tool_calls: list[str] = []
        self._unsigned = False
        self.due = self._recall(reader)

    def request(self) -> Json:
        """The body for the provider: the client's own object if nothing is added."""
        conversation, dialect, kept = self.conversation, self.dialect, self.past.provider_state
        items = model_view(conversation, self._slots, self.due.block, rounds=bool(self.tools))
        if self._unsigned:
            items = without_signed(dialect, items)
        body = conversation.body
        if kept:
            body = dialect.continuing(body, kept.provider_id)
            items = dialect.with_results(items, kept.results, kept.call_order) if kept.results else items
        items += self.rounds
        unchanged = len(items) == len(conversation.items) and all(map(operator.is_, items, conversation.items))
        if not unchanged:
            body = {**body, dialect.history_key: items}
        return dialect.with_tools(body, registry.specs(self.tools)) if self.tools else body

    def said_before_retry(self) -> str:
        """The text of the first try's rounds. The model takes it as said, but the client never got it whole."""
        entries = map(self.dialect.read, self.rounds)
        return "\n\n".join(filter(None, ("".join(each.texts) for each in entries if each.role == "assistant")))

    def drop_signed_reasoning(self) -> bool:
        """False if there is none to drop."""
        before = self.request()
        self._unsigned, self.rounds = True, without_signed(self.dialect, self.rounds)
        dropped = self.request() != before
        if dropped:
            self.caller.notes.append("the provider rejected signed reasoning, so it was removed")
        return dropped

    def keep(self, reply: Reply, *, finished: bool, archive_reply: bool) -> None:
        """Stores the turn, the replay record and the receipt in one transaction."""
        caller, owner = self.caller, self.caller.owner
        turn = None
        if self._place:
            earlier = (id for edit in self._edits for id in edit.shown)
            text = self.conversation.prefill + reply.spoken if archive_reply else ""
            turn = self._place.with_reply(text, (*earlier, *self.due.shown, *caller.shown))
            if not finished:  # a try that fails must not cost the reply that an earlier one gave
                turn = self._place.replaces or turn
        terms = turn_terms(turn) if turn else b""
        edit, receipt = self._edit(reply, turn, finished), self._receipt(reply)
        if caller.services.is_shared:
            owner.refresh()  # an exclusion may have come through another replica
        if not (decision := caller.decision()).on:
            return
        with owner.writing() as tx:
            if tx.version().seq != self._seq_at_start:
                edit, receipt = replay.without_erased(tx, edit), _without_erased(tx, receipt)
                if turn and tx.get_many(TOMBSTONES, turn.shown):  # the reply may repeat what was just erased
                    turn = replace(turn, reply="", shown=())
                    terms = turn_terms(turn)
            if self._place and turn and (turn.words or turn.reply) and not decision.read_only:
                archive.save_turn(owner, tx, turn, terms, self._place.lookup)
            if not self.conversation.side_request:
                self._keep_edit(tx, edit, reply, finished)
            if not self.is_command:
                self._keep_receipt(tx, receipt)
            if finished and caller.may_write and not decision.read_only:
                used = (*self.due.profile, *(item.record.id for item in self.due.picked.items), *caller.used)
                injection.count_uses(owner, tx, used, self.now)
                if caller.marks and not reply.call_ids:
                    consolidation.mark_read(tx, caller.marks)

    def keep_receipt_only(self, reply: Reply) -> None:
        """For a request that the provider did not accept."""
        self.caller.notes.append("the provider gave no reply, so nothing was archived")
        with self.caller.owner.writing() as tx:
            self._keep_receipt(tx, _without_erased(tx, replace(self._receipt(reply), turn=None)))

    def _slots_in_force(self) -> list[Slot]:
        """Without replay, only the current turn's edits are applied, and the omissions."""
        if self.caller.settings.recall.replay:
            return self.past.slots
        starts = [step.start for step in self.conversation.steps if step.kind == "words"]
        return [
            slot
            for slot in self.past.slots
            if (slot.record and slot.record.omitted) or (slot.reply and slot.reply.start > max(starts, default=-1))
        ]

    def _choose_tools(self) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
        """The conversation's list, and what this request gets."""
        body, settings, notes = self.conversation.body, self.caller.settings.tools, self.caller.notes
        fixed = self._parent.tools if self._parent else None
        theirs = self.dialect.client_tools(body)
        if clash := sorted(set(theirs).intersection(registry.TOOL_NAMES)):
            notes.append(f"{CLASH_NOTE}: {', '.join(clash)}")
            return fixed, ()
        if settings.mode == "never" or not (theirs or settings.mode == "always"):
            return fixed, ()
        if not self.dialect.can_take_tools(body):
            notes.append("no memory tools, because of several choices, a forced tool or structured output")
            return fixed, ()
        if fixed is None and not self.conversation.side_request:
            fixed = registry.offered(settings)
        return fixed, fixed or ()

    def _recall(self, reader: Reader) -> injection.Injection:
        caller, edits = self.caller, self._edits
        if (attempt := self.past.cut_short) and self.tools and attempt.dialect == self.dialect.name:
            # Going on from the calls that ran keeps a retry from running them again.
            caller.notes.append("a retry, which goes on after the memory calls of the first try")
            caller.marks.update(attempt.reading)
            self.rounds, self._unsigned = list(attempt.rounds), attempt.unsigned
            return injection.Injection(
                block=attempt.block, shown=attempt.shown, noticed=attempt.noticed, reminded=attempt.reminded
            )
        if not self.words:
            caller.notes.append(SIDE_NOTE if self.conversation.side_request else "no new words, so no new recall")
            return injection.Injection()
        steps = self.conversation.steps
        known = injection.AlreadyShown(
            shown=[id for edit in edits for id in edit.shown],
            noticed={id for edit in edits for id in edit.noticed},
            reminded=any(edit.reminded for edit in edits) or not self._place,
            turns={edit.turn for edit in self.past.records if edit.turn} | {caller.turn or ""},
            texts=[self.words, *(step.text for step in steps)],
            previous_words=next((step.text for step in reversed(steps[:-1]) if step.kind == "words"), ""),
            tools=self.tools,
        )
        return injection.due(caller.owner, reader, self.words, caller.view(), known, caller.settings, self.now)

    def _edit(self, reply: Reply, turn: Turn | None, finished: bool) -> ReplayRecord:
        caller, parent = self.caller, self._parent
        carried = None if self._is_new_turn or parent is None else parent.turn
        prefill = self.conversation.items[-1:] if self.conversation.prefill and self.rounds and finished else []
        return ReplayRecord(
            id="",
            time=self.now,
            request=self.past.head,
            reply=reply_fingerprint(self.conversation.prefill + reply.text, *reply.call_ids).hex() if finished else "",
            parent=next((slot.record.id for slot in reversed(self.past.slots) if slot.record), None),
            sessions=caller.sessions,
            workspace=caller.workspace,
            dialect=self.dialect.name,
            block=self.due.block,
            rounds=(*prefill, *self.rounds) if finished or not self.results else (),
            results=tuple(self.results),
            call_order=tuple(call.id for call in reply.rounds[-1].calls) if self.results else (),
            tools=self._fixed_tools,
            omitted=self.is_command,
            unsigned=self._unsigned,
            shown=tuple(dict.fromkeys((*self.due.shown, *caller.shown))) if not self.is_command else (),
            noticed=(*self.due.noticed, *caller.withdrawn),
            reminded=self.due.reminded,
            turn=turn.id if turn and (turn.words or turn.reply) else carried,
            turn_length=len(turn.reply) if turn else 0,
            reading=dict(caller.marks) if reply.call_ids or not finished else {},
        )

    def _keep_edit(self, tx: Writer, edit: ReplayRecord, reply: Reply, finished: bool) -> None:
        owner, body, kept = self.caller.owner, self.conversation.body, self.past.provider_state
        replay.store(owner, tx, edit)
        replay.touch(tx, self.past.records, self.now)
        if finished and (ids := self.dialect.provider_state_ids(body, reply)):
            provider_id = ids[-1]
            if self.is_command:  # the provider never saw it, so the next request skips back over it
                provider_id = kept.provider_id if kept else self.dialect.continues(body)
            owed = kept.results if kept and self.is_command else (*edit.results, *self.unsent)
            replay.store_provider_state(owner, tx, self.past, replace(edit, results=owed), ids, provider_id)

    def _receipt(self, reply: Reply) -> Receipt:
        return Receipt(
            id=self.receipt_id,
            time=self.now,
            sessions=self.caller.sessions,
            workspace=self.caller.workspace,
            agent=self.conversation.agent,
            upstream=self.upstream,
            turn=self.caller.turn,
            profile=self.due.profile,
            recalled=self.due.mentions(),
            passed_over=self.due.picked.passed_over,
            chars=len(self.due.block),
            tool_calls=tuple(self.tool_calls),
            rounds=tuple(round.usage for round in reply.rounds),
            notes=tuple(self.caller.notes),
        )

    def _keep_receipt(self, tx: Writer, receipt: Receipt) -> None:
        tx.put(RECEIPTS, receipt)
        cap = self.caller.settings.store.max_receipts
        if tx.seq % (1 + cap // 100) == 0:  # counting them each time would cost more than the rest
            tx.keep_newest(RECEIPTS, cap)


def _without_erased(tx: Writer, receipt: Receipt) -> Receipt:
    mentioned = [receipt.turn or "", *(each.id for each in (*receipt.recalled, *receipt.passed_over))]
    return replace(receipt, recalled=(), passed_over=()) if tx.get_many(TOMBSTONES, mentioned) else receipt
