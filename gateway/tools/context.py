"""Who is calling a tool, and what their calls have led to."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gateway.core.policy import Decision, decide
from gateway.core.records import View
from gateway.core.settings import Settings
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.write.changes import Author


@dataclass(slots=True, kw_only=True)
class Caller:
    services: Services
    owner: OwnerMemory
    settings: Settings
    sessions: tuple[str, ...]
    workspace: str
    directory: str = ""  # as the agent named it, before it was mapped to a workspace
    header: str | None = None
    granted: bool = False
    may_write: bool = True  # False for a subagent or a side request
    turn: str | None = None
    ask_model: Callable[[str], str] | None = None
    notes: list[str] = field(default_factory=list)  # why memory works less than fully

    shown: list[str] = field(default_factory=list)  # ids that results quoted or changed
    withdrawn: list[str] = field(default_factory=list)  # ids that its own calls corrected or forgot
    used: list[str] = field(default_factory=list)  # ids that were recalled
    marks: dict[str, int] = field(default_factory=dict)  # consolidation marks, to store once they were read

    def decision(self) -> Decision:
        policy = self.services.policy_for(self.owner)
        places = (self.workspace, self.directory)
        return decide(policy, self.sessions, places, header=self.header, granted=self.granted)

    def can_write(self) -> bool:
        decision = self.decision()
        return self.may_write and decision.on and not decision.read_only

    def view(self) -> View:
        return self.services.view(self.owner, self.workspace)

    def author(self, origin: str, *, by_model: bool = True) -> Author:
        return Author(
            origin=origin,
            view=self.view(),
            sessions=self.sessions,
            turn=self.turn,
            read_only=not self.can_write(),
            by_model=by_model,
        )
