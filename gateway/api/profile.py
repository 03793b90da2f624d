"""What opens each conversation: the saved profile and rules, and the standing statements."""

from pydantic import BaseModel, Field

from gateway.api.http import Call
from gateway.api.memories import Saved
from gateway.api.shapes import Done, Named, Record
from gateway.memory.statements import ProfileEntry


class Profile(BaseModel):
    entries: list[ProfileEntry] = Field(
        description="The saved ones first. A null `workspace` means everywhere. A `held` one stands only once kept."
    )


def entries(call: Call) -> Profile:
    """The saved profile and rules, and the standing statements, of every workspace."""
    return Profile(entries=call.actions().profile())


def drop(call: Call, given: Named) -> Done:
    """Stop a statement from standing. Its turn can still be recalled."""
    call.actions().drop_statement(given.id)
    return Done(ok=True)


def keep(call: Call, given: Named) -> Saved:
    """Save a statement as a memory, which holds in every workspace and takes its place."""
    result = call.actions().keep_statement(given.id)
    return Saved(ok=True, record=Record.of(call.owner.catalog.memories[result.effects[0].id]))
