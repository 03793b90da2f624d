"""Keeps each editable file and the store in step, in both directions."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Literal
from weakref import WeakKeyDictionary, proxy

from gateway.core.errors import BadInput, GatewayError
from gateway.core.home import locked, write_atomically
from gateway.core.projects import Projects
from gateway.core.reading import json_of
from gateway.core.records import Memory, ScopeKey
from gateway.files import lines as line_format
from gateway.files import linked
from gateway.files.edits import Adoption, Link, Synced, adopt_edits, fingerprint
from gateway.files.folder import IN_PROJECT, Folder, Stamp, stamp_of
from gateway.files.watcher import Entry, Watcher
from gateway.memory import workspaces
from gateway.memory.derived_files import DerivedFiles
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.withdraw.erase_filter import EraseFilter, fold, strings

REQUEST_WAITS_SECONDS = 2
_SAVING_SECONDS = 0.2  # an editor empties a file before it writes it
Share = Literal["changes", "persons", "all"]  # which memories a sync writes to a linked file


class Files(DerivedFiles):
    def __init__(self, services: Services) -> None:
        self._services = services
        self._of: WeakKeyDictionary[OwnerMemory, FileSync] = WeakKeyDictionary()

    def of(self, owner: OwnerMemory) -> "FileSync":
        return self._of.get(owner) or self._of.setdefault(owner, FileSync(self._services, proxy(owner)))

    def before_recall(self, owner: OwnerMemory, workspace: str) -> list[str]:
        return self.of(owner).take_edits(workspace)

    def catch_up(self, owner: OwnerMemory) -> list[str]:
        return self.of(owner).catch_up()

    def erase(self, owner: OwnerMemory, erase_filter: EraseFilter) -> list[str]:
        return self.of(owner).erase(erase_filter)


class FileSync:
    """Syncs one owner's editable files with the store."""

    def __init__(self, services: Services, owner: OwnerMemory) -> None:
        self.services = services
        self.owner = owner
        self.folder = Folder(services.home.of_owner(owner.name) / "files", linked_only=owner.store.seal.encrypts)
        self.problems: dict[Path, str] = {}
        self._watcher = Watcher(partial(_entry, owner))
        self._places = self.folder.recorded_places()
        self._due: set[ScopeKey] = set()  # their memories have changed
        self._stamps: dict[Path, Stamp] = {}
        self._written: dict[Path, bytes] = {}  # as the store had it, so there is no edit in it to look for
        self._files_seen_from = lru_cache(1000)(self._find_files)  # a request can name any workspace

    def files(self) -> dict[ScopeKey, Path]:
        self.owner.refresh()
        return self.folder.files(self.owner, {*self._places, *map(ScopeKey.of, self.owner.memories())})

    def take_edits(self, workspace: str) -> list[str]:
        """Take in edits of the files that this workspace sees. Failures are returned, never raised."""
        try:
            files = self._files_seen_from(workspace, tuple(self.folder.links()), workspaces.projects_of(self.owner))
            if edited := {place: path for place, path in files.items() if self._is_edited(path)}:
                with locked(self.folder.path, REQUEST_WAITS_SECONDS):
                    for place, path in edited.items():
                        if self._is_edited(path):
                            self._sync(place, path)
        except (OSError, ValueError, GatewayError) as error:
            return [f"the editable files could not be checked: {error}"]
        return [
            f"the {place.scope} file is out of step; see `files`" for place in files if files[place] in self.problems
        ]

    def catch_up(self) -> list[str]:
        changed = self._watcher.changed_places(self.owner)
        self._due |= changed
        self._places |= changed
        files = self.folder.files(self.owner, self._places)
        is_first = bool(self._due) and not self._stamps
        due = [place for place, path in files.items() if is_first or place in self._due or self._is_edited(path)]
        held = []
        if due:
            with locked(self.folder.path):
                files = self.folder.files(self.owner, self._places)  # a link may have come meanwhile
                held = [self._sync(place, files[place]) for place in due if place in files]
        self._due -= changed | set(due)
        return [*filter(None, held), *(self.problems[path] for path in files.values() if path in self.problems)]

    def link(self, root: Path, *, with_models: bool = False) -> Path:
        """Moves the workspace's file into the project. What is there already is taken in, and nothing is removed."""
        if not root.is_dir():
            raise BadInput(f"There is no folder at {root}.")
        place, path = ScopeKey("workspace", workspaces.register_root(self.owner, str(root))), root / IN_PROJECT
        with locked(self.folder.path):
            old = self.folder.files(self.owner, {place}).get(place)
            if old != path:
                self.folder.drop_record(path)
            for each in filter(None, (old, path)):
                self._sync(place, each, share="changes" if each != path else "all" if with_models else "persons")
                if each in self.problems:
                    raise BadInput(self.problems[each])
            others = (each for each in self.folder.links() if Path(each, IN_PROJECT) != old)
            self.folder.set_links([*others, str(root)])
            self.folder.own_file(place).unlink(missing_ok=True)
            self.folder.drop_record(self.folder.own_file(place))
        return path

    def unlink(self, root: Path) -> None:
        """Stop reading and writing the project's file, and leave it as it is."""
        with locked(self.folder.path):
            if str(root) not in self.folder.links():
                raise BadInput(f"{root} is not linked. `memory-gateway files` shows what is.")
            self.folder.set_links([each for each in self.folder.links() if each != str(root)])
            self.folder.drop_record(root / IN_PROJECT)
        self._due.add(ScopeKey("workspace", workspaces.resolve(self.owner, str(root), "")))

    @contextmanager
    def store_replaced(self) -> Iterator[None]:
        """Wrap a restore, and afterwards overwrite the files with what the store holds."""
        self.catch_up()
        with locked(self.folder.path):
            yield
            for place, path in self.files().items():
                self._sync(place, path, adopt=False)

    def erase(self, erase_filter: EraseFilter) -> list[str]:
        """Remove erased lines from every file, including broken files and the copies that editors leave."""
        if not self.folder.path.exists():
            return []
        problems = []
        with locked(self.folder.path):
            memories = {each.id: each for each in self.owner.memories()}
            alive = {line_format.line_id(memories, each) for each in memories.values()}
            beside_linked = (each.parent.glob(f"*{each.name}*") for each in self.folder.linked(self.owner).values())
            own = (each for each in self.folder.path.rglob("*") if each.parent != self.folder.records)
            for path in (*own, *(each for found in beside_linked for each in found if not _leads_outside(each))):
                try:
                    _drop_lines(path, erase_filter, alive)
                except OSError as error:
                    problems.append(f"{path} could not be cleaned: {error.strerror}")
        self.catch_up()
        return problems

    def _find_files(self, workspace: str, links: tuple[str, ...], projects: Projects) -> dict[ScopeKey, Path]:
        """Return the files that a workspace sees. The last two only key the cache."""
        self.owner.refresh()
        names = workspaces.projects_of(self.owner).names(workspace)
        files = self.folder.files(self.owner, {ScopeKey("workspace", name) for name in names}).items()
        return {place: path for place, path in files if place.scope != "workspace" or place.workspace in names}

    def _is_edited(self, path: Path) -> bool:
        return stamp_of(path) != self._stamps.get(path)

    def _sync(self, place: ScopeKey, path: Path, *, adopt: bool = True, share: Share = "changes") -> str:
        """Sync one file, under the lock. Return the notice of a change that waits for approval, if any."""
        stamp, data, edited, problem, held = stamp_of(path), None, None, "", ""
        is_linked = path.parent != self.folder.path
        try:
            data = self._read(path)
            if data is not None and (is_linked or not self._is_unedited(place, path, data)):
                if adopt:
                    adoption = self._adopt(place, path, data)
                    held, edited = adoption.held, adoption.synced
                    if adoption.refused:
                        raise ValueError("; ".join(adoption.refused[:3]))
                else:
                    line_format.parse_file(data, place.scope)  # a broken one is not overwritten
            if stamp_of(path) == stamp and (
                self._patch(place, path, data, share) if is_linked else self._write(place, path, data, edited)
            ):
                stamp = stamp_of(path)
        except ValueError as error:
            copy = self.folder.back_up(place, data or b"")
            problem = f"{path}: {error}. The file is left as it is{f', and a copy is at {copy}' if copy else ''}."
        except OSError as error:
            problem = f"{path} cannot be used, and is left as it is: {error.strerror}"
        self._stamps[path] = stamp
        self.problems = {each: text for each, text in (self.problems | {path: problem}).items() if text}
        return held

    def _adopt(self, place: ScopeKey, path: Path, data: bytes) -> Adoption:
        lines, synced, link = line_format.parse_file(data, place.scope), self.folder.synced(path), None
        if path.parent != self.folder.path:
            lines = linked.identified(self.owner, place, lines)
            link = Link(self.folder.stored(path), cache(partial(linked.committed_contents, path, data)))
        adoption = adopt_edits(self.owner, place, lines, synced, self.services.settings.current().writes, link)
        if adoption.synced != synced:
            self.folder.set_synced(place, path, adoption.synced, link.stored if link else None)
        return adoption

    def _is_unedited(self, place: ScopeKey, path: Path, data: bytes) -> bool:
        """Whether it is just what the gateway wrote or would write, which is far quicker to tell than to parse it."""
        return data == self._written.pop(path, None) or data == self._rendered(place)[0]

    def _rendered(self, place: ScopeKey) -> tuple[bytes, Synced]:
        texts, fingerprints = self._watcher.rendered(self.owner, place)
        if len(fingerprints) == len(texts):
            return b"".join(texts), fingerprints
        # Two memories in use come from one line, and one of them needs another id.
        lines = line_format.lines_in_use({each.id: each for each in self.owner.memories()}, place)
        return line_format.render(lines), {line.id: fingerprint(self.owner, line) for line in lines}

    def _read(self, path: Path) -> bytes | None:
        if path.parent != self.folder.path and _leads_outside(path):
            raise ValueError("it is a symbolic link that leads out of the project")
        with suppress(FileNotFoundError):
            stat = path.stat()
            if not path.is_file() or stat.st_size > line_format.MAX_FILE_BYTES:
                raise ValueError(f"it is not a plain file of up to {line_format.MAX_FILE_BYTES >> 20} MiB")
            if not stat.st_size and self.folder.synced(path) and time.time() - stat.st_mtime < _SAVING_SECONDS:
                time.sleep(_SAVING_SECONDS)
            return path.read_bytes()
        return None

    def _write(self, place: ScopeKey, path: Path, data: bytes | None, edited: Synced | None) -> bool:
        """Rewrite the file if it differs from the store, and return whether it did.

        `edited` is what it holds if a person has written it. Their spelling stays for as long as that is right.
        """
        text, current = self._rendered(place)
        if edited == current or (data is None and not current and place.scope == "workspace"):
            return False
        if text != data:
            write_atomically(path, text)
        self._written[path] = text
        self.folder.set_synced(place, path, current)
        return text != data

    def _patch(self, place: ScopeKey, path: Path, data: bytes | None, share: Share) -> bool:
        """Carry the store's changes into a linked file, and return whether that changed it."""
        memories = {each.id: each for each in self.owner.memories()}
        versions, stored = line_format.by_line_id(memories, place), self.folder.stored(path)
        lines = {line.id: line for line in line_format.lines_in_use(memories, place)}
        private = {id for id in lines if linked.is_by_model(versions[id])}
        current = {id: "private " * (id in private) + fingerprint(self.owner, line) for id, line in lines.items()}
        if current == stored and share == "changes":
            return False
        shared = {id: line for id, line in lines.items() if share == "all" or id not in private}
        changed = {id: line for id, line in shared.items() if share != "changes" or current[id] != stored.get(id)}
        if data is not None:
            before = linked.identified(self.owner, place, line_format.parse_file(data, place.scope))
            after = linked.patched(data, before, changed, stored.keys() - current.keys())
        elif share != "changes" or (changed and path.parent.parent.is_dir()):
            after = line_format.render(shared.values())
        else:  # another branch may be checked out, and a file that came back by itself would be in git's way
            return False
        if after != data:
            write_atomically(path, after)
        now = linked.identified(self.owner, place, line_format.parse_file(after, place.scope)).values()
        self.folder.set_synced(place, path, {line.id: fingerprint(self.owner, line) for line in now}, current)
        return after != data


