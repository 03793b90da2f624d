"""A small program on the openai-agents SDK: one prompt a start, with the conversation kept in its home."""

import sys
from pathlib import Path

from agents import Agent, Runner, SQLiteSession, function_tool


@function_tool
def tide() -> str:
    """The state of the tide."""
    return "low"


helper = Agent(name="helper", model="mock").as_tool("helper", "Takes on a small task.")
agent = Agent(name="main", instructions="Answer briefly.", model="mock", tools=[tide, helper])
session = SQLiteSession("only", Path.home() / "conversation.db")
print(Runner.run_sync(agent, sys.argv[1], session=session).final_output)
