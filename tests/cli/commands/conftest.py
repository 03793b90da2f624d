from asyncio import to_thread

import pytest


@pytest.fixture
def command(cli):
    """`cli`, for a test whose gateway runs in the same process."""
    return lambda *arguments, **options: to_thread(cli, *arguments, **options)


@pytest.fixture
def said(gateway):
    """Holds a conversation of one turn, and gives that turn's id."""

    async def say(words, workspace="shop", session="work"):
        await gateway.talk(prefix=f"/s/{session}" + f"/w/{workspace}" * bool(workspace)).say(words)
        return next(turn.id for turn in reversed(gateway.stored()) if turn.words == words)

    return say