def _entry(owner: OwnerMemory, memories: Mapping[str, Memory], memory: Memory) -> Entry:
    line = line_format.line_of(memories, line_format.line_id(memories, memory), memory)
    return Entry(line.since or 0, line.id, line_format.render([line]), fingerprint(owner, line))


def _leads_outside(path: Path) -> bool:
    """Return whether a linked file resolves outside its project, as a cloned symbolic link could."""
    return not path.resolve().is_relative_to(path.parent.parent.resolve())


def _drop_lines(path: Path, erase_filter: EraseFilter, alive: set[str]) -> None:
    if not path.is_file():
        return
    lines = path.read_bytes().splitlines(keepends=True)
    if len(kept := [line for line in lines if not _holds(line, erase_filter, alive)]) < len(lines):
        write_atomically(path, b"".join(kept))


def _holds(line: bytes, erase_filter: EraseFilter, alive: set[str]) -> bool:
    with suppress(ValueError, AttributeError):
        fields = {key.lower(): value for key, value in json_of(line).items()}
        id = str(fields.get("id"))
        texts = list(strings([value for key, value in fields.items() if key not in ("id", "kind", "since")]))
        erased = id in erase_filter.ids or not erase_filter.contents.isdisjoint(map(fold, texts))
        return erase_filter.in_text(texts) or (erased and id not in alive)
    return erase_filter.quoted_in([line.decode(errors="replace")])
