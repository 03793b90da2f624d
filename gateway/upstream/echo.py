"""The built-in upstream. It answers with the text that a model would have been given."""

from collections.abc import AsyncIterator
from itertools import takewhile

from multidict import CIMultiDict, MultiMapping

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.dialects.base import Dialect, parse_object
from gateway.dialects.registry import CHAT

_MODELS = {
    "object": "list",
    "data": [{"id": "echo", "object": "model", "created": 0, "owned_by": "memory-gateway"}],
}


class LocalAnswer:
    """An answer that the gateway made itself, in the shape of a provider's."""

    def __init__(self, status: int, content_type: str, body: bytes) -> None:
        self.status = status
        self.headers: MultiMapping[str] = CIMultiDict({"Content-Type": content_type})
        self.body = body

    async def chunks(self) -> AsyncIterator[bytes]:
        yield self.body

    async def whole(self) -> bytes:
        return self.body

    def close(self) -> None:
        pass


def saying(dialect: Dialect, body: Json, text: str) -> LocalAnswer:
    response = dialect.own_response(body, text)
    if body.get("stream"):
        return LocalAnswer(200, "text/event-stream", dialect.as_stream(response))
    return _json(200, response)


def echo(dialect: Dialect | None, path: str, raw: bytes) -> LocalAnswer:
    if dialect is None:
        message = "The echo upstream has only /models, /chat/completions, /responses and /messages."
        return _json(200, _MODELS) if path == "/models" else _json(404, CHAT.error_body(404, "not_found", message))
    body = parse_object(raw)
    if body is None or (items := dialect.history(body)) is None:
        message = f"The body must be a JSON object with {dialect.history_key}."
        return _json(400, dialect.error_body(400, "bad_request", message))
    newest = list(takewhile(lambda entry: entry.role != "assistant", map(dialect.read, reversed(items))))
    texts = (text for entry in reversed(newest) if entry.role == "user" for text in entry.texts)
    return saying(dialect, body, "\n\n".join(texts) or "(no text)")


def _json(status: int, body: object) -> LocalAnswer:
    return LocalAnswer(status, "application/json", jsonio.dumps(body))
