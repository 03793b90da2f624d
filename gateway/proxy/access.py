"""Step 2 of 5: whose request it is, and whether it gets memory.

The policy is asked up to three times, each time with more facts, so that a "no" costs as little as it can:

1. `early_bypass`, from the URL and the headers, before the body is parsed.
2. `check`, once the body has named its sessions and its folder, before the store or any file is touched.
3. `final_check`, when the owner's lists and workspace roots are current. Only this "yes" is final.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from aiohttp import web

from gateway.core import jsonio
from gateway.core.errors import StoreUnavailable
from gateway.core.policy import Decision, is_listed
from gateway.core.projects import is_story, story_in
from gateway.core.records import DEFAULT_OWNER
from gateway.core.settings import Settings
from gateway.core.traffic import Grant, SeenSession, Traffic
from gateway.dialects import chat_servers, identity
from gateway.dialects.agents import built_in
from gateway.dialects.base import Dialect
from gateway.dialects.conversation import Conversation
from gateway.memory import chat_users, replay, workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.proxy.callers import why_key_is_needed
from gateway.proxy.failures import Unauthorized, report_failure
from gateway.proxy.headers import gateway_key
from gateway.proxy.route import Route
from gateway.proxy.state import Bypass
from gateway.proxy.workers import Workers
from gateway.store.rows import Reader
from gateway.tools.context import RequestContext

# A request that is off for one of these reasons may still name an allowed session in its body.
_BODY_MAY_ALLOW = ("no-session", "not-allowed", "no-policy")


@dataclass(frozen=True, slots=True)
class Access:
    """An authenticated request, to be put to the policy."""

    services: Services
    traffic: Traffic
    settings: Settings  # as they were when the request came
    owner: OwnerMemory
    route: Route
    headers: Mapping[str, str]
    grant: Grant | None  # the consent of `memory-gateway run`
    store_is_down: bool

    @property
    def named_workspace(self) -> str:
        return self.route.workspace or self.headers.get("X-Memory-Workspace", "").strip()

    def early_bypass(self, dialect: Dialect | None, body: bytes | None) -> Bypass | None:
        """Return a Bypass if the URL and the headers already show that the request gets no memory."""
        if dialect is None:
            return Bypass("off; reason=other-path")
        context = self._context(None, None)
        decision = context.check_policy()
        if chat_servers.is_temporary_chat(self.headers):
            decision = Decision(False, "temporary-chat")
        body_may_allow = decision.reason in _BODY_MAY_ALLOW
        # With the store down and without the owner's cached lists, there is no telling whether it is off.
        cannot_tell = not self.owner.is_loaded or self.services.store.engine.is_gone  # with the policy file
        if self.store_is_down and cannot_tell and (decision.on or body_may_allow):
            return Bypass("degraded; reason=store-unavailable")
        if (decision.on or body_may_allow) and jsonio.has_too_many_values(body or b""):
            return Bypass("degraded; reason=too-many-values") if decision.on else _switched_off(decision)
        if decision.on or (body_may_allow and identity.may_name_session(self.services.agents, body or b"")):
            return None
        self._note_session(context, decision, None)
        return _switched_off(decision)

    def check(self, conversation: Conversation | None) -> RequestContext | Bypass:
        """Check the policy by the owner's cached lists. `conversation` is None if the body cannot be read."""
        context = self._context(conversation, None)
        decision = context.check_policy()
        if not (decision.on and conversation):  # no final check will follow
            self._note_session(context, decision, conversation)
        return context if decision.on else _switched_off(decision)

    def final_check(self, conversation: Conversation, reader: Reader) -> RequestContext | Bypass:
        context = self._context(conversation, reader)
        decision = context.check_policy()
        if decision.on and not self._is_the_person(conversation, context.settings.server.chat_users):
            decision = Decision(False, "other-user")
        self._note_session(context, decision, conversation)
        return context if decision.on else _switched_off(decision)

    def _is_the_person(self, conversation: Conversation, listed: Sequence[str]) -> bool:
        """Of the users that a chat server names, those listed in the settings are, or else the first to come."""
        if self.grant or not (user := chat_servers.user_of(self.headers, conversation.body)):
            return True
        if listed:
            return is_listed([user], tuple(listed))
        # By the name in the URL, since the others may change with each chat.
        return chat_users.is_the_person(self.owner, next(iter(self.route.sessions), ""), user)

    def _context(self, conversation: Conversation | None, reader: Reader | None) -> RequestContext:
        sessions = self._session_names(conversation)
        named = self.named_workspace
        directory = conversation.directory if conversation else ""
        inherited: str | None = ""  # "" is no workspace, and None one that cannot be found
        if conversation and reader and not directory:
            inherited = self._inherited_workspace(conversation, reader, sessions)
            directory = inherited or ""
        if self.grant:
            named, directory = named or self.grant.workspace, directory or self.grant.directory
        workspace = workspaces.resolve(self.owner, named, directory)
        if conversation and conversation.story is not None and not is_story(workspace):
            workspace = story_in(workspace, conversation.story)
        return RequestContext(
            services=self.services,
            owner=self.owner,
            settings=self.settings,
            sessions=sessions,
            workspace=workspace,
            folders=(named, directory),
            workspace_unknown=not workspace
            and (inherited is None or bool(reader and conversation and _works_in_folder(conversation))),
            header=self.headers.get("X-Memory"),
            granted=self.grant is not None,
            may_write=not (conversation and (conversation.subagent or conversation.side_request)),
        )

    def _session_names(self, conversation: Conversation | None) -> tuple[str, ...]:
        """Gather its ancestors' names, those in the URL and the header, and the agent's ids, in that order."""
        own_ids = (
            conversation.sessions if conversation else identity.session_ids(self.services.agents, self.headers, {})
        )
        parents = (
            conversation.parents if conversation else identity.parent_ids(self.services.agents, self.headers, {}, ())
        )
        ancestors = self.traffic.sessions.lineage(self.owner.name, parents)
        given = (*self.route.sessions, *(self.grant.names if self.grant else ()))
        names = (*ancestors, *given, self.headers.get("X-Memory-Session", "").strip(), *own_ids)
        # A name that comes twice keeps its later place.
        return tuple(dict.fromkeys(name[: identity.MAX_NAME] for name in reversed(names) if name))[::-1]

    def _inherited_workspace(self, conversation: Conversation, reader: Reader, sessions: Sequence[str]) -> str | None:
        """Find the workspace of a side request or of a continued response, which name none. None if unknown."""
        if conversation.dialect.continues(conversation.body):
            return replay.provider_state_workspace(self.owner, reader, conversation)
        return self.traffic.sessions.workspace_of(self.owner.name, sessions) if conversation.side_request else ""

    def _note_session(self, context: RequestContext, decision: Decision, conversation: Conversation | None) -> None:
        """Record the decision in RAM, for `memory-gateway sessions`."""
        if self.grant:
            self.grant.used = True
        agent = conversation.agent if conversation else identity.recognise(self.services.agents, self.headers).name
        # None, or its next side request would take "no workspace" for known.
        workspace = None if decision.reason == "workspace-unknown" else context.workspace
        seen = SeenSession(context.sessions, agent, workspace, (context.workspace, *context.folders), decision)
        self.traffic.sessions.note(self.owner.name, seen)


