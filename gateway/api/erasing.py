"""Erasing for good, with a look first at what would go."""

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.shapes import Moment, Strict, excerpt
from gateway.core.errors import BadInput
from gateway.memory.withdraw import erase

SAMPLES = 20
SAMPLE_CHARS = 200


class Erasure(Strict):
    """Give one of `ids`, `session`, `before` and `text`."""

    ids: tuple[str, ...] = Field(default=(), description="A memory takes its versions and the turns that stated it.")
    session: str | None = None
    before: Moment = None
    text: str | None = None
    turns_only: bool = Field(default=False, description="With `session` or `before`: the memories stay.")
    confirm: bool = Field(default=False, strict=True, description="Without it, nothing is erased.")


class Erased(BaseModel):
    erased: bool
    counts: dict[str, int] = Field(description="What went, or would go, by kind of record.")
    samples: list[str] = Field(description="Before it is confirmed: the starts of some texts that would go.")
    problems: list[str] = Field(description="Copies that may be left. The same erase again retries them.")
    out_of_reach: list[str]


def erase_records(call: Call, given: Erasure) -> Erased:
    """Show what an erase would remove or, with `confirm`, remove it from every copy. It cannot be undone."""
    services, owner = call.services, call.owner
    if sum(each is not None for each in (given.ids or None, given.session, given.before, given.text)) != 1:
        raise BadInput("Give one of ids, session, before and text.")
    plan = erase.plan(owner, erase.Selection(**given.model_dump(exclude={"confirm"})))
    if given.confirm:
        done = erase.carry_out(services, owner, plan, "api")
        return Erased(
            erased=True, counts=done.counts, samples=[], problems=done.problems, out_of_reach=done.out_of_reach
        )
    texts = [*(each.content for each in plan.memories), *(each.words or each.reply for each in plan.turns)]
    return Erased(
        erased=False,
        counts=plan.counts(),
        samples=[excerpt(text, (), SAMPLE_CHARS) for text in texts[:SAMPLES]],
        problems=[],
        out_of_reach=[*erase.OUT_OF_REACH, *[erase.OUT_OF_REACH_WHEN_SHARED] * services.is_shared],
    )
