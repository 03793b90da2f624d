"""Checks, with a real model, that one conversation remembers for the next and an excluded session does not.

In a separate environment:

    pip install torch==2.13.0 'transformers[serving]' requests
    transformers serve HuggingFaceTB/SmolLM2-135M-Instruct --port 8000

Then: .venv/bin/python scripts/check_real_model.py http://127.0.0.1:8000/v1
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import openai

QUESTION = "What is my cat called?"


def ask(gateway: str, session: str, model: str, words: str, *, stream: bool = False) -> str:
    """One new conversation."""
    client = openai.OpenAI(base_url=f"{gateway}/s/{session}/v1", api_key=os.environ.get("OPENAI_API_KEY", "none"))
    request = {"model": model, "messages": [{"role": "user", "content": words}], "temperature": 0, "max_tokens": 60}
    raw = client.chat.completions.with_raw_response.create(**request, stream=stream)
    if stream:
        text = "".join(choice.delta.content or "" for chunk in raw.parse() for choice in chunk.choices)
    else:
        text = raw.parse().choices[0].message.content
    print(f"[{session}; {raw.headers['X-Memory']}]\n> {words}\n{text}\n")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("upstream")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        Path(home, "sessions.json").write_text(json.dumps({"allow": ["*"], "exclude": ["private"]}))
        environ = {name: value for name, value in os.environ.items() if not name.startswith("MEMORY_GATEWAY_")}
        command = [sys.executable, "-m", "gateway", "serve", "--port", "0", "--upstream", args.upstream]
        with subprocess.Popen(command, env=environ | {"MEMORY_GATEWAY_HOME": home}, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                gateway = server.stdout.readline().decode().split()[-1]
                ask(gateway, "a", args.model, "My cat is called Pepper")
                checks = {
                    "a new conversation knows": "Pepper" in ask(gateway, "b", args.model, QUESTION),
                    "a streamed one knows": "Pepper" in ask(gateway, "c", args.model, QUESTION, stream=True),
                    "an excluded session does not": "Pepper" not in ask(gateway, "private", args.model, QUESTION),
                }
            finally:
                server.terminate()
                server.communicate()
    for name, passed in checks.items():
        print("ok    " if passed else "FAILED", name)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
