"""The hooks of files that are made from the store: the mirror, snapshots and the editable files."""

from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.withdraw.erase_filter import EraseFilter


class DerivedFiles:
    """A subclass overrides the hooks that it needs. A returned list describes what went wrong."""

    def before_change(self, owner: OwnerMemory) -> None:
        """Runs inside the transaction that changes memories, while the catalog still shows them unchanged."""

    def before_recall(self, owner: OwnerMemory, workspace: str) -> list[str]:
        """Take in hand edits. Runs on every request, so it must be quick while there are none."""
        return []

    def catch_up(self, owner: OwnerMemory) -> list[str]:
        """Bring these files in line with the store."""
        return []

    def erase(self, owner: OwnerMemory, erased: EraseFilter) -> list[str]:
        """Remove erased text from these files. Runs after the commit."""
        return []
