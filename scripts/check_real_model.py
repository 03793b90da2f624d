"""Checks, with a real model, that one conversation remembers for the next and an excluded session does not.

It needs a server that speaks Chat Completions, Responses and Messages, such as llama.cpp's:

    llama-server -m MODEL.gguf --port 8080
    .venv/bin/python scripts/check_real_model.py http://127.0.0.1:8080/v1
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import anthropic
import openai

APIS = ("chat", "responses", "messages")  # each gets a workspace of its own
FACT, ANSWER = "The staging database listens on port 6543", "6543"
QUESTION = "Which port does the staging database listen on?"
TOKENS = 30


def ask(gateway: str, session: str, model: str, words: str, api: str = "chat", *, stream: bool = False) -> str:
    """Hold a conversation of one turn through the API's official client, and return the reply."""
    base, key = f"{gateway}/s/{session}/w/{api}", os.environ.get("OPENAI_API_KEY", "none")
    client, messages = openai.OpenAI(base_url=f"{base}/v1", api_key=key), [{"role": "user", "content": words}]
    options = {"model": model, "stream": stream, "extra_body": {"temperature": 0}}
    if api == "chat":
        reply = client.chat.completions.create(**options, messages=messages, max_tokens=TOKENS)
        pieces = (each.delta for chunk in reply for each in chunk.choices) if stream else [reply.choices[0].message]
        text = "".join(piece.content or "" for piece in pieces)
    elif api == "responses":
        reply = client.responses.create(**options, input=messages, max_output_tokens=TOKENS)
        text = (
            "".join(e.delta for e in reply if e.type == "response.output_text.delta") if stream else reply.output_text
        )
    else:
        client = anthropic.Anthropic(base_url=base, api_key=key)
        reply = client.messages.create(**options, messages=messages, max_tokens=TOKENS)
        pieces = (each.delta for each in reply if each.type == "content_block_delta") if stream else reply.content
        text = "".join(getattr(piece, "text", "") for piece in pieces)
    print(f"[{session}]\n> {words}\n{text}\n")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("upstream")
    parser.add_argument("--model", default="model")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        Path(home, "sessions.json").write_text(json.dumps({"allow": ["*"], "exclude": ["private"]}))
        environ = {name: value for name, value in os.environ.items() if not name.startswith("MEMORY_GATEWAY_")}
        command = [sys.executable, "-m", "gateway", "serve", "--port", "0", "--upstream", args.upstream]
        with subprocess.Popen(command, env=environ | {"MEMORY_GATEWAY_HOME": home}, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                gateway = server.stdout.readline().decode().split()[-1]
                checks = {}
                for api, stream in itertools.product(APIS, (False, True)):
                    name = f"{api}{'-streamed' * stream}"
                    if not stream:
                        ask(gateway, f"told-by-{api}", args.model, FACT, api)
                    checks[f"{name} knows"] = ANSWER in ask(gateway, name, args.model, QUESTION, api, stream=stream)
                checks["an excluded session does not"] = ANSWER not in ask(
                    gateway, "private", args.model, QUESTION, api
                )
            finally:
                server.terminate()
                server.communicate()
    for name, passed in checks.items():
        print("ok    " if passed else "FAILED", name)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
