"""Who is asking, and what their tool calls have led to. The proxy and the MCP server both use these."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from gateway.core.policy import Decision, decide
from gateway.core.records import Locality, Provenance, View
from gateway.core.settings import Settings
from gateway.memory.actions import Actions
from gateway.memory.meaning.finder import Seek
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.memory.withdraw.meanwhile import Exposure
from gateway.memory.write.backing import PersonsWords
from gateway.memory.write.changes import Author


@dataclass(frozen=True, slots=True, kw_only=True)
class RequestContext:
    services: Services
    owner: OwnerMemory
    settings: Settings
    sessions: tuple[str, ...]  # every name of the session, the most specific last
    workspace: str
    folders: tuple[str, ...] = ()  # as the request named them, the working directory last
    workspace_unknown: bool = False  # it has one, but nothing shows which
    header: str | None = None  # the request's `X-Memory`
    granted: bool = False  # by `run`
    may_write: bool = True  # False for a subagent or a side request
    upstream: Locality = ""
    held_back: set[Locality] = field(default_factory=set)  # see `View`
    read_tool_output: bool = False
    persons_words: PersonsWords | None = None
    turn: str | None = None  # the id of the turn under way
    previous_turn: str | None = None
    is_private: bool = False  # the person keeps all or part of this turn out of memory
    private_texts: tuple[str, ...] = ()  # all such text that the conversation holds
    exposure: Exposure | None = None  # what its model has seen so far
    ask_model: Callable[[str], str] | None = None

    def check_policy(self) -> Decision:
        """Ask the policy as it stands now, since a session can be excluded while its model answers."""
        policy = self.services.policy_for(self.owner)
        places = (self.workspace, *self.folders)
        decision = decide(policy, self.sessions, places, header=self.header, granted=self.granted)
        if decision.on and self.workspace_unknown and policy.exclude_workspaces:
            return Decision(False, "workspace-unknown")
        return decision

    def can_write(self) -> bool:
        decision = self.check_policy()
        return self.may_write and decision.on and not decision.read_only

    def view(self) -> View:
        view = self.services.view(self.owner, self.workspace)
        return replace(
            view, upstream=self.upstream, share_local=self.settings.recall.share_local, held_back=self.held_back
        )

    def seeker(self, notes: list[str]) -> Seek | None:
        return self.services.finder.seeker(self.owner, self.settings, notes, self.upstream)

    def provenance(self, *, by_model: bool) -> Provenance:
        return Provenance(
            author="model" if by_model else "person",
            sessions=self.sessions,
            workspace=self.workspace,
            folder=self.folders[-1] if self.folders else "",
            upstream=self.upstream,
            read_tool_output=self.read_tool_output,
        )

    def actions(self, origin: str, *, by_model: bool = True, makes_room: bool = True) -> Actions:
        author = Author(
            origin=origin,
            view=self.view(),
            sessions=self.sessions,
            turn=self.turn,
            provenance=self.provenance(by_model=by_model),
            read_only=not self.can_write() or (by_model and self.is_private),
            exposure=self.exposure,
            by_model=by_model,
            backing=self.persons_words if by_model and self.read_tool_output else None,
            makes_room=makes_room,
        )
        return Actions(self.services, self.owner, author)


@dataclass(slots=True, kw_only=True)
class ToolEffects:
    """Gathered while the calls run, and stored with the turn."""

    calls: list[str] = field(default_factory=list)  # the tools' names
    notes: list[str] = field(default_factory=list)  # for the receipt: why memory works less than fully
    shown: list[str] = field(default_factory=list)  # ids that results quoted or changed
    withdrawn: list[str] = field(default_factory=list)  # ids that the calls corrected or forgot
    waiting: int = 0  # changes that wait for approval
    used: list[str] = field(default_factory=list)  # ids that were recalled
    marks: dict[str, int] = field(default_factory=dict)  # how far consolidation has read each turn
