"""Encrypting a store, changing its key and decrypting it, with the copies in the home."""

import shutil
from contextlib import suppress
from pathlib import Path

from gateway.backup import packs, snapshots
from gateway.backup.packs import Secrets
from gateway.core.errors import BadInput, WrongKey
from gateway.core.home import Home, locked, write_atomically
from gateway.files import mirror
from gateway.files.folder import Folder
from gateway.files.sync import FileSync
from gateway.memory.services import Services
from gateway.store import rewriting
from gateway.store.sealing import Seal
from gateway.store.store import Store


def unfinished_mark(home: Home) -> Path:
    return home.path / "encryption.unfinished"


def opens(store: Store) -> bool:
    with suppress(WrongKey):
        return bool(store.hash_key)
    return False


def change_key(before: Services, after: Services) -> list[str]:
    """Move the store from the key of `before` to that of `after`, and return the files that could not be changed.

    The store changes in one transaction, and a second run finishes the rest.
    """
    home = before.home
    try:
        if opens(before.store):
            _take_edits(before)
            write_atomically(unfinished_mark(home), b"Run the same `memory-gateway encryption` command again.\n")
            with rewriting.locked(before.store) as whole:
                whole.reseal(after.store.seal)
        elif not opens(after.store):
            raise WrongKey("the key does not open this store, so nothing was changed")
        owners = after.keyring.owners()
        folders = [snapshots.replaced_folder(home), *(snapshots.snapshot_folder(home, each) for each in owners)]
        problems = [each for folder in folders for each in _reseal_packs(folder, before.store.seal, after.store.seal)]
        for owner in owners:
            after.owners.get(owner).segment_files.prune()
            if not after.store.seal.encrypts:
                after.update_derived_files(after.owners.get(owner))
            else:
                _remove_readable_copies(home, owner)
        rewriting.compact(after.store)
        before.spool.reseal(after.store.seal)
        if not problems:
            unfinished_mark(home).unlink(missing_ok=True)
        return problems
    finally:
        before.store.close()
        after.store.close()


def _take_edits(services: Services) -> None:
    """Take the editable files' edits into the store before the files are removed."""
    for owner in () if services.is_shared else services.keyring.owners():
        files = FileSync(services, services.owners.get(owner))
        files.catch_up()
        if broken := [text for path, text in files.problems.items() if path.parent == files.folder.path]:
            raise BadInput(f"Mend or delete this file first. {broken[0]}")


def _reseal_packs(folder: Path, old: Seal, new: Seal) -> list[str]:
    if not folder.exists():
        return []
    problems = []
    with locked(folder):
        for path in snapshots.packs_in(folder):
            if _is_under(path, new):
                continue
            try:
                packs.write(path, *packs.read(path, Secrets(old)), Secrets(new))
            except (BadInput, WrongKey) as error:
                problems.append(f"{error} Delete it, and run this again.")
    return problems


def _is_under(path: Path, seal: Seal) -> bool:
    with suppress(BadInput, WrongKey):
        return bool(packs.sealed_by(path)) == seal.encrypts and bool(packs.read(path, Secrets(seal)))
    return False


def _remove_readable_copies(home: Home, owner: str) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(home.exports / owner)
    if (folder := home.of_owner(owner) / "mirror").exists():
        with locked(folder):
            (folder / ".state").unlink(missing_ok=True)
            mirror.clear(folder)
    if (files := Folder(home.of_owner(owner) / "files", linked_only=False)).path.exists():
        with locked(files.path):
            for path in files.path.rglob("*"):
                if path.is_file() and path.name != ".lock" and path.parent != files.records:
                    files.drop_record(path)
                    path.unlink()
