"""The three dialects, and the rejections that they share."""

import re
from collections.abc import Mapping

from gateway.dialects.base import Dialect
from gateway.dialects.chat import Chat
from gateway.dialects.messages import Messages
from gateway.dialects.responses import Responses

CHAT, RESPONSES, MESSAGES = Chat(), Responses(), Messages()
DIALECTS = (CHAT, RESPONSES, MESSAGES)

_SIGNED_REASONING = re.compile(
    rb"signature.{0,80}thinking|thinking.{0,80}(?:signature|cannot be modified|different conversation|prefix)"
    rb"|invalid_encrypted_content|encrypted.content.{0,120}(?:verified|decrypted|invalid)"
    rb"|reasoning.{0,80}(?:signature|required following item)",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(
    rb"context.{0,20}(?:length|window|size|limit)|too (?:long|large|many tokens)|maximum.{0,40}(?:tokens|length)"
    rb"|token.{0,40}(?:limit|exceed)|exceed.{0,40}token|input length",
    re.IGNORECASE,
)


def dialect_at(path: str) -> Dialect | None:
    return next((dialect for dialect in DIALECTS if dialect.matches(path)), None)


def api_of(path: str, headers: Mapping[str, str]) -> Dialect:
    """Return the dialect whose ways with keys, URLs and errors a request follows. Most follow OpenAI's."""
    return next((dialect for dialect in DIALECTS if dialect.is_own_api(path, headers)), CHAT)


def rejects_signed_reasoning(status: int, body: bytes) -> bool:
    """Whether the provider refused reasoning that was signed over another prefix."""
    return status == 400 and _SIGNED_REASONING.search(body[:8192]) is not None


def is_too_long(status: int, body: bytes) -> bool:
    """Whether the provider refused a request for its size."""
    return status == 413 or _TOO_LONG.search(body[:8192]) is not None
