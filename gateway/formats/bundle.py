"""The v1 bundle of dsh-long-term-memory, and memories as Markdown. Both hold only what is in use."""

import json
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator

from gateway.core.records import SCOPES, Memory
from gateway.core.text import inert_markdown

FORMATS = {"json": "json", "bundle": "json", "markdown": "markdown", "md": "markdown"}


def format_named(name: object) -> str:
    """Return "json" or "markdown", for either name of each."""
    if (found := FORMATS.get(str(name).strip().lower())) is None:
        raise ValueError("the formats are json and markdown")
    return found


Format = Annotated[Literal["json", "markdown"], BeforeValidator(format_named)]


def render(memories: Sequence[Memory], format: str) -> str:
    return _as_bundle(memories) if format_named(format) == "json" else _as_markdown(memories)


def _as_bundle(memories: Sequence[Memory]) -> str:
    records = [{"scope": memory.scope, "content": memory.content, "tags": memory.tags} for memory in memories]
    text = json.dumps({"version": 1, "records": records}, ensure_ascii=False, indent=2) + "\n"
    return text.encode("utf-8", "backslashreplace").decode()  # half an emoji becomes its JSON escape


def _as_markdown(memories: Sequence[Memory]) -> str:
    lines = ["# Long-term memory export"]
    for scope in SCOPES:
        if entries := [memory for memory in memories if memory.scope == scope]:
            lines += ["", f"## {scope}", ""]
        for memory in entries:
            text = memory.content + (f" [{', '.join(memory.tags)}]" if memory.tags else "")
            # Later lines are quoted, so that none can pose as a heading or as another memory.
            lines.append("- " + "\n  > ".join(map(inert_markdown, text.splitlines())))
    return "\n".join(lines).encode("utf-8", "backslashreplace").decode() + "\n"
