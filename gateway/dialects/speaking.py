"""Some clients talk with the person through tools: a call holds the answer, and its result holds their next words."""

from collections.abc import Iterable, Iterator, Sequence

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.dialects.agents import Agent
from gateway.dialects.base import mapping, objects, parse_object, string, texts_of
from gateway.dialects.reply import Call
from gateway.dialects.words import Splitter


def said_aloud(agent: Agent, calls: Iterable[Call]) -> list[str]:
    """Return the text that the client shows of these calls."""
    spoken = ((call, agent.speaking_tools[call.name]) for call in calls if call.name in agent.speaking_tools)
    return [string(mapping(parse_object(call.arguments)).get(argument)).strip() for call, argument in spoken]


def words_in_results(agent: Agent, splitter: Splitter, items: Sequence[Json]) -> dict[int, list[str]]:
    """Return the person's words by the position of the item that holds them. No other tool's result is read."""
    asked: dict[str, Call] = {}
    found: dict[int, list[str]] = {}
    for at, item in enumerate(items if agent.speaking_tools else ()):
        asked |= {call.id: call for call in _calls(item)}  # some servers use the same id in every reply
        for id, text in _results(item):
            if (call := asked.get(id)) is None or call.name not in agent.speaking_tools:
                continue
            words = splitter.carried(text)
            if not words and call.name in agent.answer_tools and not _is_offered(text.strip(), call):
                words = "" if parse_object(text) else text.strip()  # an object is the tool's error
            if words:
                found.setdefault(at, []).append(words)
    return found


def _is_offered(answer: str, call: Call) -> bool:
    """Whether it is one of the model's own options, which the client may also pick when nobody is there."""
    values = mapping(parse_object(call.arguments)).values()
    return any(answer in value for value in values if isinstance(value, list))


# Such clients speak Chat Completions, Responses or Messages.


def _calls(item: Json) -> Iterator[Call]:
    for each in (item, *objects(item.get("tool_calls")), *objects(item.get("content"))):
        function = mapping(each.get("function")) or each
        if each.get("type") == "tool_use":
            yield Call(string(each.get("id")), string(each.get("name")), jsonio.dumps(each.get("input")).decode())
        elif "arguments" in function:
            id = string(each.get("call_id") or each.get("id"))
            yield Call(id, string(function.get("name")), string(function.get("arguments")))


def _results(item: Json) -> Iterator[tuple[str, str]]:
    for each in (item, *objects(item.get("content"))):
        if id := string(
            each.get("tool_call_id") or each.get("tool_use_id") or ("output" in each and each.get("call_id"))
        ):
            yield id, "\n".join(texts_of(each.get("content") or each.get("output")))
