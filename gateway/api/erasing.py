"""Erasing for good, with a look first at what would go."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.shapes import Moment, Strict, excerpt
from gateway.core.errors import BadInput
from gateway.core.records import Memory, Turn
from gateway.memory.withdraw import erase
from gateway.memory.withdraw.links import text_of
from gateway.memory.withdraw.plan import Entry, Selection

SAMPLES = 20
LISTED = 200
SAMPLE_CHARS = 200


class Erasure(Strict):
    """Give one of `ids`, `session`, `before` and `text`."""

    ids: tuple[str, ...] = Field(default=(), description="A memory takes its versions and the turns that stated it.")
    session: str | None = None
    before: Moment = None
    text: str | None = None
    turns_only: bool = Field(default=False, description="With `session` or `before`: the memories stay.")
    keep: tuple[str, ...] = Field(default=(), description="Ids from the preview to leave as they are.")
    confirm: bool = Field(default=False, strict=True, description="Without it, nothing is erased.")


class Affected(BaseModel):
    id: str
    type: Literal["memory", "turn"]
    reason: str
    linked: bool = Field(description="A link led to it, so `keep` can leave it out.")
    text: str = Field(description="Its start. Empty once it is erased.")
    reply: str = Field(description="The start of a turn's reply, likewise.")


class Erased(BaseModel):
    erased: bool
    counts: dict[str, int] = Field(description="What went, or would go, by kind of record.")
    samples: list[str] = Field(description="Before it is confirmed: the starts of some texts that would go.")
    taken: list[Affected] = Field(description="The memories and turns that go, up to 200, those found by a link first.")
    muted: list[Affected] = Field(description="Turns that may repeat it. They are kept out of recall, and not erased.")
    stays: list[Affected] = Field(description="Related rows that are left as they are.")
    problems: list[str] = Field(description="Copies that may be left. The same erase again retries them.")
    out_of_reach: list[str]


def erase_records(call: Call, given: Erasure) -> Erased:
    """Show what an erase would remove or, with `confirm`, remove it from every copy. It cannot be undone."""
    services, owner = call.services, call.owner
    if sum(each is not None for each in (given.ids or None, given.session, given.before, given.text)) != 1:
        raise BadInput("Give one of ids, session, before and text.")
    plan = erase.preview(services, owner, Selection(**given.model_dump(exclude={"confirm"})))
    done = erase.carry_out(services, owner, plan, "api") if given.confirm else None
    texts = [] if done else [*map(text_of, plan.memories), *map(text_of, plan.turns)][:SAMPLES]
    return Erased(
        erased=given.confirm,
        counts=done.counts if done else plan.counts(),
        samples=[excerpt(text, (), SAMPLE_CHARS) for text in texts],
        taken=_listed(plan.linked_first(), with_text=not done),
        muted=_listed(plan.muted.values()),
        stays=_listed(plan.stays.values()),
        problems=done.problems if done else [],
        out_of_reach=erase.out_of_reach(services),
    )


def _listed(entries: Iterable[Entry], *, with_text: bool = True) -> list[Affected]:
    return [
        Affected(
            id=record.id,
            type="memory" if isinstance(record, Memory) else "turn",
            reason=reason,
            linked=bool(cause),
            text=excerpt(text_of(record), (), SAMPLE_CHARS) if with_text else "",
            reply=excerpt(record.reply, (), SAMPLE_CHARS)
            if with_text and isinstance(record, Turn) and record.words
            else "",
        )
        for record, reason, cause in list(entries)[:LISTED]
    ]
