"""`pending`, `approve` and `reject`."""

from gateway.cli.environment import AsJson, Id, Owner, open_actions
from gateway.cli.output import print_json, print_table, say


def pending(owner_name: Owner = None, as_json: AsJson = False) -> None:
    """List the changes that wait for your approval."""
    actions = open_actions(owner_name)
    waiting = actions.pending()
    if as_json:
        return print_json(waiting)
    texts = {memory.id: memory.content for memory in actions.owner.memories()}
    rows = ((each.id, each.origin, each.text, "\n".join(texts.get(id, id) for id in each.ids)) for each in waiting)
    return print_table(("Id", "From", "Adds", "Withdraws"), rows, empty="Nothing is waiting.")


def approve(id: Id, owner_name: Owner = None) -> None:
    """Apply a pending change."""
    result = open_actions(owner_name).decide(id, approve=True)
    say(*(f"{each.kind.capitalize()} {each.id}".strip() + "." for each in result.effects))


def reject(id: Id, owner_name: Owner = None) -> None:
    """Drop a pending change."""
    say(f"Rejected {open_actions(owner_name).decide(id, approve=False).candidate}.")
