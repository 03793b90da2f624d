"""The built-in upstream. It answers with the text that a model would have been given."""

from itertools import takewhile

from gateway.dialects.base import Dialect, parse_object
from gateway.dialects.registry import CHAT
from gateway.upstream.answers import BufferedAnswer, json_answer, saying

_MODELS = {
    "object": "list",
    "data": [{"id": "echo", "object": "model", "created": 0, "owned_by": "memory-gateway"}],
}
_NO_PROVIDER = (
    "memory-gateway: No provider is set, and the built-in echo answers only the model `echo`. Start the gateway with"
    " `memory-gateway serve --upstream URL`, or add [upstreams.NAME] to config.toml."
)


def echo(dialect: Dialect | None, path: str, raw: bytes) -> BufferedAnswer:
    if dialect is None or dialect.only_reads_history:
        message = "The echo upstream has only /models and the paths that hold a conversation."
        return (
            json_answer(200, _MODELS)
            if path == "/models"
            else json_answer(404, CHAT.error_body(404, "not_found", message))
        )
    body = parse_object(raw)
    if body is None or (items := dialect.history(body)) is None:
        message = f"The body must be a JSON object with {dialect.history_key}."
        return json_answer(400, dialect.error_body(400, "bad_request", message))
    if dialect.model(body) != "echo":
        return json_answer(400, dialect.error_body(400, "no_provider", _NO_PROVIDER))
    newest = list(takewhile(lambda entry: entry.role != "assistant", map(dialect.read, reversed(items))))
    texts = (text for entry in reversed(newest) if entry.role == "user" for text in entry.texts)
    return saying(dialect, body, "\n\n".join(texts) or "(no text)")
