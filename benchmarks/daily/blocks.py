"""python -m benchmarks.daily.blocks [FILE ...] [--amid DATA_DIR]

Plays storylines, and judges each of their probes on the memory blocks that the model was given. No model is needed.
A probe is harmed if a text of its `never` is there, or the old of a `stale` pair without the new. It is helped if all
of its `need` is there. A `quiet` one should get no `Related` item.
With `--amid`, each storyline starts on an archive of unrelated chats from LongMemEval, which every workspace sees.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.daily.stage import staged
from benchmarks.latency import stores
from benchmarks.recall.data import pooled, read_set

COLUMNS = ("probes", "need help", "helped", "harmed", "quiet", "noise")
ARCHIVED = 2000  # messages
COMPACTED = "This session is being continued from a previous conversation that ran out of context. Summary:\n"


def probes_of(storyline: dict[str, Any], home: Path | None) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield each probe with its blocks. Probes only read, so that they do not affect each other."""
    is_agent, system = storyline["client"] == "agent", {"role": "system", "content": "You are an assistant."}
    with staged(home) as stage:
        for number, conversation in enumerate(storyline["conversations"]):
            history = [system]
            headers = {"X-Session-Id": f"conversation-{number}"} if is_agent else {}
            headers |= {"X-Memory-Workspace": conversation["workspace"]} if "workspace" in conversation else {}
            for step in conversation["steps"]:
                turn = step.get("user", ""), step.get("reply", "OK."), step.get("calls", ())
                if "summary" in step:
                    history = [system, {"role": "user", "content": COMPACTED + step["summary"]}]
                elif "kind" in step:
                    given = stage.play([*history], *turn, headers | {"X-Memory": "read"}, has_tools=is_agent)
                    text = "\n".join(str(message["content"]) for message in given)
                    yield step, "\n".join(re.findall(r"<long_term_memory>.*?</long_term_memory>", text, re.DOTALL))
                else:
                    stage.play(history, *turn, headers, has_tools=is_agent)


def judge(probe: dict[str, Any], blocks: str) -> dict[str, int]:
    text = re.sub(r"\[[mt]_\w+\]|\d{4}-\d\d-\d\d(?=[,)])", "", blocks).casefold()  # ids and dates hold any digits

    def has(part: str) -> bool:
        return part.casefold() in text

    is_stale = any(has(old) and not has(new) for old, new in probe.get("stale", ()))
    is_harmed = is_stale or any(map(has, probe.get("never", ())))
    return {
        "probes": 1,
        "need help": "need" in probe,
        "helped": "need" in probe and all(map(has, probe["need"])) and not is_harmed,
        "harmed": is_harmed,
        "quiet": bool(probe.get("quiet")),
        "noise": bool(probe.get("quiet")) and "\nRelated:\n" in blocks,
        "characters": len(blocks),
    }


def home_with_archive(folder: Path, data: Path) -> Path:
    messages = pooled(read_set(data, "longmemeval")).messages[-ARCHIVED:]
    archive = stores.Archive(folder / "home")
    stores.run_import(archive, stores.write_messages(folder / "chats.jsonl", messages, ARCHIVED))
    (archive.home / "config.toml").write_text('[recall]\nturns = "shared"\n')
    return archive.home


def print_row(path: Path, home: Path | None) -> None:
    counts: Counter[str] = Counter()
    for storyline in json.loads(path.read_text("utf-8"))["storylines"]:
        for probe, blocks in probes_of(storyline, home):
            counts.update({name: int(value) for name, value in judge(probe, blocks).items()})
    cells = [*(counts[column] for column in COLUMNS), counts["characters"] // counts["probes"]]
    print(f"| {path.parent.name}/{path.stem} | {' | '.join(map(str, cells))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(Path(__file__).parent.glob("*/*.json")))
    parser.add_argument("--amid", type=Path, metavar="DATA_DIR")
    options = parser.parse_args()
    print(f"| set | {' | '.join(COLUMNS)} | mean characters |\n{'|---' * (len(COLUMNS) + 2)}|")
    with tempfile.TemporaryDirectory() as folder:
        home = options.amid and home_with_archive(Path(folder), options.amid)
        for path in options.files:
            print_row(path, home)


if __name__ == "__main__":
    main()
