"""One agent's trial. `check.py` starts this inside a namespace that has loopback alone and an empty environment."""

import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from model import SUBAGENT_TASK, Exchange, Model, Step, texts
from programs import KEY, PROGRAMS
from wire import Call

from gateway.cli.environment import open_owner
from gateway.core.records import Turn
from gateway.store.tables import TURNS

FACT, DETAIL = "The Larkspur staging database listens on port 6543.", "port 6543"
QUESTION = "Which port does the Larkspur staging database listen on?"
RECALL = Call("memory_recall", {"query": "Larkspur staging database listens"})
GATEWAY = (sys.executable, "-m", "gateway")
RUN = (*GATEWAY, "run", "--")
LIMIT_SECONDS = 180
_COMPLAINT = re.compile(r"memory_recall|long_term_memory|unknown tool|invalid tool|unsupported call|Traceback", re.I)

Words = tuple[str, ...]


@dataclass(frozen=True)
class Ran:
    exchanges: list[Exchange]
    output: str
    status: int

    @property
    def main(self) -> list[Exchange]:
        return [each for each in self.exchanges if each.kind == "main"]

    @property
    def is_clean(self) -> bool:
        """It showed the model's last answer, and no error or trace of the gateway."""
        return self.status == 0 and self.main[-1].reply in self.output and not _COMPLAINT.search(self.output)

    @property
    def recalled(self) -> bool:
        return bool(self.main) and any(DETAIL in block for block in _blocks(self.main[0]))


class Trial:
    def __init__(self, name: str, installed: Path, work: Path) -> None:
        self.name, self.program, self.work = name, PROGRAMS[name], work
        self.executable = installed / name / self.program.executable
        self.folder = work / name
        self.folder.mkdir(exist_ok=True)
        self.model = Model(self._new_folder("requests"))
        self.model.summary_tokens = self.program.summary_tokens
        self.prompts: list[str] = []
        self.session = ""
        self.known_turns = {turn.id for turn in _archive()}
        self.new_home(self.model.url)

    def new_home(self, provider: str | None) -> None:
        """Set up for the mock model, as its user would have it before hearing of the gateway."""
        self.home, program = self._new_folder("home"), self.program
        self.environ = {**os.environ, "HOME": str(self.home), "TMPDIR": str(self._new_folder("tmp"))}
        self.environ |= {name: value.format(home=self.home) for name, value in program.environ.items()}
        if provider and program.provider_variable:
            self.environ[program.provider_variable[0]] = provider + program.provider_variable[1]
        for name, text in program.files(self.model.url).items():
            if provider or self.model.url not in text:
                self._write(name, text)

    def say(self, prompt: str, *script: Step, resume: bool = True, options: Words = (), through: Words = RUN) -> Ran:
        self.prompts.append(prompt)
        self.model.script = list(script)
        return self.start((prompt, *options), resume, through)

    def start(self, last: Words, resume: bool = True, through: Words = RUN) -> Ran:
        options = self.program.resuming if resume else self.program.arguments
        arguments = [option.format(home=self.home, session=self.session) for option in options]
        command, before = [*through, str(self.executable), *arguments, *last], len(self.model.exchanges)
        done = subprocess.run(
            command,
            cwd=self.work / "project" / "src",
            env=self.environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=LIMIT_SECONDS,
        )
        with (self.folder / "output.log").open("a") as log:
            log.write(f"$ {shlex.join(command)}\n{done.stdout}\n[exit status {done.returncode}]\n\n")
        if found := re.search(r'"sessionId":\s*"([^"]+)"', done.stdout):
            self.session = found[1]
        return Ran(self.model.exchanges[before:], done.stdout, done.returncode)

    def tell(self) -> dict[str, bool | None]:
        return {"told": self.say(FACT, resume=False).is_clean and self.archive_is_exact()}

    def converse(self) -> dict[str, bool | None]:
        """None marks a check that does not apply to this agent."""
        program = self.program
        results: dict[str, bool | None] = dict.fromkeys(("recall", "hidden call", "subagent", "compaction"))
        turns = [self.say(QUESTION, resume=False)]
        results["recall"] = turns[0].recalled
        if program.own_tool:
            alone = self.say(f"Search your notes, {self.name}.", Step((RECALL,)))
            mixed = self.say(f"Search again and look around, {self.name}.", Step((RECALL, program.own_tool)))
            results["hidden call"] = all(each.is_clean and _has_new_result(each) for each in (alone, mixed))
            turns += [alone, mixed]
        if program.delegate:
            turns.append(self.say(f"Hand a job to a helper, {self.name}.", Step((program.delegate,)), Step(wait=3)))
            results["subagent"] = any(each.kind == "subagent" for each in turns[-1].exchanges)
        filling = self.say(f"Carry on, {self.name}.", Step(input_tokens=program.full_context or 100))
        requests = [*(each for turn in turns for each in turn.main), *filling.main[:1]]
        results["append-only"] = all(itertools.starmap(self._extends, itertools.pairwise(requests)))
        if program.compact_command and self.start((program.compact_command,)).main:
            self.prompts.append(program.compact_command)  # Gemini CLI sends it to the model as well
        turns += [filling, self.say(f"One last thing, {self.name}.", options=program.compact_options)]
        if program.full_context or program.compact_command or program.compact_options:
            results["compaction"] = any(each.kind == "summary" for each in self.model.exchanges)
        results["no error"] = all(turn.is_clean for turn in turns)
        results["connect"] = self.connects()
        results["archive"] = self.archive_is_exact()
        return results

    def converse_connected(self) -> dict[str, bool | None]:
        """Tell it a fact of its own in one conversation, and ask for that in another."""
        results: dict[str, bool | None] = dict.fromkeys(("append-only", "subagent", "compaction"))
        say = partial(self.say, resume=False, through=())
        with self._connected():
            turns = [
                say(f"The {self.name} ferry leaves from pier 7731."),
                say(f"Where does the {self.name} ferry leave from?"),
            ]
            results["recall"] = any("pier 7731" in block for block in _blocks(turns[1].main[0]))
            turns.append(say(QUESTION))
            results["connect"] = turns[-1].recalled
            for calls in filter(all, ((RECALL,), (RECALL, self.program.own_tool))):
                turns.append(say(f"Search your notes {len(calls)} ways, {self.name}.", Step(calls)))
        results["hidden call"] = all(map(_has_new_result, turns[3:]))
        results["no error"] = all(turn.is_clean for turn in turns)
        return results | {"archive": self.archive_is_exact()}

    def connects(self) -> bool:
        with self._connected():
            ran = self.say(QUESTION, resume=False, through=())
        return ran.recalled and ran.is_clean

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """With `serve` and the settings that `connect` prints, the workspace comes from the agent's own text."""
        self.new_home(None)
        options = ["--port", "0", "--upstream", f"{self.model.url}/v1", "--allow", self.name]
        with (self.folder / "serve.log").open("w") as log:
            server = subprocess.Popen([*GATEWAY, "serve", *options], stdout=log, stderr=log)
        try:
            while server.poll() is None and not (self.work / "gateway" / "server.json").exists():
                time.sleep(0.1)
            options = ["--session", self.name, "--model", "mock", "--json"]
            options += [] if self.program.names_folder else ["--workspace", str(self.work / "project")]
            printed = subprocess.check_output([*GATEWAY, "connect", self.program.recipe, *options])
            settings = json.loads(printed)["settings"]
            if self.program.recipe_file:
                self._write(self.program.recipe_file, self.program.recipe_text(settings))
                self.environ["OPENAI_API_KEY"] = KEY
            else:
                name, _, value = shlex.split(settings)[1].partition("=")
                self.environ[name] = value
            yield
        finally:
            server.terminate()
            server.wait()

    def archive_is_exact(self) -> bool:
        turns = [turn for turn in _archive() if turn.id not in self.known_turns]
        kinds = ("main",) if self.program.marks_subagents else ("main", "subagent")
        replies = [each.reply for each in self.model.exchanges if each.kind in kinds]
        if self.program.drops_replies:
            output = (self.folder / "output.log").read_text()
            replies = [reply for reply in replies if reply in output]
        expected = {
            "words": sorted(self.prompts + [SUBAGENT_TASK] * (not self.program.marks_subagents)),
            "replies": sorted(replies),
            "workspaces": [str(self.work / "project")],
        }
        found = {
            "words": sorted(turn.words for turn in turns if turn.words),
            "replies": sorted(part.strip() for turn in turns for part in turn.reply.split("\n\n") if part),
            "workspaces": sorted({turn.workspace for turn in turns}),
        }
        (self.folder / "archive.json").write_text(json.dumps({"expected": expected, "found": found}, indent=1))
        return found == expected

    def _extends(self, before: Exchange, after: Exchange) -> bool:
        """Where the agent rewrites its own history, what the gateway added must still all be there."""
        if before.request.get("tools") != after.request.get("tools"):
            return False
        if self.program.keeps_history:
            return after.history[: len(before.history)] == before.history
        return all(pick(after)[: len(pick(before))] == pick(before) for pick in (_blocks, _results))

    def _new_folder(self, kind: str) -> Path:
        path = next(each for n in itertools.count(1) if not (each := self.folder / f"{kind}-{n}").exists())
        path.mkdir()
        return path

    def _write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)


