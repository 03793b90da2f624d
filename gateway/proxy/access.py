"""Gathers a request's names and puts them to the policy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gateway.core.policy import Decision, decide
from gateway.core.traffic import Grant, Traffic
from gateway.dialects import identity
from gateway.dialects.conversation import Conversation
from gateway.memory import replay, workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.proxy.route import Route
from gateway.store.rows import Reader


@dataclass(slots=True)
class Admission:
    decision: Decision
    sessions: tuple[str, ...]
    workspace: str
    directory: str
    agent: str

    @property
    def off_status(self) -> str:
        """For `X-Memory`. A policy that cannot be read is a failure, and not the person's choice."""
        return f"{'degraded' if self.decision.reason == 'policy-unreadable' else 'off'}; reason={self.decision.reason}"


@dataclass(slots=True)
class Applicant:
    services: Services
    traffic: Traffic
    owner: OwnerMemory
    route: Route
    headers: Mapping[str, str]
    grant: Grant | None

    def admit(self, conversation: Conversation | None = None, reader: Reader | None = None) -> Admission:
        """Without the conversation it goes by the URL and the headers alone. Only with `reader` is a yes final."""
        headers = self.headers
        own_ids = conversation.sessions if conversation else identity.session_ids(headers, {})
        parents = conversation.parents if conversation else identity.parent_ids(headers, {}, ())
        sessions = self._names(parents, own_ids)
        named = self.route.workspace or headers.get("X-Memory-Workspace", "").strip()
        directory = conversation.directory if conversation else ""
        inherited = self._inherited(conversation, reader, sessions) if conversation and reader and not directory else ""
        directory = directory or inherited or ""
        if self.grant:
            named, directory = named or self.grant.workspace, directory or self.grant.directory
        workspace = workspaces.resolve(self.owner, named, directory)
        policy = self.services.policy_for(self.owner)
        places = (workspace, named, directory)
        decision = decide(policy, sessions, places, header=headers.get("X-Memory"), granted=self.grant is not None)
        if decision.on and inherited is None and not workspace and policy.exclude_workspaces:
            decision = Decision(False, "workspace-unknown")
        agent = conversation.agent if conversation else identity.recognise(headers).name
        return Admission(decision, sessions, workspace, directory or named, agent)

    def note(self, admission: Admission) -> None:
        if self.grant:
            self.grant.used = True
        if admission.decision.reason == "workspace-unknown":  # or the next such request would take it as known
            return
        seen = self.traffic.sessions
        seen.note(self.owner.name, admission.sessions, admission.agent, admission.workspace, admission.decision)

    def _inherited(self, conversation: Conversation, reader: Reader, sessions: Sequence[str]) -> str | None:
        """The workspace of a request that cannot be expected to name its own. None if that is unknown."""
        if conversation.dialect.continues(conversation.body):
            return replay.provider_state_workspace(self.owner, reader, conversation)
        return self.traffic.sessions.workspace_of(self.owner.name, sessions) if conversation.side_request else ""

    def _names(self, parents: Sequence[str], own_ids: Sequence[str]) -> tuple[str, ...]:
        """The most specific comes last."""
        ancestors = self.traffic.sessions.lineage(self.owner.name, parents)
        given = (*self.route.sessions, *(self.grant.names if self.grant else ()))
        names = (*ancestors, *given, self.headers.get("X-Memory-Session", "").strip(), *own_ids)
        return tuple(dict.fromkeys([name[: identity.MAX_NAME] for name in names[::-1] if name]))[::-1]
