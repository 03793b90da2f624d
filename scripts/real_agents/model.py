"""The mock model: it records requests and follows a script. It shares no code with the gateway that it checks."""

import json
import re
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Literal

from wire import Answer, Call, Json, encode, from_gemini

SUBAGENT_TASK = "Count the pebbles and report back."
_SIDE_SYSTEM = re.compile("title|summariz|classifier|security monitor|memory extraction|Git commit|Task Routing")
_COMPACTION = re.compile("compaction engine|CHECKPOINT COMPACTION|TEXT ONLY")

Kind = Literal["main", "subagent", "side", "summary"]


@dataclass(frozen=True)
class Step:
    calls: tuple[Call, ...] = ()
    input_tokens: int = 100
    wait: float = 0  # for a subagent that works in the background


@dataclass(frozen=True)
class Exchange:
    kind: Kind
    request: Json
    reply: str

    @property
    def history(self) -> list[Json]:
        """Without the cache markers that move, and with a lone text in its long form."""
        items = _without_markers(self.request.get("messages") or self.request["input"])
        return [{**item, "content": _parts(item.get("content"))} for item in items]


class Model:
    def __init__(self, recordings: Path) -> None:
        self.exchanges: list[Exchange] = []
        self.script: list[Step] = []  # for the main requests to come; then it simply answers
        self.summary_tokens = 100
        self._recordings = recordings
        self._lock = threading.Lock()
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                path = self.path.partition("?")[0]
                if path.lower().endswith("generatecontent"):
                    request = from_gemini(request)
                elif path not in ("/v1/chat/completions", "/v1/responses", "/v1/messages"):
                    return self.send_error(404)
                kind, body = encode(path, request, model.answer(request))
                self.send_response(200)
                self.send_header("Content-Type", kind)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)
                return None

            def do_GET(self) -> None:
                self.send_error(404)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def answer(self, request: Json) -> Answer:
        with self._lock:
            number, kind = len(self.exchanges) + 1, _kind(request)
            step = self.script.pop(0) if kind == "main" and self.script else Step()
            text = f"Mock {kind} answer {number}."
            if kind == "summary":
                step = Step(input_tokens=self.summary_tokens)
                text = f"<state_snapshot>{text}</state_snapshot>"
            elif kind == "side" and "respond_in_schema" in json.dumps(request.get("tools")):
                step = Step((Call("respond_in_schema", {"shouldBlock": False}),))
            elif request.get("generationConfig", {}).get("responseMimeType") == "application/json":
                text = json.dumps({"complexity_reasoning": "Short.", "complexity_score": 1})
            self.exchanges.append(Exchange(kind, request, text))
            (self._recordings / f"{number:02}-{kind}.json").write_text(json.dumps(request, indent=1))
        time.sleep(step.wait)
        return Answer(number, text, step.calls, step.input_tokens)


def texts(content: Any) -> list[str]:
    return [part["text"] for part in _parts(content) if "text" in part]


def _kind(request: Json) -> Kind:
    items = request.get("messages") or request["input"]
    system = texts(request.get("system")) + (texts(items[0].get("content")) if items[0].get("role") == "system" else [])
    user = [texts(item.get("content")) for item in items if item.get("role") == "user"]
    openings = " ".join(text[:90] for text in system)
    if (
        "summariz" in openings
        or "distilling chat" in openings
        or any(_COMPACTION.search(text[:90]) for text in user[-1])
    ):
        return "summary"
    if _SIDE_SYSTEM.search(openings):
        return "side"
    handed_over = (json.dumps(item) for item in items if item.get("type") == "agent_message")
    spoken = (text for message in user for text in message if text.startswith(SUBAGENT_TASK))
    return "subagent" if any(SUBAGENT_TASK in text for text in (*handed_over, *spoken)) else "main"


def _parts(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _without_markers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_markers(each) for key, each in value.items() if key != "cache_control"}
    return [_without_markers(each) for each in value] if isinstance(value, list) else value
