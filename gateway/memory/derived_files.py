"""A place outside the store that holds copies of what is in it. The entry points wire these in."""

from typing import TYPE_CHECKING

from gateway.memory.withdraw.erase_filter import EraseFilter

if TYPE_CHECKING:
    from gateway.memory.owner_memory import OwnerMemory


class DerivedFiles:
    """Each method is a moment at which a place may act. A list returned names what went wrong."""

    def before_change(self, owner: "OwnerMemory") -> None:
        """Inside the transaction that changes memories, while the catalog still shows them unchanged."""

    def before_recall(self, owner: "OwnerMemory", workspace: str) -> list[str]:
        """On the request's path, so it must cost next to nothing while there is nothing to do."""
        return []

    def catch_up(self, owner: "OwnerMemory") -> list[str]:
        """Brings the place in line with the store."""
        return []

    def erase(self, owner: "OwnerMemory", erased: EraseFilter) -> list[str]:
        """After the store has let go of it."""
        return []
