"""Gemini's `generateContent`: requests. The model, and whether to stream, are in the URL."""

import re
from collections.abc import Mapping, Sequence
from typing import Self
from urllib.parse import parse_qs, quote, unquote

from gateway.core import jsonio
from gateway.core.jsonio import Json
from gateway.core.records import ToolResult, new_id
from gateway.dialects import sse
from gateway.dialects.base import (
    SKIP_SIGNATURE,
    VERSIONED,
    Dialect,
    Entry,
    ToolSpec,
    mapping,
    number,
    string,
    without_last_holding,
)
from gateway.dialects.chunked import call_key, results_in_order
from gateway.dialects.gemini.parts import call_of, field, is_result, many, parts_of, spelling, spoken_texts
from gateway.dialects.gemini.reply import GeminiFramer, GeminiReply
from gateway.dialects.reply import Reply

_VERSION = re.compile(r"/v1(?:alpha|beta)\d*(?=/(?!openai/))")
_MODEL = re.compile(r"(?<=/)([^/]+):(?:generateContent|streamGenerateContent|countTokens|embedContent)/?$")
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    500: "INTERNAL",
}


class Gemini(Dialect):
    name = "gemini"
    path = "/v1beta/models/gemini:generateContent"
    reply_paths = re.compile(r".*/[^/]+:(?:generateContent|streamGenerateContent)")
    history_paths = re.compile(r".*/[^/]+:countTokens")
    history_key = "contents"

    @classmethod
    def at(cls, path: str, query: str) -> Self | None:
        """Leave two kinds alone: a stream that is one JSON array, and the service behind a Google sign-in."""
        if (found := super().at(path, query)) is None or path.startswith("/v1internal"):
            return None
        return None if found.wants_stream({}) and parse_qs(query.lstrip("?")).get("alt") != ["sse"] else found

    @classmethod
    def is_own_api(cls, path: str, headers: Mapping[str, str]) -> bool:
        return bool(
            _VERSION.match(path) or _MODEL.search(path) or "X-Goog-Api-Key" in headers or "X-Goog-Api-Client" in headers
        )

    def full_path(self, base: str, path: str, client_sent_v1: bool) -> str:
        """Its clients send the version, which gives way to one that the base URL has."""
        version = _VERSION.match(path)
        if VERSIONED.search(base):
            return base + path[version.end() if version else 0 :]
        return base + "/v1" * (client_sent_v1 and not version) + path

    def key_header(self, key: str) -> tuple[str, str]:
        return "X-Goog-Api-Key", key

    def model(self, body: Json) -> str:
        return unquote(found[1]) if (found := _MODEL.search(self.path)) else ""

    def wants_stream(self, body: Json) -> bool:
        return ":streamGenerateContent" in self.path

    def new_framer(self) -> sse.Framer:
        return GeminiFramer()

    def history(self, body: Json) -> list[Json] | None:
        return [lone] if isinstance(lone := body.get("contents"), dict) else super().history(body)

    def instructions(self, body: Json) -> list[str]:
        return spoken_texts(parts_of(mapping(field(body, "systemInstruction"))))

    def read(self, item: Json) -> Entry:
        parts, role = parts_of(item), string(item.get("role")).lower()
        if role != "model":
            return Entry("user", spoken_texts(parts))
        ids = [call_key(string(call.get("name")), call.get("args")) for call in map(call_of, parts) if call]
        return Entry("assistant", spoken_texts(parts), ids, only_text=not ids)

    def attachments(self, item: Json) -> list[Json]:
        return [part for part in parts_of(item) if "text" not in part]

    def is_tool_output(self, item: Json) -> bool:
        kinds = ("functionResponse", "toolResponse", "codeExecutionResult")
        return any(field(part, kind) for part in parts_of(item) for kind in kinds)

    def tool_output(self, item: Json) -> list[str]:
        responses = (mapping(field(part, "functionResponse")).get("response") for part in parts_of(item))
        return [text for response in responses for text in mapping(response).values() if isinstance(text, str)]

    def with_block(self, item: Json, block: str, *, before: bool) -> Json:
        parts = parts_of(item)
        at = max((at + 1 for at, part in enumerate(parts) if is_result(part)), default=0) if before else len(parts)
        return {**item, "parts": [*parts[:at], {"text": block}, *parts[at:]]}

    def after_results(self, last: Json, block: str) -> list[Json]:
        return [self.with_block(last, block, before=False)]

    def without_words(self, item: Json, words: str) -> Json | None:
        parts = without_last_holding(parts_of(item), words)
        return {**item, "parts": parts} if parts else None

    def standing_in(self, rounds: Sequence[Json], replaced: Sequence[Json]) -> list[Json]:
        """Take the client's copy of each of its own calls, since its results name the ids that it made up."""
        theirs = [call for item in replaced for call in map(call_of, parts_of(item)) if call]

        def as_the_client_has_it(part: Json) -> Json:
            if theirs and call_of(part).get("name") == theirs[0].get("name"):
                return {**part, spelling(part, "functionCall"): theirs.pop(0)}
            return part

        return [{**item, "parts": list(map(as_the_client_has_it, parts_of(item)))} for item in rounds]

    def client_tools(self, body: Json) -> list[str]:
        declared = (each for tool in many(body.get("tools")) for each in many(field(tool, "functionDeclarations")))
        return [string(each.get("name")) for each in declared]

    def can_take_tools(self, body: Json) -> bool:
        output = mapping(field(body, "generationConfig"))
        calling = mapping(field(mapping(field(body, "toolConfig")), "functionCallingConfig"))
        is_plain_text = (
            field(output, "responseMimeType") in (None, "text/plain")
            and field(output, "responseModalities") in (None, [], ["TEXT"])
            and field(output, "candidateCount") in (None, 1)
        )
        is_free = string(calling.get("mode")).upper() != "ANY" and not field(calling, "allowedFunctionNames")
        only_built_in = bool(body.get("tools")) and not self.client_tools(body)
        # A cache holds its own tools, and calls that come in pieces could not be hidden.
        is_barred = field(body, "cachedContent") or field(calling, "streamFunctionCallArguments")
        return is_plain_text and is_free and not only_built_in and not is_barred

    def with_tools(self, body: Json, tools: Sequence[ToolSpec]) -> Json:
        # `parameters` takes only a subset of OpenAPI, and no object without properties.
        added = [
            {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.schema} for tool in tools
        ]
        groups = many(body.get("tools")) or [{}]
        at = next((at for at, group in enumerate(groups) if field(group, "functionDeclarations")), 0)
        key = spelling(groups[at], "functionDeclarations")
        groups[at] = {**groups[at], key: [*many(groups[at].get(key)), *added]}
        return {**body, "tools": groups}

    def force_answer(self, body: Json) -> Json:
        config = mapping(field(body, "toolConfig"))
        config = {**config, spelling(config, "functionCallingConfig"): {"mode": "NONE"}}
        return {**body, spelling(body, "toolConfig"): config}

    def with_results(
        self, following: Sequence[Json], results: Sequence[ToolResult], order: Sequence[str]
    ) -> list[Json]:
        parts = parts_of(following[0]) if following else []
        theirs = list(filter(is_result, parts))
        merged = results_in_order(results, theirs, order, _result_part)
        if not theirs:
            return [{"role": "user", "parts": merged}, *following]
        return [{**following[0], "parts": [*merged, *(part for part in parts if not is_result(part))]}, *following[1:]]

    def without_signed(self, item: Json) -> Json | None:
        """A turn's first call must have a signature, so it gets the one that Google names for a lost one."""
        parts = [{k: v for k, v in part.items() if k != spelling(part, "thoughtSignature")} for part in parts_of(item)]
        if first_call := next(filter(call_of, parts), None):
            first_call["thoughtSignature"] = SKIP_SIGNATURE
        if parts == parts_of(item):
            return item
        parts = [part for part in parts if part not in ({}, {"text": ""})]
        return {**item, "parts": parts} if parts else None

    def question(self, model: str, prompt: str) -> Json:
        return {"contents": [{"role": "user", "parts": [{"text": prompt}]}]}

    def question_url(self, url: str, model: str) -> str:
        address, _, query = url.partition("?")
        query = "&".join(pair for pair in query.split("&") if not pair.startswith("alt="))
        method = f"{quote(model.removeprefix('models/'), safe='')}:generateContent"
        return _MODEL.sub(method, address) + (f"?{query}" if query else "")

    def new_reply(self, hidden: frozenset[str]) -> Reply:
        return GeminiReply(hidden)

    def error_body(self, status: int, code: str, message: str) -> Json:
        kind = _STATUSES.get(status, "INVALID_ARGUMENT" if status < 500 else "UNAVAILABLE")
        return {"error": {"code": status, "message": message, "status": kind}}

    def error_event(self, error: Json) -> bytes:
        """As the service does, send it bare: its JavaScript client takes an error inside an event for a reply."""
        fields = mapping(error["error"]) or {"message": error["error"]}
        return jsonio.dumps({"error": {**fields, "code": number(fields.get("code")) or 502}}) + b"\n"

    def own_response(self, body: Json, text: str) -> Json:
        return {
            "candidates": [
                {"content": {"role": "model", "parts": [{"text": text}]}, "finishReason": "STOP", "index": 0}
            ],
            "usageMetadata": {"promptTokenCount": 0, "candidatesTokenCount": 0, "totalTokenCount": 0},
            "modelVersion": self.model(body),
            "responseId": new_id("g"),
        }

    def as_stream(self, response: Json) -> bytes:
        return sse.encode(response, named=False)


def _result_part(name: str, id: str, result: ToolResult) -> Json:
    response = {"error" if result.is_error else "output": result.text}
    return {"functionResponse": {"name": name, "response": response, **({"id": id} if id else {})}}