async def authenticate(
    services: Services, traffic: Traffic, workers: Workers, route: Route, request: web.Request
) -> Access:
    """Find the owner by the request's gateway key, or raise Unauthorized. The gateway's own account needs no key."""
    keyring, key = services.keyring, gateway_key(request.headers, route.key)
    settings, store_is_down = services.settings.current(), services.store.engine.is_gone
    if key or services.is_shared:
        try:
            await workers.run(keyring.owner_of(key, "key") or DEFAULT_OWNER, "prepare", _catch_up, services, key)
        except StoreUnavailable as error:
            report_failure(traffic.counters, error)
            if not keyring.is_loaded:
                raise
            store_is_down = True  # the keys as last read still hold

    if not key:
        await _admit_without_key(services, settings, request)
    name = keyring.owner_of(key, "key") if key else DEFAULT_OWNER
    if name is None:
        raise Unauthorized("That gateway key is unknown or revoked.")
    grant = next(filter(None, map(traffic.grant, route.sessions)), None)
    grant = grant if grant and grant.owner == name else None
    return Access(services, traffic, settings, services.owners.get(name), route, request.headers, grant, store_is_down)


async def _admit_without_key(services: Services, settings: Settings, request: web.Request) -> None:
    if services.keyring.has_other_owners:
        raise Unauthorized("This gateway needs a key: send it as X-Memory-Key or as the API key.")
    if cause := await why_key_is_needed(request, trust_loopback=settings.server.trust_loopback):
        raise Unauthorized(
            f"This request needs a key, because {cause}. Make one with `memory-gateway key create`, and send it as"
            " X-Memory-Key or as the API key."
        )


def _catch_up(services: Services, key: str) -> None:
    """Read the keys and the owner's session lists again, since another process may just have changed them."""
    services.keyring.refresh()
    if name := services.keyring.owner_of(key, "key") if key else DEFAULT_OWNER:
        services.owners.get(name).refresh()


def _works_in_folder(conversation: Conversation) -> bool:
    agent = built_in().by_name.get(conversation.agent)
    return agent is not None and (agent.works_in_folder or bool(agent.directory_texts))


def _switched_off(decision: Decision) -> Bypass:
    # A policy that cannot be read is a failure, and not the person's choice.
    return Bypass(f"{'degraded' if decision.reason == 'policy-unreadable' else 'off'}; reason={decision.reason}")
