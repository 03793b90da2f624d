"""Explains a receipt in words."""

from gateway.core.records import Memory, Mention, Receipt, Sent, Turn, View
from gateway.core.times import iso_time
from gateway.memory import lookup, statements
from gateway.memory.held_back import UNDER_THE_GATE, HeldBack, held_back
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.write.scan import screened
from gateway.recall.render import item_lines, one_line

QUOTE_CHARS = 160
_NOT_KEPT = "The text that was sent is no longer kept. What follows is as it is stored now."
_NOT_SHOWN = "`memory-gateway why` shows the text that was sent. What follows is as it is stored now."


def explain(services: Services, owner: OwnerMemory, receipt: Receipt, view: View) -> list[str]:
    """Return the lines that `why` prints for a receipt."""
    mentions = (*receipt.recalled, *receipt.passed_over)
    held = held_back(services, owner, receipt)
    records = lookup.records(owner, [*receipt.profile, *(each.id for each in mentions), *(each.id for each in held)])

    sent = receipt.sent if receipt.sent and _may_show(owner, receipt.sent, view) else None
    as_sent = dict(zip(receipt.recalled, item_lines(sent.block), strict=False)) if sent else {}

    def quote(id: str, words: tuple[str, ...] = ()) -> str:
        record = records.get(id)
        if record is None or not view.sees(record):
            return f"{id} ({'gone' if record is None else 'not shown here'})"
        text = record.content if isinstance(record, Memory) else f"{record.words}\n{record.reply}"
        start = max(0, text.lower().find(words[0].lower()) - QUOTE_CHARS // 2) if words else 0
        return f"{id} {screened(one_line(text[start : start + QUOTE_CHARS]), True)}"

    def statements_of(id: str) -> list[str]:
        found = (each for each in statements.standing_in(owner, id, view) if not each.statement.is_risky)
        return [f"- {each.id} {screened(one_line(each.statement.text), True)}" for each in found] or [f"- {quote(id)}"]

    def holding(item: HeldBack) -> list[str]:
        matched = f"; on {', '.join(item.words)}" if item.words else ""
        is_muted = isinstance(record := records.get(item.id), Turn) and record.silenced_by
        is_withdrawn = is_muted or (isinstance(record, Memory) and record.status != "active")
        text = item.id if is_withdrawn and not view.all_memories else quote(item.id, item.words)  # not back into a chat
        return [f"- {text}", f"  {one_line(item.reason + matched)}", f"  {one_line(item.remedy)}"]

    def section(title: str, items: tuple[Mention, ...]) -> list[str]:
        lines = [title] if items else []
        for item in items:
            matched = f"; on {', '.join(item.words)}" if item.words else ""
            text = f"{item.id} {as_sent[item]}" if item in as_sent else quote(item.id, item.words)
            lines += [f"- {text}", f"  {item.reason}{one_line(matched)}"]
        return lines

    pinned = [id for id in receipt.profile if not id.startswith("t_")]
    standing = [line for id in receipt.profile if id not in pinned for line in statements_of(id)]
    is_gated = not receipt.recalled and any(each.reason.startswith("could be chance") for each in receipt.passed_over)
    was_given_text = bool(receipt.chars or receipt.tool_calls)
    tokens = (f"{each.input} in ({each.cached} cached), {each.output} out" for each in receipt.rounds)
    return [
        f"Receipt {receipt.id}, {iso_time(receipt.time)}",
        one_line(f"Session: {', '.join(receipt.sessions)}. Workspace: {receipt.workspace or 'none'}."),
        *(_sent_lines(sent) if sent else [_NOT_SHOWN if receipt.sent else _NOT_KEPT] * was_given_text),
        *(["Profile:"] if pinned else []),
        *(f"- {quote(id)}" for id in pinned),
        *(["Standing statements (`profile drop ID` ends one):", *standing] if standing else []),
        *(
            section("Recalled:", receipt.recalled)
            or ["No item was recalled for its words." if was_given_text else "Nothing was recalled."]
        ),
        *section("Passed over:", receipt.passed_over),
        *([f"  What could be chance is under the gate. {UNDER_THE_GATE}"] if is_gated else []),
        *(["Held back:"] if held else []),
        *(line for item in held for line in holding(item)),
        *([f"Memory tools: {', '.join(receipt.tool_calls)}"] if receipt.tool_calls else []),
        *(f"Round {number}: {each}" for number, each in enumerate(tokens, start=1)),
        *(f"Note: {note}" for note in receipt.notes),
    ]


def _may_show(owner: OwnerMemory, sent: Sent, view: View) -> bool:
    """Whether the view sees every row that the text quotes. Nothing withdrawn goes back into a chat."""
    return view.all_memories or all(
        view.sees_memory(each) and each.status == "active"
        if isinstance(each, Memory)
        else view.sees_turn(each) and not each.silenced_by
        for each in lookup.records(owner, sent.quoted).values()
    )


def _sent_lines(sent: Sent) -> list[str]:
    lines = ["Sent to the model:", *(f"  {line}" for line in sent.block.split("\n"))] if sent.block else []
    for each in sent.results:
        when = "which goes with the next request" if each.is_deferred else "as sent"
        lines += [f"Result of {each.tool}, {when}:", f"  {each.text}"]
    return lines
