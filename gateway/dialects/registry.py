"""The three dialects, and the one rejection that they share."""

import re

from gateway.dialects.base import Dialect
from gateway.dialects.chat import Chat
from gateway.dialects.messages import Messages
from gateway.dialects.responses import Responses

CHAT, RESPONSES, MESSAGES = Chat(), Responses(), Messages()
DIALECTS: dict[str, Dialect] = {dialect.path: dialect for dialect in (CHAT, RESPONSES, MESSAGES)}

_SIGNED_REASONING = re.compile(
    rb"signature.{0,80}thinking|thinking.{0,80}(?:signature|cannot be modified|different conversation|prefix)"
    rb"|invalid_encrypted_content|encrypted.content.{0,120}(?:verified|decrypted|invalid)"
    rb"|reasoning.{0,80}(?:signature|required following item)",
    re.IGNORECASE,
)


def rejects_signed_reasoning(status: int, body: bytes) -> bool:
    """Whether the provider refused reasoning that was signed over another prefix."""
    return status == 400 and _SIGNED_REASONING.search(body[:8192]) is not None
