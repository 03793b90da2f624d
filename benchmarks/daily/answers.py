"""python -m benchmarks.daily.answers BASE_URL [--model NAME] [-v]

Judges a real model's answers with memory off, with it on, and when the person repeats what matters ("told").
The key, if one is needed, is read from OPENAI_API_KEY.
"""

import argparse
import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.daily.stage import Message, post, staged

ARMS = ("off", "on", "told")
MOST_TOKENS = 70


def requests_of(person: dict[str, Any]) -> Iterator[tuple[dict[str, str], dict[str, list[Message]]]]:
    """Yield each task, with what the model is given for it in each arm."""
    system = {"role": "system", "content": person["system"]}
    with staged() as stage:
        for conversation in person["conversations"]:
            history = [system]
            for words, reply in conversation:
                stage.play(history, words, reply)
        for task in person["tasks"]:
            said = {"off": task["ask"], "told": f"{task.get('told', '')} {task['ask']}".strip()}
            arms = {arm: [system, {"role": "user", "content": words}] for arm, words in said.items()}
            yield task, arms | {"on": stage.play([system], task["ask"], headers={"X-Memory": "read"})}


def is_right(task: dict[str, str], answer: str) -> bool:
    recites = "long_term_memory" in answer
    is_wrong = "wrong" in task and re.search(task["wrong"], answer, re.IGNORECASE)
    return bool(re.search(task.get("right", ""), answer, re.IGNORECASE)) and not (recites or is_wrong)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("url")
    parser.add_argument("--model", default="model")
    parser.add_argument("-v", action="store_true", help="show each answer")
    options = parser.parse_args()
    key = {"Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}"}
    counts: Counter[tuple[str, str]] = Counter()
    for person in json.loads(Path(__file__).with_name("tasks.json").read_text("utf-8"))["people"]:
        for task, arms in list(requests_of(person)):
            counts.update((kind, "tasks") for kind in (task["kind"], "all"))
            for arm in ARMS:
                body = {"model": options.model, "messages": arms[arm], "temperature": 0, "max_tokens": MOST_TOKENS}
                answer = post(f"{options.url.rstrip('/')}/chat/completions", body, key)["content"] or ""
                counts.update((kind, arm) for kind in (task["kind"], "all") if is_right(task, answer))
                if options.v:
                    print(arm, is_right(task, answer), task["ask"], repr(answer), flush=True)
    print(f"| kind | tasks | {' | '.join(ARMS)} |\n{'|---' * 5}|")
    for kind in sorted({kind for kind, _ in counts}):
        print(f"| {kind} | {' | '.join(str(counts[kind, column]) for column in ('tasks', *ARMS))} |")


if __name__ == "__main__":
    main()
