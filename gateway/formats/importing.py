"""`import PATH`: works out what it was given, and hands it to the right reader."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from gateway.backup import packs
from gateway.core.errors import BadInput
from gateway.core.reading import json_of
from gateway.core.records import Scope
from gateway.files.sync import FileSync
from gateway.formats import exports, long_term_memory, memory_v2, streaming
from gateway.formats.history import chats, claude_chats, logs, open_webui
from gateway.formats.intake import Intake
from gateway.formats.kinds import kind_of
from gateway.formats.long_term_memory import PENDING_FILE, SCOPE_OF_FILE
from gateway.formats.messages import import_values
from gateway.formats.plugin_settings import V2_CONFIG, PluginSettings, read_settings
from gateway.memory.actions import Actions
from gateway.memory.imports import undo
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services

MAX_EXPANSION = 100  # of a file in a zip; conversations shrink to about a tenth
_EXPORTED = re.compile(r"(conversations|memories)(-\d+)?\.json", re.IGNORECASE)
_EXPORTED_ZIP = re.compile(r"(conversations|memories).*\.zip", re.IGNORECASE)
_START_BYTES = 4096
_KNOWN = (
    "It reads the logs of Claude Code, Codex, Gemini CLI, Qwen Code, opencode and pi, the exports of ChatGPT, Claude"
    " and Open WebUI, a DeepSeek Harness home, the files of dsh-long-term-memory, the message format and our own"
    " exports."
)
_REFUSED = {
    "": f"its format is not one that `import` knows. {_KNOWN}",
    "log": f"it looks like a program's log, but not one that `import` knows. {_KNOWN}",
    "Claude's index": "it only lists the zips of Claude's export. Download those from its links, and import them",
}


def import_path(intake: Intake, path: Path) -> PluginSettings:
    """Import a file or folder into `intake.report`, and return any settings of the plugins that it holds."""
    if not (path.is_dir() or path.is_file()):
        raise BadInput(f"There is no file or folder at {path}.")
    with intake.undoable():
        if path.is_dir():
            return _import_folder(intake, path)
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
        document = json_of(text.encode("utf-8", "backslashreplace"))
        with nullcontext() if author.by_model else intake.undoable():
            _import_bundle(intake, document)
    except ValueError as error:
        raise BadInput(f"The bundle cannot be imported: {error}") from None
    return intake


def take_back(services: Services, owner: OwnerMemory, plan: undo.Undoing, origin: str) -> None:
    """Undo an import, also in the editable files, whose lines would otherwise count as lost from the store."""
    with nullcontext() if services.is_shared else FileSync(services, owner).store_replaced():
        undo.carry_out(owner, plan, origin)


def _import_folder(intake: Intake, folder: Path) -> PluginSettings:
    if home := next(filter(_is_harness_home, (folder, folder / ".dsh")), None):
        return _import_harness_home(intake, home)
    if memory_v2.is_store(folder):
        memory_v2.import_store(intake, folder)
    else:
        files = [each / name for each in (folder, folder / ".dsh") for name in (*SCOPE_OF_FILE, PENDING_FILE)]
        exported = (
            each
            for each in sorted(folder.iterdir())
            for name in (_EXPORTED, _EXPORTED_ZIP)
            if name.fullmatch(each.name)
        )
        if files := list(filter(Path.is_file, (*files, *exported))):
            _import_files(intake, files)
        elif found := logs.find(intake, [folder]):
            logs.import_logs(intake, found)
        elif not intake.report.skipped:
            raise BadInput(f"{folder} holds nothing that `import` knows. {_KNOWN}")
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
        start = file.read(_START_BYTES)
        if start.startswith(b"PK\x03\x04"):
            return _import_zip(intake, file)
        if packs.is_pack(start):
            raise ValueError("it is compressed or sealed. Unpack it or, if it is a backup or snapshot, use `restore`")
        if agent := logs.agent_of_file(path):
            return logs.import_logs(intake, [logs.Log(agent, path)])
        _require_json_text(start, path)
        file.seek(0)
        is_lines = path.suffix.lower() == ".jsonl"
        sample = [None] if streaming.is_array(start) and not is_lines else streaming.first_lines(file)
        if not sample:
            return intake.note(f"{path.name} is empty.")
        kind = kind_of(sample)
        if not (kind_of(sample[:1]) or (is_lines and kind) or (len(sample) > 1 and isinstance(sample[0], dict))):
            try:
                return _import_json(intake, lambda: path.open("rb"), path)
            except ValueError:
                if not kind or start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith((b"[", b"{\n", b"{\r")):
                    raise
        file.seek(0)
        return _import_values(intake, kind, intake.read_lines(file, f"{path.name} "), path)


def _require_json_text(start: bytes, path: Path) -> None:
    if start.startswith((b"\xff\xfe", b"\xfe\xff", b"{\0", b"[\0", b"\0{", b"\0[")):
        raise ValueError("it is UTF-16 text; save it as UTF-8")
    if b"\0" in start or start.startswith((b"%PDF", logs.ZSTANDARD)):
        raise ValueError(f"it is a binary file of a kind that `import` does not know. {_KNOWN}")
    if path.suffix.lower() == ".md":
        raise ValueError("Markdown cannot be read back for certain; import the JSON or JSONL it was made from")
    if path.suffix.lower() in (".html", ".htm"):
        raise ValueError("it is a web page; import the export's zip, or its conversations.json")


def _import_bundle(intake: Intake, document: Any) -> None:
    fields = {key.lower(): value for key, value in document.items()} if isinstance(document, dict) else {}
    if fields.get("version") not in (1, "1") or not isinstance(fields.get("records"), list):
        raise ValueError('a bundle must have "version": 1 and a list of "records"')
    intake.found("bundle")
    long_term_memory.import_bundle(intake, _counted(fields["records"]))


def _import_json(intake: Intake, opened: Callable[[], IO[bytes]], path: Path) -> None:
    """Import one JSON document. An array is read item by item."""
    with opened() as file:
        is_array = streaming.is_array(file.read(_START_BYTES))
        file.seek(0)
        if not is_array:
            document = streaming.read_document(file)
            if isinstance(document, dict) and "records" in map(str.lower, document):
                return _import_bundle(intake, document)
            return _import_values(intake, kind_of([document]), _counted([document]), path)
        items = streaming.array_items(file)
        first: list[Any] = []
        for item in islice(items, streaming.SAMPLED):  # conversations are large, so no more is kept than tells the kind
            if (kind := kind_of(first := [*first, item])) not in ("", "records"):
                break
        if not first:
            return intake.note(f"{path.name} is empty.")
        if kind == "Open WebUI":
            with opened() as again, suppress(streaming.Unreadable):  # the import itself reports that
                open_webui.require_one_user(streaming.array_items(again))
        return _import_values(intake, kind, _counted(chain(first, _until_broken(intake, items, path))), path)


def _until_broken(intake: Intake, items: Iterator[Any], path: Path) -> Iterator[Any]:
    try:
        yield from items
    except streaming.Unreadable as error:
        intake.skip(f"the rest of {path.name}", error)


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
    elif kind in chats.READERS:
        chats.import_conversations(intake, kind, values)
    elif kind == "Claude's memories":
        claude_chats.import_memories(intake, values)
    else:
        raise ValueError(_REFUSED[kind])


def _import_zip(intake: Intake, file: IO[bytes]) -> None:
    try:
        if not _import_members(intake, file, may_nest=True):
            raise ValueError("the zip holds no conversations.json")
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"the zip cannot be read ({error})") from None


def _import_members(intake: Intake, file: IO[bytes], *, may_nest: bool) -> int:
    """Import a zip's exported files or, if it has none, those of the zips in it. Return how many there were."""
    with zipfile.ZipFile(file) as archive:
        members = [each for each in archive.infolist() if _EXPORTED.fullmatch(Path(each.filename).name)]
        for member in members:
            try:
                _import_json(intake, partial(_open_member, archive, member), Path(member.filename))
            except ValueError as error:
                if len(members) == 1:
                    raise
                intake.skip(member.filename, error)
        if members or not may_nest:
            return len(members)
        count = 0
        for member in archive.infolist():
            if member.filename.lower().endswith(".zip") and not Path(member.filename).name.startswith("._"):
                with _open_member(archive, member) as inner:
                    count += _import_members(intake, inner, may_nest=False)
        return count


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.file_size > max(MAX_EXPANSION * member.compress_size, 2**25):
        raise ValueError(f"it unpacks to over {MAX_EXPANSION} times its size, which no export does")
    return archive.open(member)


def _counted(values: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"record {number}", value) for number, value in enumerate(values, start=1))
