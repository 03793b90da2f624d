"""A place outside the store that holds copies of what is in it. The entry points wire these in."""

from typing import TYPE_CHECKING

from gateway.memory.gone import Gone

if TYPE_CHECKING:
    from gateway.memory.space import Space


class Copies:
    """Each method is a moment at which a place may act. A list returned names what went wrong."""

    def before_change(self, space: "Space") -> None:
        """Inside the transaction that changes memories, while the catalog still shows them unchanged."""

    def before_recall(self, space: "Space", workspace: str) -> list[str]:
        """On the request's path, so it must cost next to nothing while there is nothing to do."""
        return []

    def catch_up(self, space: "Space") -> list[str]:
        """Brings the place in line with the store."""
        return []

    def erase(self, space: "Space", gone: Gone) -> list[str]:
        """After the store has let go of it."""
        return []
