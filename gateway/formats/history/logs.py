"""Finds the agents' logs, and knows each by its content."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import IO, Any

from gateway.formats import streaming
from gateway.formats.history import claude_code, codex, gemini_cli, opencode, pi, qwen_code
from gateway.formats.history.transcript import Transcript, Values, plain_key
from gateway.formats.history.turns import Places, has_text, import_transcripts
from gateway.formats.intake import Intake

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTANDARD = b"\x28\xb5\x2f\xfd"
MAX_DEPTH = 6  # of folders, under the one that is searched
_FILES = ("*.jsonl", "*.jsonl.zst", "session-*.json", "opencode*.db")
_PASSED_OVER = {".git", ".venv", "node_modules", "subagents", "snapshot"}
_READERS: dict[str, Callable[[Intake, Values, Path], Iterator[Transcript]]] = {
    "Codex": codex.read,
    "Gemini CLI": gemini_cli.read,
    "Qwen Code": qwen_code.read,  # before Claude Code, whose bookkeeping lines it shares
    "pi": pi.read,
    "Claude Code": claude_code.read,
}


@dataclass(frozen=True, slots=True)
class Log:
    agent: str
    path: Path


@dataclass(slots=True)
class Project:
    """What one agent's logs hold of one project."""

    agent: str
    workspace: str
    is_left_out: bool
    conversations: int = 0


def usual_folders() -> list[Path]:
    def folder(variable: str, default: str) -> Path:
        return Path(os.environ.get(variable) or default).expanduser()

    return [
        folder("CLAUDE_CONFIG_DIR", "~/.claude") / "projects",
        folder("CODEX_HOME", "~/.codex") / "sessions",
        folder("CODEX_HOME", "~/.codex") / "archived_sessions",
        folder("GEMINI_CLI_HOME", "~") / ".gemini" / "tmp",
        folder("QWEN_RUNTIME_DIR", os.environ.get("QWEN_HOME") or "~/.qwen") / "projects",
        folder("XDG_DATA_HOME", "~/.local/share") / "opencode",
        folder("PI_CODING_AGENT_DIR", "~/.pi/agent") / "sessions",
    ]


def files_under(folders: Iterable[Path]) -> Iterator[Path]:
    """Yield the files that are named like logs, without opening any. Names sort by time where forks need that."""
    for top in folders:
        for folder, inner, names in os.walk(top):
            is_deep = len(Path(folder).relative_to(top).parts) >= MAX_DEPTH
            inner[:] = [] if is_deep else sorted(set(inner) - _PASSED_OVER)
            named = (name for name in sorted(names) if any(fnmatch(name.lower(), each) for each in _FILES))
            yield from filter(Path.is_file, (Path(folder, name) for name in named))


def find(intake: Intake, folders: Iterable[Path]) -> list[Log]:
    logs = []
    for path in files_under(folders):
        try:
            if agent := agent_of_file(path):
                logs.append(Log(agent, path))
        except (ValueError, OSError) as error:
            intake.skip(str(path), error)
    return logs


def agent_of_file(path: Path) -> str:
    """Return the name of the agent whose log a file is, or ""."""
    try:
        with _open(path) as file:
            if (start := file.read(100)).startswith(opencode.SQLITE):
                opencode.require_its_tables(path)
                return "opencode"
            file.seek(0)
            if _is_document(path):
                return _agent_of([streaming.read_document(file)])
            return "" if streaming.is_array(start) else _agent_of(streaming.first_lines(file))
    except (zstd.ZstdError, EOFError) as error:
        raise ValueError(f"it cannot be decompressed ({error})") from None


def survey(intake: Intake, logs: Sequence[Log]) -> list[Project]:
    """Count the conversations by agent and project, and store nothing."""
    places, found = Places(intake), dict[tuple[str, str, bool], Project]()
    for log in logs:
        for transcript in filter(has_text, _read(intake, log)):
            key = (log.agent, places.workspace(transcript), bool(places.refusal(transcript)))
            found.setdefault(key, Project(*key)).conversations += 1
    return [found[key] for key in sorted(found)]


def import_logs(intake: Intake, logs: Sequence[Log]) -> None:
    import_transcripts(intake, (transcript for log in logs for transcript in _read(intake, log)))


def _read(intake: Intake, log: Log) -> Iterator[Transcript]:
    try:
        if log.agent == "opencode":
            yield from opencode.read(intake, log.path)
        else:
            with _open(log.path) as file:
                is_whole = _is_document(log.path)
                values = [(log.path.name, streaming.read_document(file))] if is_whole else _lines(intake, log, file)
                yield from _READERS[log.agent](intake, values, log.path)
        intake.found(log.agent)
    except (ValueError, OSError, zstd.ZstdError, EOFError) as error:
        intake.skip(str(log.path), error)
    intake.file_done()


def _open(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        is_compressed = file.read(len(ZSTANDARD)) == ZSTANDARD
    return zstd.open(path) if is_compressed else path.open("rb")  # type: ignore[return-value]


def _is_document(path: Path) -> bool:
    return fnmatch(path.name.lower(), "session-*.json")


def _lines(intake: Intake, log: Log, file: IO[bytes]) -> Values:
    """Yield each line's value. The last may be unfinished, since the agent could be writing it."""

    def finished() -> Iterator[bytes]:
        for line in file:
            if line.endswith(b"\n") or not line.strip() or streaming.value_or_none(line) is not None:
                yield line
            else:
                intake.leave_out("unfinished last lines, which a later import takes")

    return intake.read_lines(finished(), f"{log.path.name} ")


def _agent_of(values: Iterable[Any]) -> str:
    found = set(map(_agent_of_line, values))
    return next((agent for agent in _READERS if agent in found), "")


def _agent_of_line(value: Any) -> str:
    fields = {plain_key(key): each for key, each in value.items()} if isinstance(value, dict) else {}
    message = fields.get("message")
    if "role" in fields or "scope" in fields:  # our message format, or a memory
        return ""
    if {"sessionid", "projecthash"} <= fields.keys():
        return "Gemini CLI"
    if "type" not in fields:
        return ""
    if "payload" in fields and "timestamp" in fields:
        return "Codex"
    if "uuid" in fields and isinstance(message, dict) and "parts" in map(plain_key, message):
        return "Qwen Code"
    if str(fields["type"]).strip().lower() == "session" and "cwd" in fields:
        return "pi"
    is_claude = "leafuuid" in fields or ("sessionid" in fields and ("uuid" in fields or "operation" in fields))
    return "Claude Code" if is_claude or {"uuid", "parentuuid"} <= fields.keys() else ""
