"""Turns the client's history into the model's, by applying the replay records that belong to it."""

from collections.abc import Sequence
from dataclasses import dataclass

from gateway.core.jsonio import Json
from gateway.core.records import Placement, ReplayRecord
from gateway.dialects.base import Dialect
from gateway.dialects.conversation import Conversation, Step


@dataclass(slots=True)
class Slot:
    """A point in the history at which an earlier request may have ended."""

    request: str  # the fingerprint of the history up to there
    words: Step | None  # the message that request ended on, if it began a turn
    reply: Step | None
    record: ReplayRecord | None = None

    @property
    def is_answered(self) -> bool:
        """Whether the client holds the very reply that the record was made for."""
        return bool(self.record and self.reply and self.record.reply == self.reply.digest.hex())


def model_view(
    conversation: Conversation, slots: Sequence[Slot], block: str, placement: Placement, *, rounds: bool
) -> list[Json]:
    """Apply the slots' records, and add the new `block`. Without `rounds`, hidden rounds stay out."""
    dialect, items = conversation.dialect, list(conversation.items)
    if block:
        end = conversation.begun.start if conversation.begun else len(items)
        _add_block(dialect, items, block, placement, conversation.steps[-1], end)
    # From the end, so that the steps' positions stay true.
    still_signed: int | None = None  # how many items come after the latest removal of signed reasoning
    for slot in reversed(slots):
        if (record := slot.record) is None:
            continue
        if slot.reply and slot.is_answered:
            start, end = slot.reply.start, slot.reply.end
            if record.omitted and slot.words:
                del items[start:end]
                if dialect.read(items[slot.words.start]).role == "user":  # a tool's result must stay
                    rest = dialect.without_words(items[slot.words.start], slot.words.text)
                    items[slot.words.start : slot.words.end] = [rest] if rest else []
                continue
            if rounds and record.rounds and record.dialect == dialect.name:
                following = items[end:]
                if record.results:
                    following = dialect.with_results(following, record.results, record.call_order)
                items[start:] = [*dialect.standing_in(record.rounds, items[start:end]), *following]
        if record.unsigned and still_signed is None and (step := slot.reply or slot.words):
            still_signed = len(items) - step.start
        if record.block and (step := slot.reply if record.placement == "after-results" else slot.words):
            _add_block(dialect, items, record.block, record.placement, step, step.start)
    if still_signed is None:
        return items
    split = len(items) - still_signed
    return [*without_signed(dialect, items[:split]), *items[split:]]


def _add_block(dialect: Dialect, items: list[Json], block: str, placement: Placement, words: Step, end: int) -> None:
    """Put it on the message of `words`, or after the results with which a request ended at `end`."""
    if placement == "after-results":
        items[end - 1 : end] = dialect.after_results(items[end - 1], block)
    elif dialect.read(items[words.start]).role != "user":  # the words came in a tool's result
        items[words.start : words.end] = dialect.after_results(items[words.start], block)
    else:
        items[words.start] = dialect.with_block(items[words.start], block, before=placement == "before-words")


def without_signed(dialect: Dialect, items: Sequence[Json]) -> list[Json]:
    return [kept for item in items if (kept := dialect.without_signed(item)) is not None]
