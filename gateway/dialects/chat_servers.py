"""What a chat server says about a request: which of its users sent it, and whether the chat is a temporary one."""

from collections.abc import Mapping

from gateway.core.jsonio import Json
from gateway.dialects.base import mapping, string

_USER_HEADERS = ("x-openwebui-user-id", "x-user-id")
_TEMPORARY_CHATS = ("temporary:", "local:")  # Open WebUI's utils/chat_id.py; before that the whole id was "local"


def user_of(headers: Mapping[str, str], body: Json) -> str:
    """Return the id of the user that the request names, or ""."""
    user, in_metadata = body.get("user"), string(mapping(body.get("metadata")).get("user_id"))
    given = (
        *(headers.get(name, "") for name in _USER_HEADERS),
        string(user) or string(mapping(user).get("id")),
        string(body.get("safety_identifier")),
        "" if "session" in in_metadata else in_metadata,  # Claude Code's changes with each session
    )
    return next(filter(None, map(str.strip, given)), "")


def is_temporary_chat(headers: Mapping[str, str]) -> bool:
    return f"{headers.get('x-openwebui-chat-id', '')}:".startswith(_TEMPORARY_CHATS)
