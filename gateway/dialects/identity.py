"""Whose request this is: its agent, session ids, working directory, and whether a person is speaking."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from gateway.dialects.agents import AGENTS, UNKNOWN, Agent
from gateway.dialects.base import mapping, parse_object, string
from gateway.ground.jsonio import Json

Headers = Mapping[str, str]  # looked up without regard to case

MAX_NAME = 512


def _from_every_row(column: str) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(each for agent in (UNKNOWN, *AGENTS) for each in getattr(agent, column)))


_SESSION_HEADERS, _SESSION_FIELDS = _from_every_row("session_headers"), _from_every_row("session_fields")
_PARENT_HEADERS, _PARENT_FIELDS = _from_every_row("parent_headers"), _from_every_row("parent_fields")
_PARENT_TEXTS, _SUBAGENT_HEADERS = _from_every_row("parent_texts"), _from_every_row("subagent_headers")
_DIRECTORY_FIELDS, _DIRECTORY_TEXTS = _from_every_row("directory_fields"), _from_every_row("directory_texts")
_SIDE_HEADERS, _SIDE_PROMPTS = _from_every_row("side_headers"), _from_every_row("side_prompts")
_SIDE_TEXTS = _from_every_row("side_texts")
_BODY_CUES = tuple(
    {f'"{path.partition(".")[0]}"'.encode() for path in (*_SESSION_FIELDS, *_PARENT_FIELDS)}
    | {text.encode() for text in _PARENT_TEXTS}
)
_VALUE = re.compile(r'"(?:[^"\\\n]|\\.){0,4096}+"|[^\n<]{1,4096}')
_END_OF_PATH = re.compile(r"\.(?: |$)|\) Files$")


def recognise(headers: Headers, system: Sequence[str] = ()) -> Agent:
    user_agent = headers.get("user-agent", "").lower()
    for agent in AGENTS:
        if user_agent.startswith(agent.user_agents) or any(name in headers for name in agent.headers):
            return agent
    return next((agent for agent in AGENTS if _any_starts(system, agent.prompts)), UNKNOWN)


def may_name_session(raw: bytes) -> bool:
    """Whether the body is worth parsing for an id. This is many times quicker than parsing it."""
    return any(cue in raw for cue in _BODY_CUES)


def session_ids(headers: Headers, body: Json) -> list[str]:
    """The most specific comes last."""
    return _names([*(_field(body, path) for path in _SESSION_FIELDS), *map(headers.get, _SESSION_HEADERS)])


def parent_ids(headers: Headers, body: Json, own_texts: Sequence[str]) -> list[str]:
    fields = (_field(body, path) for path in _PARENT_FIELDS)
    return _names([*map(headers.get, _PARENT_HEADERS), *fields, _value_after(_PARENT_TEXTS, own_texts)])


def is_subagent(headers: Headers) -> bool:
    return any(name in headers for name in _SUBAGENT_HEADERS)


def is_side_request(headers: Headers, system: Sequence[str], last_texts: Sequence[str]) -> bool:
    marked = any(value in headers.get(name, "").replace(" ", "") for name, value in _SIDE_HEADERS)
    return marked or _any_starts(system, _SIDE_PROMPTS) or _any_starts(last_texts, _SIDE_TEXTS)


def directory(body: Json, own_texts: Sequence[str]) -> str:
    """The first that the agent names, so that a conversation keeps its workspace."""
    given = next(filter(None, (_field(body, path) for path in _DIRECTORY_FIELDS)), "")
    return given or _value_after(_DIRECTORY_TEXTS, own_texts)


def _any_starts(texts: Sequence[str], starts: tuple[str, ...]) -> bool:
    return any(text[:400].lstrip().startswith(starts) for text in texts)


def _names(values: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(name[:MAX_NAME] for value in values if value and (name := value.strip())))


def _field(body: Json, path: str) -> str:
    value: Any = body
    for key in path.split("."):
        value = mapping(parse_object(value) if isinstance(value, str) else value).get(key)
    return string(value)


def _value_after(cues: Sequence[str], texts: Sequence[str]) -> str:
    for text in texts:
        for cue in cues:
            if (at := text.find(cue)) >= 0 and (value := _VALUE.match(text, at + len(cue))):
                with suppress(ValueError):
                    return string(json.loads(value[0]))
                return _END_OF_PATH.split(value[0].strip())[0]
    return ""
