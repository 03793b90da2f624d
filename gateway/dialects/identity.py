"""Whose request this is: its agent, session ids, working directory, and whether a person is speaking."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from gateway.core.jsonio import Json, top_level_keys
from gateway.dialects.agents import AGENTS, UNKNOWN, Agent
from gateway.dialects.base import mapping, parse_object, string
from gateway.dialects.words import splitter

Headers = Mapping[str, str]  # looked up without regard to case

MAX_NAME = 512


def _from_every_row(column: str) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(each for agent in (UNKNOWN, *AGENTS) for each in getattr(agent, column)))


_SESSION_HEADERS, _SESSION_FIELDS = _from_every_row("session_headers"), _from_every_row("session_fields")
_PARENT_HEADERS, _PARENT_FIELDS = _from_every_row("parent_headers"), _from_every_row("parent_fields")
_PARENT_TEXTS, _SUBAGENT_HEADERS = _from_every_row("parent_texts"), _from_every_row("subagent_headers")
_DIRECTORY_FIELDS, _DIRECTORY_TEXTS = _from_every_row("directory_fields"), _from_every_row("directory_texts")
_SIDE_HEADERS, _SIDE_PROMPTS = _from_every_row("side_headers"), _from_every_row("side_prompts")
_SUBAGENT_PROMPTS = _from_every_row("subagent_prompts")
_PARENT_STARTS = tuple(text.partition("…")[0] for text in _PARENT_TEXTS)
_NAMING_KEYS = frozenset(path.partition(".")[0] for path in (*_SESSION_FIELDS, *_PARENT_FIELDS))
_NAMING_TEXTS = tuple({text.encode() for text in _PARENT_STARTS})
_JSON_STRING = r'"(?:[^"\\\n]|\\.){0,1024}+"'
_ABSOLUTE_PATH = re.compile(r"[/~\\]|[A-Za-z]:[/\\]")
_STRETCH_SEARCHED = 65_536  # from the first mention of a cue, which may be in a project's own instructions


def recognise(headers: Headers, system: Sequence[str] = ()) -> Agent:
    user_agent = headers.get("user-agent", "").lower()
    for agent in AGENTS:
        if user_agent.startswith(agent.user_agents) or (
            agent.headers and any(map(headers.__contains__, agent.headers))
        ):
            return agent
    if not system:
        return UNKNOWN
    return next((agent for agent in AGENTS if _any_starts(system, agent.prompts)), UNKNOWN)


def may_name_session(raw: bytes) -> bool:
    """Whether the body is worth parsing for an id. This is several times quicker than reading it."""
    keys = top_level_keys(raw)
    return keys is None or not _NAMING_KEYS.isdisjoint(keys) or any(map(raw.__contains__, _NAMING_TEXTS))


def session_ids(headers: Headers, body: Json) -> list[str]:
    """Return the ids that the agent sent, the most specific last."""
    return _names([*_fields(body, _SESSION_FIELDS), *map(headers.get, _SESSION_HEADERS)])


def conversation_id(headers: Headers, body: Json) -> str:
    """Return the agent's own id of this conversation, or "". A cache key is none, since many may share one."""
    return "".join(session_ids(headers, {**body, "prompt_cache_key": None})[-1:])


def parent_ids(headers: Headers, body: Json, own_texts: Sequence[str]) -> list[str]:
    ids = [*map(headers.get, _PARENT_HEADERS), *_fields(body, _PARENT_FIELDS)]
    if notices := [text for text in own_texts if text.startswith(_PARENT_STARTS)]:  # not a file that mentions one
        ids.append(next(_values(_PARENT_TEXTS, notices), ""))
    return _names(ids)


def is_subagent(headers: Headers, system: Sequence[str]) -> bool:
    return any(name in headers for name in _SUBAGENT_HEADERS) or _any_starts(system, _SUBAGENT_PROMPTS)


def is_side_request(agent: Agent, headers: Headers, system: Sequence[str], last_texts: Sequence[str]) -> bool:
    marked = any(held in value.replace(" ", "") for name, held in _SIDE_HEADERS if (value := headers.get(name)))
    return marked or _any_starts(system, _SIDE_PROMPTS) or any(map(splitter(agent.name).is_side_text, last_texts))


def directory(agent: Agent, body: Json, own_texts: Sequence[str]) -> str:
    """Return the first working directory that the agent names, so that a conversation keeps its workspace."""
    given = next(filter(None, _fields(body, _DIRECTORY_FIELDS)), "")
    named = _values(agent.directory_texts or _DIRECTORY_TEXTS, own_texts)
    return given or next(filter(_ABSOLUTE_PATH.match, named), "")


def _any_starts(texts: Sequence[str], starts: tuple[str, ...]) -> bool:
    return any(text[:400].lstrip().startswith(starts) for text in texts)


def _names(values: Sequence[str | None]) -> list[str]:
    if not any(values):
        return []
    return list(dict.fromkeys(name[:MAX_NAME] for value in values if value and (name := value.strip())))


def _fields(body: Json, paths: Sequence[str]) -> list[str]:
    return [_field(body, path) for path in paths if path.partition(".")[0] in body] if body else []


def _field(body: Json, path: str) -> str:
    value: Any = body
    for key in path.split("."):
        value = mapping(parse_object(value) if isinstance(value, str) else value).get(key)
    return string(value)


def _values(cues: Sequence[str], texts: Sequence[str]) -> Iterator[str]:
    for text in texts:
        for cue in cues:
            if (at := text.find(cue.partition("…")[0])) < 0:
                continue
            for found in _with_value(cue).finditer(text, at, at + _STRETCH_SEARCHED):
                with suppress(ValueError):
                    yield json.loads(found[1]) if found[1] else found[2].strip()


@cache
def _with_value(cue: str) -> re.Pattern[str]:
    """Compile a cue. Its value is a JSON string, or runs to the rest of the cue, or to the end of its line."""
    before, _, after = cue.partition("…")
    end = rf"{re.escape(after)}(?![^\s<])" if after else r"(?=$|</)"
    return re.compile(rf"{re.escape(before)}(?:({_JSON_STRING})|([^\n<]{{1,1024}}?){end})", re.MULTILINE)
