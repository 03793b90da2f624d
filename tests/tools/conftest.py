import json
import time

import pytest

from gateway.core.records import Turn, new_id
from gateway.memory import archive
from gateway.tools.context import RequestContext, ToolEffects
from gateway.tools.registry import run_tool


@pytest.fixture
def tool(services, owner):
    """Calls a tool as a model in the workspace `here` would, under the settings of the moment."""
    services.home.policy.write_text('{"allow": ["work"]}')

    def run(name, *, workspace="here", **arguments):
        settings = services.settings.current()
        context = RequestContext(
            services=services, owner=owner, settings=settings, sessions=("work",), workspace=workspace
        )
        text, is_error = run_tool(context, ToolEffects(), f"memory_{name}", json.dumps(arguments))
        result = json.loads(text)
        assert is_error == ("error" in result)
        return result

    return run


@pytest.fixture
def said(owner):
    """Archives a turn, and gives its id."""

    def add(words, reply="", **fields):
        turn = Turn(id=new_id("t"), words=words, reply=reply, **{"time": time.time(), "workspace": "here", **fields})
        archive.adopt_turns(owner, [turn], archive.Tally())
        return turn.id

    return add
