"""A gateway with default settings on a new store, in front of a model that says what it is told to."""

import json
import shutil
import subprocess
import sys
import tempfile
import threading
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

Message = dict[str, Any]

SHELL = {"type": "function", "function": {"name": "shell", "parameters": {"type": "object", "properties": {}}}}


def post(url: str, body: object, headers: dict[str, str]) -> Message:
    """Return the message of a Chat Completions reply."""
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})
    with urllib.request.urlopen(request, timeout=600) as response:
        return dict(json.load(response)["choices"][0]["message"])


class Stage(HTTPServer):
    gateway = ""
    next_reply: Message
    given: list[Message]  # what the model got last

    def play(
        self,
        history: list[Message],
        words: str,
        reply: str = "OK.",
        calls: Sequence[Sequence[str]] = (),
        headers: dict[str, str] | None = None,
        *,
        has_tools: bool = False,
    ) -> list[Message]:
        """Add one turn to the history, after its `calls` of a command and its output. Return what the model got."""
        history.append({"role": "user", "content": words})
        body, url = {"model": "m", "messages": history} | ({"tools": [SHELL]} if has_tools else {}), self.gateway
        self.given = []
        for command, output in calls:
            function = {"name": "shell", "arguments": json.dumps({"command": command})}
            call = {"id": f"call_{len(history)}", "type": "function", "function": function}
            self.next_reply = {"role": "assistant", "content": None, "tool_calls": [call]}
            history += post(url, body, headers or {}), {"role": "tool", "tool_call_id": call["id"], "content": output}
        self.next_reply = {"role": "assistant", "content": reply}
        history.append(post(url, body, headers or {}))
        return self.given


class _Model(BaseHTTPRequestHandler):
    server: Stage

    def do_POST(self) -> None:
        self.server.given = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        reply = self.server.next_reply
        choice = {"index": 0, "message": reply, "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"id": "c", "object": "chat.completion", "choices": [choice]}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


@contextmanager
def staged(start_from: Path | None = None) -> Iterator[Stage]:
    """`start_from` is a home to copy."""
    with tempfile.TemporaryDirectory() as home, Stage(("127.0.0.1", 0), _Model) as stage:
        if start_from:
            shutil.copytree(start_from, home, dirs_exist_ok=True)
        threading.Thread(target=stage.serve_forever, daemon=True).start()
        options = ["--port", "0", "--allow", "work", "--upstream", f"http://127.0.0.1:{stage.server_port}/v1"]
        command = [sys.executable, "-m", "gateway", "--home", home, "serve", *options]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            try:
                address = next(line for line in process.stdout or () if "listening on" in line).split()[-1]
                stage.gateway = f"{address}/s/work/v1/chat/completions"
                yield stage
            finally:
                process.terminate()
                process.communicate()
                stage.shutdown()
