"""The dialects, and the rejections that they share."""

import re
from collections.abc import Mapping

from gateway.core.jsonio import Json
from gateway.dialects.base import Dialect, mapping
from gateway.dialects.chat.request import Chat
from gateway.dialects.gemini.request import Gemini
from gateway.dialects.messages.request import Messages
from gateway.dialects.ollama.request import Ollama
from gateway.dialects.responses.request import Responses

CHAT, RESPONSES, MESSAGES = Chat(), Responses(), Messages()
DIALECTS = (CHAT, RESPONSES, MESSAGES, Gemini(), Ollama())

_SIGNED_REASONING = re.compile(
    rb"signature.{0,80}thinking|thinking.{0,80}(?:signature|cannot be modified|different conversation|prefix)"
    rb"|invalid_encrypted_content|encrypted.content.{0,120}(?:verified|decrypted|invalid)"
    rb"|reasoning.{0,80}(?:signature|required following item)"
    rb"|invalid.{0,10}data.{0,10}in.{0,10}redacted_thinking|thought.?signature",
    re.IGNORECASE,
)
_OTHERS_FIELDS = re.compile(rb"\b(?:reasoning(?:_content|_details|_text)?|thinking_blocks|annotations|refusal)\b")
_UNKNOWN_FIELD = re.compile(rb"unsupported|not permitted|extra_forbidden|unknown|unrecognized", re.IGNORECASE)
_TOO_LONG = re.compile(
    rb"context.{0,20}(?:length|window|size|limit)|too (?:long|large|many tokens)|maximum.{0,40}(?:tokens|length)"
    rb"|token.{0,40}(?:limit|exceed)|exceed.{0,40}token|input length",
    re.IGNORECASE,
)


def dialect_at(path: str, query: str = "") -> Dialect | None:
    return next(filter(None, (dialect.at(path, query) for dialect in DIALECTS)), None)


def api_of(path: str, headers: Mapping[str, str]) -> Dialect:
    """Return the dialect whose ways with keys, URLs and errors a request follows. Most follow OpenAI's."""
    kind = next((type(dialect) for dialect in DIALECTS if dialect.is_own_api(path, headers)), Chat)
    return dialect_at(path) or kind(path)


def rejects_signed_reasoning(status: int, body: bytes) -> bool:
    """Whether the provider refused reasoning that was signed over another prefix."""
    return status == 400 and _SIGNED_REASONING.search(body[:8192]) is not None


def is_too_long(status: int, body: bytes) -> bool:
    """Whether the provider refused a request for its size."""
    return status == 413 or _TOO_LONG.search(body[:8192]) is not None


def refused_fields(status: int, body: bytes) -> tuple[str, ...]:
    """Return the fields of a message that the provider refused, of those that other providers send and want back."""
    is_unknown = status in (400, 422) and _UNKNOWN_FIELD.search(body[:8192])
    return tuple(name.decode() for name in _OTHERS_FIELDS.findall(body[:8192])) if is_unknown else ()


def opens_stream(event: Json) -> bool:
    """Whether an event only announces a reply, so that a refusal may still follow."""
    return event.get("type") in ("response.created", "response.queued", "response.in_progress")


def error_in(event: Json) -> Json:
    """Return the error that an event of a stream reports, or an empty one."""
    error = event.get("error") or mapping(event.get("response")).get("error")
    return mapping(error) or (event if error or event.get("type") == "error" else {})
