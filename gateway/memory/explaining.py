"""Explains a receipt in words."""

from gateway.core.records import Memory, Mention, Receipt, View
from gateway.core.times import iso_time
from gateway.memory import lookup
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.write.scan import screened
from gateway.recall.render import one_line

QUOTE_CHARS = 160


def explain(owner: OwnerMemory, receipt: Receipt, view: View) -> list[str]:
    """Return the lines that `why` prints for a receipt."""
    mentions = (*receipt.recalled, *receipt.passed_over)
    ids = [*receipt.profile, *(each.id for each in mentions)]
    records = lookup.records(owner, ids)

    def quote(id: str, words: tuple[str, ...] = ()) -> str:
        record = records.get(id)
        if record is None or not (view.sees_memory(record) if isinstance(record, Memory) else view.sees_turn(record)):
            return f"{id} (gone)"
        text = record.content if isinstance(record, Memory) else f"{record.words}\n{record.reply}"
        start = max(0, text.lower().find(words[0].lower()) - QUOTE_CHARS // 2) if words else 0
        return f"{id} {screened(one_line(text[start : start + QUOTE_CHARS]), True)}"

    def section(title: str, items: tuple[Mention, ...]) -> list[str]:
        lines = [title] if items else []
        for item in items:
            matched = f"; on {', '.join(item.words)}" if item.words else ""
            lines += [f"- {quote(item.id, item.words)}", f"  {item.reason}{one_line(matched)}"]
        return lines

    tokens = (f"{each.input} in ({each.cached} cached), {each.output} out" for each in receipt.rounds)
    return [
        f"Receipt {receipt.id}, {iso_time(receipt.time)}",
        one_line(f"Session: {', '.join(receipt.sessions)}. Workspace: {receipt.workspace or 'none'}."),
        *(["Profile:"] if receipt.profile else []),
        *(f"- {quote(id)}" for id in receipt.profile),
        *(section("Recalled:", receipt.recalled) or ["Nothing was recalled."]),
        *section("Passed over:", receipt.passed_over),
        *([f"Memory tools: {', '.join(receipt.tool_calls)}"] if receipt.tool_calls else []),
        *(f"Round {number}: {each}" for number, each in enumerate(tokens, start=1)),
        *(f"Note: {note}" for note in receipt.notes),
    ]
