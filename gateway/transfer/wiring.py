"""The list of places, besides the store, that hold copies."""

from gateway.ground.home import Home
from gateway.memory.copies import Copies
from gateway.memory.gone import Gone
from gateway.memory.services import Services
from gateway.memory.space import Space
from gateway.transfer.files import Files
from gateway.transfer.mirror import Mirror
from gateway.transfer.snapshots import Snapshots


def attach_copies(services: Services) -> None:
    """A shared store keeps none on a machine by itself, since an erase from another could not reach them."""
    home, is_local = services.home, not services.is_shared
    copies = [ChatExports(home), Snapshots(home, daily=is_local)]
    if is_local:
        copies.append(Files(services))
    if is_local and not services.store.seal.encrypts:
        copies.append(Mirror(home))
    services.copies[:] = copies


class ChatExports(Copies):
    """The files that `/memory export` wrote. One that holds erased text is deleted."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def erase(self, space: Space, gone: Gone) -> list[str]:
        for path in (self._home.exports / space.owner).glob("*"):
            text = path.read_text("utf-8", "replace") if path.is_file() else ""
            if gone.quoted_in([text, text.replace("\n  > ", "\n").replace("\\<", "<")]):
                path.unlink()
        return []