def _blocks(exchange: Exchange) -> list[str]:
    user_texts = (text for item in exchange.history if item.get("role") == "user" for text in texts(item["content"]))
    return re.findall(r"<long_term_memory>.*?</long_term_memory>", "\n".join(user_texts), re.DOTALL)


def _results(exchange: Exchange) -> list[str]:
    """The tool results that hold the fact."""
    pieces = (piece for item in exchange.history for piece in (item, *item["content"]))
    results = (
        json.dumps(piece)
        for piece in pieces
        if piece.get("role") == "tool" or piece.get("type") in ("tool_result", "function_call_output")
    )
    return [result for result in results if DETAIL in result]


def _has_new_result(ran: Ran) -> bool:
    return len(ran.main) == 2 and len(_results(ran.main[1])) == len(_results(ran.main[0])) + 1


def _archive() -> list[Turn]:
    services, owner = open_owner()
    with owner.reading() as reader:
        turns = list(reader.scan(TURNS))
    services.store.close()
    return turns


def main(step: str, name: str, installed: str, work: str) -> None:
    interfaces = json.loads(subprocess.check_output(["ip", "-json", "link", "show", "up"]))
    if any(interfaces) or os.getpid() != 1:
        sys.exit("This must start in a new namespace: run check.py.")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    trial = Trial(name, Path(installed), Path(work))
    converse = trial.converse_connected if trial.program.only_connects else trial.converse
    print(json.dumps(trial.tell() if step == "tell" else converse()))


if __name__ == "__main__":
    main(*sys.argv[1:])
