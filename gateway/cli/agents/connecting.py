"""What `connect` says: an agent's settings for this gateway, and what is left to do."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from gateway.cli import server_api
from gateway.cli.agents.recipes import RECIPES, Recipe
from gateway.cli.environment import open_services, require_good_settings
from gateway.core.addresses import last_served, running_server
from gateway.core.errors import BadInput, NotFound
from gateway.core.policy import REASONS, Policy, decide
from gateway.upstream.choice import Upstream, choose, upstreams_of
from gateway.upstream.keys import provider_of

DOCKER_HOST = "host.docker.internal"
_USERS = (
    "Only the first user to chat through this connection has memory, so send the first message yourself. The others"
    " need a key each (`memory-gateway key create NAME`)."
)
_DOCKER = (
    f'In config.toml, under [server], set host = "0.0.0.0" and allowed_hosts = ["{DOCKER_HOST}"], and restart.',
    "Beyond loopback the gateway wants a client key. Make one with `memory-gateway key create`, and send it in an"
    " X-Memory-Key header, or as the API key if the upstream has api_key_env.",
    f"On Linux, start the container with --add-host={DOCKER_HOST}:host-gateway. With --network=host none of this"
    " is needed: leave out --docker.",
)


@dataclass(frozen=True, slots=True)
class Instructions:
    agent: str
    base_url: str
    place: str
    settings: str
    notes: list[str]


def instructions(
    agent: str, session: str | None, workspace: str, upstream: str, model: str, docker: bool
) -> Instructions:
    agent = "-".join(agent.lower().split())
    if (recipe := RECIPES.get(agent)) is None:
        raise NotFound(f"There is no recipe for {agent!r}. `openai` fits most clients; all: {', '.join(RECIPES)}.")
    session = agent if session is None else session.strip()
    if not model.isprintable():
        raise BadInput("--model holds a character that cannot be printed.")
    services = open_services()
    require_good_settings(services)
    settings, server = services.settings.current(), running_server(services.home)
    is_running = server_api.health(services.home) is not None
    upstreams = upstreams_of(settings, server.get("upstream") if is_running else None)
    upstream = upstream or _upstream_for(recipe, upstreams)
    chosen = choose(upstreams, upstream)

    origin = server["url"] if is_running else last_served(services.home, settings.server.url())
    if docker:
        origin = f"{urlsplit(origin).scheme}://{DOCKER_HOST}:{urlsplit(origin).port}"
    segments = [("u", upstream), ("s", session), ("w", workspace.strip())]
    base = origin + "".join(_segment(key, name) for key, name in segments if name or key == "s")
    notes = [*_to_do(services.policy.current(), session, workspace, recipe, docker)]
    if chosen.is_echo:
        notes.append("No provider is set yet: save one with `memory-gateway upstream add NAME URL`.")
    if not is_running:
        port = urlsplit(origin).port
        start = "service install` or `serve" if port == settings.server.port else f"serve --port {port}"
        notes.append(f"The gateway is not running: start it with `memory-gateway {start}`.")
    return Instructions(agent, f"{base}/v1", recipe.place, recipe.settings(base, model), notes)


def _upstream_for(recipe: Recipe, upstreams: dict[str, Upstream]) -> str:
    """Return the upstream that is the agent's own provider, or "" for the default, unless its key would go astray."""
    providers = {name: provider_of(each) for name, each in sorted(upstreams.items())}
    own = next((name for name, provider in providers.items() if provider == recipe.provider), None)
    if recipe.provider and own is None and providers.get(""):
        raise BadInput(
            f"It would send its key for {recipe.provider} to {providers['']}. Add its provider with `upstream add`"
            " or, if you mean the other, name that with --upstream."
        )
    return own if recipe.provider and own else ""


def _segment(key: str, name: str) -> str:
    if name in ("", ".", "..") or not name.isprintable():  # clients fold dots out of a path
        raise BadInput(f"{name!r} cannot be a name in a URL.")
    return f"/{key}/{quote(name, safe='')}"


def _to_do(policy: Policy, session: str, workspace: str, recipe: Recipe, docker: bool) -> Iterator[str]:
    if recipe.chat_server:
        yield _USERS
    decision = decide(policy, [session], [workspace])
    if decision.reason in ("no-policy", "not-allowed"):
        yield f"Memory stays off until you run: memory-gateway allow {shlex.quote(session)}"
    elif not decision.on:
        yield f"Memory is off for {session!r}: {REASONS[decision.reason]}."
    yield from recipe.notes
    if not recipe.names_folder and not workspace:
        yield "It names no folder, so it has no workspace. To share a project's memory, add --workspace FOLDER."
    if docker:
        yield from _DOCKER
    elif recipe.chat_server:
        yield "If it runs in Docker, add --docker."
