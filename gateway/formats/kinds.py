"""Tells a format by the keys of its first values."""

from collections.abc import Iterable
from typing import Any

from gateway.formats.history.transcript import plain_key

# The first key that a value has names its format.
_TELLING = {
    "memorygateway": "export",
    "mapping": "ChatGPT",
    "chatmessages": "Claude",
    "role": "messages",
    "session": "messages",
    "content": "records",
    "来源": "collection",
    "conversationsmemory": "Claude's memories",
    "projectmemories": "Claude's memories",
    "datafiles": "Claude's index",
    "chat": "Open WebUI",
    "history": "Open WebUI",
}
_OF_A_MEMORY = {"scope", "tags", "hits"}
_OF_A_LOG = {"type", "event", "uuid", "sessionid", "timestamp", "ts", "sender", "speaker", "author", "message"}


def kind_of(values: Iterable[Any]) -> str:
    """Return the name of the format, or "". Lines with a `content` are memories only if none looks like a log's."""
    every = [set(map(plain_key, value)) for value in values if isinstance(value, dict)]
    kind = next((kind for keys in every for key, kind in _TELLING.items() if key in keys), "")
    is_a_log = any(keys & {*_OF_A_LOG, "role"} and not keys & _OF_A_MEMORY for keys in every)
    return "log" if kind == "records" and is_a_log else kind
