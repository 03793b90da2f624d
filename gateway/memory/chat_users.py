"""Which of a chat server's users is the person whose memory this is."""

from gateway.memory.owner_memory import OwnerMemory, put_state

_FIRST_USERS = "first-users"


def is_the_person(owner: OwnerMemory, session: str, user: str) -> bool:
    """Return whether `user` is the first that came under this session name, and record them if none has."""
    place, digest = owner.store.digest("session", session.casefold()), owner.store.digest("user", user)
    if place not in (owner.cached_state(_FIRST_USERS) or {}):
        with owner.writing() as tx:
            first_users = {place: digest} | (owner.cached_state(_FIRST_USERS) or {})
            put_state(tx, _FIRST_USERS, first_users)
        return first_users[place] == digest
    return bool(owner.cached_state(_FIRST_USERS)[place] == digest)
