"""Whose request this is: its agent, session ids, working directory, and whether a person is speaking."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from operator import itemgetter
from typing import Any

from gateway.core.jsonio import Json, top_level_keys
from gateway.dialects.agents import Agent, Agents, starting
from gateway.dialects.base import mapping, parse_object, string
from gateway.dialects.words import splitter

Headers = Mapping[str, str]  # looked up without regard to case

MAX_NAME = 512
_JSON_STRING = r'"(?:[^"\\\n]|\\.){0,1024}+"'
_ABSOLUTE_PATH = re.compile(r"[/~\\]|[A-Za-z]:[/\\]")
_STRETCH_SEARCHED = 65_536  # from the first mention of a cue, which may be in a project's own instructions


def recognise(agents: Agents, headers: Headers, openings: Sequence[str] = ()) -> Agent:
    """Name the client by its headers, else by its system messages and its first message."""
    known, user_agent = agents.by_name, headers.get("user-agent", "").lower()
    sent = {each for each in agents.every("headers") if _has(headers, each)}
    for agent in known.values():
        if user_agent.startswith(agent.user_agents) or not sent.isdisjoint(agent.headers):
            return agent
    if not _any_starts(openings, agents.every("prompts")):
        return known["unknown"]
    return next(agent for agent in known.values() if _any_starts(openings, agent.prompts))


def may_name_session(agents: Agents, raw: bytes) -> bool:
    """Whether the body is worth parsing for an id. This is several times quicker than reading it."""
    keys = top_level_keys(raw)
    naming_keys = {path.partition(".")[0] for path in (*agents.every("session_fields"), *agents.every("parent_fields"))}
    naming_texts = (text.partition("…")[0].encode() for text in agents.every("parent_texts"))
    return keys is None or not naming_keys.isdisjoint(keys) or any(map(raw.__contains__, naming_texts))


def session_ids(agents: Agents, headers: Headers, body: Json) -> list[str]:
    """Return the ids that the agent sent, the most specific last."""
    return _names([*_fields(body, agents.every("session_fields")), *map(headers.get, agents.every("session_headers"))])


def conversation_id(agents: Agents, headers: Headers, body: Json) -> str:
    """Return the agent's own id of this conversation, or "". A cache key is none, since many may share one."""
    return "".join(session_ids(agents, headers, {**body, "prompt_cache_key": None})[-1:])


def parent_ids(agents: Agents, headers: Headers, body: Json, own_texts: Sequence[str]) -> list[str]:
    ids = [*map(headers.get, agents.every("parent_headers")), *_fields(body, agents.every("parent_fields"))]
    starts = tuple(text.partition("…")[0] for text in agents.every("parent_texts"))
    if notices := [text for text in own_texts if text.startswith(starts)]:  # not a file that mentions one
        ids.append(next(_values(agents.every("parent_texts"), notices), ""))
    return _names(ids)


def is_subagent(agents: Agents, headers: Headers, system: Sequence[str]) -> bool:
    return any(name in headers for name in agents.every("subagent_headers")) or _any_starts(
        system, agents.every("subagent_prompts")
    )


def is_side_request(
    agents: Agents, agent: Agent, headers: Headers, system: Sequence[str], last_texts: Sequence[str]
) -> bool:
    marked = any(
        held in value.replace(" ", "") for name, held in agents.every("side_headers") if (value := headers.get(name))
    )
    by_text = map(splitter(agent.name, agents).is_side_text, last_texts)
    return marked or _any_starts(system, agents.every("side_prompts")) or any(by_text)


def directory(agents: Agents, agent: Agent, body: Json, own_texts: Sequence[str]) -> str:
    """Return the first working directory that the agent names, so that a conversation keeps its workspace."""
    given = next(filter(None, _fields(body, agents.every("directory_fields"))), "")
    texts = [text for text in own_texts if not starting(agent.project_texts).match(text)]
    if agent.directory_is_last:
        texts = [text[max(0, *map(text.rfind, map(_start_of, agent.directory_texts))) :] for text in texts]
    named = _values(agent.directory_texts or agents.every("directory_texts"), texts)
    return given or next(filter(_ABSOLUTE_PATH.match, named), "")


def story(agents: Agents, system: Sequence[str]) -> str | None:
    """Return the character of a role-play, "" if its system messages name none, and None if it is no role-play."""
    cues = agents.every("story_texts")
    if character := next(_values([cue for cue in cues if "…" in cue], system), None):
        return character
    return "" if any(cue in text for cue in cues for text in system) else None


def asks_to_continue(agents: Agents, texts: Sequence[str]) -> bool:
    return _any_starts(texts, agents.every("continue_texts"))


def _has(headers: Headers, wanted: str) -> bool:
    name, _, value = wanted.partition(": ")
    return name in headers and headers[name].startswith(value)


def _any_starts(texts: Sequence[str], starts: tuple[str, ...]) -> bool:
    return any(map(starting(starts).match, texts))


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
        for at, cue in sorted(((text.find(_start_of(cue)), cue) for cue in cues), key=itemgetter(0)):
            if at < 0:
                continue
            for found in _with_value(cue).finditer(text, at, at + _STRETCH_SEARCHED):
                with suppress(ValueError):
                    yield json.loads(found[1]) if found[1] else found[2].strip()


def _start_of(cue: str) -> str:
    return cue.partition("…")[0]


@cache
def _with_value(cue: str) -> re.Pattern[str]:
    """Compile a cue. Its value is a JSON string, or runs to the rest of the cue, or to the end of its line."""
    before, _, after = cue.partition("…")
    end = rf"{re.escape(after)}(?![^\s<])" if after else r"(?=$|</)"
    return re.compile(rf"{re.escape(before)}(?:({_JSON_STRING})|([^\n<]{{1,1024}}?){end})", re.MULTILINE)
