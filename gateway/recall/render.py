"""The `<long_term_memory>` block, and the lines in which any stored text is shown to a model.

The block is in plain sentences: small models recite labels and ids, and pass over what they are attached to.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gateway.core.lifetimes import is_expired
from gateway.core.records import Memory, Side, Turn, TurnCard
from gateway.core.times import local_day
from gateway.recall.hits import Quote

ABOUT, REQUESTS, LEFT_OFF = "About the user:", "Standing requests:", "Where you left off:"
RELATED, CHANGED = "Related:", "Changed since you saw it:"
REMINDER = "Many past turns are unread: when you have answered, call memory_consolidate and save what matters."

_OPENING = "What the user told you in earlier conversations. Follow what applies, unless they now ask otherwise."
_HOW_TO_FIX = " If a line is wrong, fix it with memory_correct."
_NAMED_CHARS = 40  # of a line, by which a notice names it
_SAVED_BY = {
    "person": "the user saved",
    "file": "the user saved",
    "model": "you noted",
    "import": "an imported note says",
    "linked-file": "a file in the project says",
    "": "a saved note says",
}
_OWN_TAG = re.compile(r"[<＜﹤](?=[\W_]{0,20}long[\W_]{0,9}term)", re.IGNORECASE)
_STRAIGHT_QUOTES = str.maketrans("“”", '""')


@dataclass(frozen=True, slots=True)
class Style:
    now: float
    screen: Callable[[str], str]  # the injection scan
    with_ids: bool = False  # the model has tools that take them

    def line(self, quotes: Sequence[Quote], *, dated: bool = True) -> str:
        """Write an item as one line that says who said each part, and which part to go by."""
        parts, before = [], None
        for quote in quotes:
            is_new_record = before is None or before.record.id != quote.record.id
            lead = self._lead(quote, before, dated=dated) if is_new_record else ""
            speaker = _speaker(quote)
            speaker = speaker if lead.endswith(", ") else speaker[0].upper() + speaker[1:]
            id = f" [{quote.record.id}]" if self.with_ids and is_new_record else ""
            parts.append(f"{lead}{speaker}{id}: {self._quoted(quote.text)}{self._caveat(quote.record)}")
            before = quote
        return "- " + one_line(" ".join(parts))

    def notice(self, record: Memory | Turn, replacement: Memory | None) -> str:
        """Say that something shown earlier no longer holds. It is named by how it begins, so it needs no id."""
        text = record.content if isinstance(record, Memory) else record.words or record.reply
        start = self.screen(text)[:_NAMED_CHARS] + "…" * (len(text) > _NAMED_CHARS)
        named = f"{self._quoted(start)}{f' [{record.id}]' if self.with_ids else ''}"
        if replacement is None:
            return "- " + one_line(f"{named} was withdrawn; do not use it.")
        new_id = f" [{replacement.id}]" if self.with_ids else ""
        return "- " + one_line(f"{named} was corrected; go by this{new_id}: {self._quoted(replacement.content)}")

    def _lead(self, quote: Quote, before: Quote | None, *, dated: bool) -> str:
        day = local_day(min(quote.record.time, self.now))
        if before is None:
            return f"On {day}, " if dated else ""
        if quote.role == "amendment":
            return f"Later ({day}), and go by this, "
        return "In the end, " if quote.role == "ending" and before.role != "ending" else "Then, "

    def _quoted(self, text: str) -> str:
        # With no such marks inside it, stored text cannot end its quotation and pose as another speaker's.
        return f"“{self.screen(text).translate(_STRAIGHT_QUOTES)}”"

    def _caveat(self, record: Memory | Turn | TurnCard) -> str:
        notes = _notes(record, self.now, with_ids=self.with_ids) if isinstance(record, Memory) else []
        return f" ({'; '.join(notes)})" if notes else ""


def block(sections: Mapping[str, Sequence[str]], *, remind: bool = False, can_correct: bool = False) -> str:
    """Join the lines under their headings. Return "" if there are none."""
    lines = [line for heading, lines in sections.items() if lines for line in (heading, *lines)] + [REMINDER] * remind
    if not lines:
        return ""
    return "\n".join(["<long_term_memory>", _OPENING + _HOW_TO_FIX * can_correct, *lines, "</long_term_memory>"])


def item_lines(text: str) -> list[str]:
    """Return a block's line for each recalled item, in order and without its dash."""
    lines, heading = [], ""
    for line in text.split("\n"):
        if not line.startswith("- "):
            heading = line
        elif heading in (LEFT_OFF, RELATED):
            lines.append(line[2:])
    return lines


def one_line(text: str) -> str:
    """Escape a text so that it can neither start a line of its own nor close the block."""
    return _OWN_TAG.sub("&lt;", " ⏎ ".join(filter(None, (line.strip() for line in text.splitlines()))))


def listed(record: Memory | Turn, side: Side | None, text: str, now: float) -> str:
    """Write a record as a line of a list for the person, with its id."""
    if isinstance(record, Memory):
        time, notes = record.time, [f"{record.scope} {record.kind}", *_notes(record, now, with_ids=True)]
    else:
        time = record.reply_time or record.time if side == "reply" else record.time
        notes = [f"{_name(record, side or 'words')} said"]
    return "- " + one_line(f"[{record.id}, {local_day(time)}, {', '.join(notes)}] {text}")


def _speaker(quote: Quote) -> str:
    record = quote.record
    if isinstance(record, Memory):
        return _SAVED_BY[record.provenance.author]
    if isinstance(record, Turn) and quote.side and (record.speaker if quote.side == "words" else record.reply_speaker):
        return f"{_name(record, quote.side)} said"
    return "the user said" if quote.side == "words" else "you answered"


def _name(turn: Turn, side: Side) -> str:
    return re.sub(r"[\[\]“”:]", "", turn.said_by(side))[:60]


def _notes(memory: Memory, now: float, *, with_ids: bool) -> list[str]:
    notes = ["may be out of date, ask"] if is_expired(memory, now) else []
    if memory.conflicts:
        notes.append(f"conflicts with {' '.join(memory.conflicts) if with_ids else 'another note'}")
    if memory.status != "active":
        notes.append(f"superseded by {memory.superseded_by}" if memory.superseded_by else memory.status)
    elif memory.valid_until is not None:
        notes.append(f"valid until {local_day(memory.valid_until - 1)}")
    return notes
