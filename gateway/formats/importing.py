"""`import PATH`: works out what it was given, and hands it to the right reader."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from gateway.backup import packs
from gateway.core.errors import BadInput
from gateway.core.reading import json_of, numbered
from gateway.core.records import Scope
from gateway.formats import chats, exports, long_term_memory, memory_v2
from gateway.formats.intake import Intake
from gateway.formats.long_term_memory import PENDING_FILE, SCOPE_OF_FILE
from gateway.formats.messages import import_values
from gateway.formats.plugin_settings import V2_CONFIG, PluginSettings, read_settings
from gateway.memory.actions import Actions

MAX_EXPANSION = 100  # of a file in a zip; conversations shrink to about a tenth
MAX_JSON_BYTES = 2**30  # one JSON document is read whole; lines are read one by one, without a limit
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
_LINES_SAMPLED = 50
_KNOWN = (
    "It reads a DeepSeek Harness home, the JSONL files or a bundle of dsh-long-term-memory, the message format,"
    " our own exports, and the conversations.json or zip of ChatGPT and Claude."
)


def import_path(intake: Intake, path: Path) -> PluginSettings:
    """Import a file or folder into `intake.report`, and return any settings of the plugins that it holds."""
    intake.owner.refresh()
    if path.is_dir():
        return _import_folder(intake, path)
    if not path.is_file():
        raise BadInput(f"There is no file or folder at {path}.")
    try:
        _import_file(intake, path)
    except ValueError as error:
        raise BadInput(f"{path} cannot be imported: {error}") from None
    return PluginSettings()


def import_text(actions: Actions, text: str, scope: Scope | None) -> Intake:
    """Import the text of a bundle under the rights of the actions' author. `scope` overrides each record's."""
    author, rules = actions.author, actions.services.settings.current().writes
    intake = Intake(actions.owner, rules, author.view.workspace, scope=scope, author=author)
    try:
        _import_bundle(intake, json_of(text.encode("utf-8", "backslashreplace")))
    except ValueError as error:
        raise BadInput(f"The bundle cannot be imported: {error}") from None
    return intake


def _import_folder(intake: Intake, folder: Path) -> PluginSettings:
    if home := next(filter(_is_harness_home, (folder, folder / ".dsh")), None):
        return _import_harness_home(intake, home)
    if memory_v2.is_store(folder):
        memory_v2.import_store(intake, folder)
    else:
        files = [each / name for each in (folder, folder / ".dsh") for name in (*SCOPE_OF_FILE, PENDING_FILE)]
        files += sorted(each for each in folder.iterdir() if _CONVERSATIONS.fullmatch(each.name))
        if not any(map(Path.is_file, files)):
            raise BadInput(f"{folder} holds nothing that `import` knows. {_KNOWN}")
        _import_files(intake, files)
    return PluginSettings()


def _is_harness_home(folder: Path) -> bool:
    stores = folder / "storages"
    return (folder / "dsh-memory").is_dir() or (folder / V2_CONFIG).exists() or any(stores.glob("dsh-memory*"))


def _import_harness_home(intake: Intake, home: Path) -> PluginSettings:
    if (home / "dsh-memory").is_dir():
        _import_files(intake, (home / "dsh-memory" / name for name in SCOPE_OF_FILE))
        intake.note("Each project's .dsh/memory.jsonl needs an import of its own: `memory-gateway import PROJECT`.")
    if memory_v2.is_store(store := home / "storages" / "dsh-memory"):
        memory_v2.import_store(intake, store)
    if not intake.report.formats:
        intake.note(f"No memories of either plugin were found in {home}.")
    for other in sorted((home / "storages").glob("dsh-memory-*")):
        intake.skip(other.name, "it is someone else's store; import that folder by itself, with --owner")
    return read_settings(intake, home)


def _import_files(intake: Intake, paths: Iterable[Path]) -> None:
    for path in filter(Path.is_file, paths):
        try:
            _import_file(intake, path)
        except (ValueError, OSError) as error:
            intake.skip(path.name, error)


def _import_file(intake: Intake, path: Path) -> None:
    with path.open("rb") as file:
        start = file.read(100)
        if start.startswith(b"PK\x03\x04"):
            return _import_zip(intake, path)
        if packs.is_pack(start):
            raise ValueError("it is compressed or sealed. Unpack it or, if it is a backup or snapshot, use `restore`")
        if b"\0" in start:
            raise ValueError("it is not UTF-8 text; save it as UTF-8")
        if path.suffix.lower() == ".md":
            raise ValueError("Markdown cannot be read back for certain; import the JSON or JSONL it was made from")
        file.seek(0)
        sample = [_line_kind(line) for _, line in islice(numbered(file), _LINES_SAMPLED)]
        if not sample:
            return intake.note(f"{path.name} is empty.")
        kind = next(filter(None, sample), "")
        if not (sample[0] or (kind and path.suffix.lower() == ".jsonl")):
            try:
                _check_size(path.stat().st_size)
                document = json_of(path.read_bytes())
            except ValueError:
                if not kind or start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"[", b"{\n", b"{\r")):
                    raise
            else:
                return _import_document(intake, document, path)
        file.seek(0)
        return _import_values(intake, kind, intake.read_lines(file, f"{path.name} "), path)


def _line_kind(line: bytes) -> str:
    with suppress(ValueError):
        if len(line) < 2**24:  # a whole export on one line is not worth parsing twice
            return _kind_of(json_of(line))
    return ""


def _kind_of(value: Any) -> str:
    keys = {key.strip().lower() for key in value} if isinstance(value, dict) else set()
    telling = {"memory_gateway": "export", "mapping": "ChatGPT", "chat_messages": "Claude", "role": "messages"}
    telling |= {"session": "messages", "content": "records", "来源": "collection"}
    return next((kind for key, kind in telling.items() if key in keys), "")


def _import_bundle(intake: Intake, document: Any) -> None:
    fields = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if fields.get("version") not in (1, "1") or not isinstance(fields.get("records"), list):
        raise ValueError('a bundle must have "version": 1 and a list of "records"')
    intake.found("bundle")
    long_term_memory.import_records(intake, _counted(fields["records"]))


def _import_document(intake: Intake, document: Any, path: Path) -> None:
    if isinstance(document, dict) and "records" in map(str.lower, document):
        return _import_bundle(intake, document)
    values = document if isinstance(document, list) else [document]
    if not values:
        return intake.note(f"{path.name} is empty.")
    return _import_values(intake, next(filter(None, map(_kind_of, values)), ""), _counted(values), path)


def _import_values(intake: Intake, kind: str, values: Iterator[tuple[str, Any]], path: Path) -> None:
    if kind == "messages":
        import_values(intake, values)
    elif kind == "records":
        intake.found("memory records")
        folder = path.resolve().parent
        project = str(folder.parent) if folder.name in (".dsh", ".memory-gateway") else None
        long_term_memory.import_records(intake, values, path.name, project)
    elif kind == "collection":
        intake.found("dsh-memory-v2")
        memory_v2.import_collections(intake, {path.stem: (value for _, value in values)}, {})
    elif kind == "export":
        if (header := packs.header_of(next(values)[1])).memory_gateway != "export":
            raise ValueError("it is an unpacked backup or snapshot; give the packed file to `restore`")
        intake.found("export")
        if header.exclusions and not intake.dry_run:
            intake.change_policy(header.exclusions.added_to)
            intake.note(f"Excluded, as when it was written: {', '.join(header.exclusions.entries)}.")
        exports.import_everything(intake, values)
    elif kind in ("ChatGPT", "Claude"):
        chats.import_conversations(intake, kind, (value for _, value in values))  # type: ignore[arg-type]
    else:
        raise ValueError(f"its format is not one that `import` knows. {_KNOWN}")


def _import_zip(intake: Intake, path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if _CONVERSATIONS.fullmatch(Path(each.filename).name)]
            if not members:
                raise ValueError("the zip holds no conversations.json")
            for member in members:
                _check_size(member.file_size)
                if member.file_size > max(MAX_EXPANSION * member.compress_size, 2**25):
                    raise ValueError(f"it unpacks to over {MAX_EXPANSION} times its size, which no export does")
                with archive.open(member) as file:
                    _import_document(intake, json_of(file.read(member.file_size)), Path(member.filename))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"the zip cannot be read ({error})") from None


def _check_size(size: int) -> None:
    if size > MAX_JSON_BYTES:
        raise ValueError(f"a JSON document can have up to {MAX_JSON_BYTES >> 30} GiB; split it")


def _counted(values: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"record {number}", value) for number, value in enumerate(values, start=1))
