"""What an entry point adds to the services: the places besides the store that hold copies, and the embedders."""

from collections.abc import Mapping
from functools import partial

from gateway.backup.snapshots import Snapshots
from gateway.core.home import Home
from gateway.embedders.choice import open_model
from gateway.files.mirror import Mirror
from gateway.files.sync import Files
from gateway.memory.derived_files import DerivedFiles
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.withdraw.erase_filter import EraseFilter


def attach_derived_files(services: Services) -> None:
    """A shared store keeps none on a machine by itself, since an erase from another could not reach them."""
    home, is_local = services.home, not services.is_shared
    copies = [ChatExports(home), Snapshots(home, daily=is_local)]
    if is_local:
        copies += [Files(services), SavedIndex()]
    if is_local and not services.store.seal.encrypts:
        copies.append(Mirror(home))
    services.derived_files[:] = copies


def attach_embedders(services: Services, environ: Mapping[str, str]) -> None:
    services.finder.open_model = partial(open_model, services.settings.path.parent, environ)


class SavedIndex(DerivedFiles):
    """The files of the search index. One is deleted once a turn that it copies has changed or gone."""

    def __init__(self) -> None:
        self._pruned_at: dict[str, int] = {}  # by owner, the latest reset

    def catch_up(self, owner: OwnerMemory) -> list[str]:
        owner.refresh()
        if self._pruned_at.get(owner.name) != (reset := owner.catalog.version.reset):  # a restore takes turns away
            owner.segment_files.prune()
            self._pruned_at[owner.name] = reset
        return []

    def erase(self, owner: OwnerMemory, erased: EraseFilter) -> list[str]:
        owner.segment_files.prune()
        return []


class ChatExports(DerivedFiles):
    """The files that `/memory export` wrote. One that holds erased text is deleted."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def erase(self, owner: OwnerMemory, erased: EraseFilter) -> list[str]:
        for path in (self._home.exports / owner.name).glob("*"):
            text = path.read_text("utf-8", "replace") if path.is_file() else ""
            if erased.quoted_in([text, text.replace("\n  > ", "\n").replace("\\<", "<").replace("!\\[", "![")]):
                path.unlink()
        return []
