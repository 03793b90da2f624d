"""What `status` reports. Whatever cannot be read becomes one of its problems, and never an error."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version

from gateway.cli import server_api
from gateway.cli.environment import find_home, open_services, owner_named
from gateway.cli.output import tally
from gateway.cli.service.definitions import State
from gateway.cli.service.installing import definition_for
from gateway.cli.upstreams import UpstreamStatus, upstream_statuses
from gateway.core.addresses import last_served, running_server
from gateway.core.errors import GatewayError, NotFound
from gateway.core.lifetimes import DAY
from gateway.core.policy import REASONS
from gateway.core.times import local_minute
from gateway.core.traffic import Answered
from gateway.memory import activity, lookup
from gateway.memory.activity import Cost
from gateway.memory.services import Services

FAILURES_SHOWN = 3
_SERVICE = {
    "none": "none; `service install` starts the gateway at login and after a crash",
    "installed": "installed",
    "other": "installed for another home or installation, or edited; `service install` replaces it",
}


@dataclass(slots=True, kw_only=True)
class Status:
    running: bool = False
    address: str | None = None
    version: str  # of this installation
    running_version: str | None = None
    home: str
    service: State = "none"
    upstreams: list[UpstreamStatus] = field(default_factory=list)
    allowed: list[str] = field(default_factory=list)
    last_request: Answered | None = None
    stored: dict[str, int] | None = None  # None if the store cannot be read
    waiting: dict[str, int] = field(default_factory=lambda: {"approvals": 0, "unsaved_turns": 0})
    failures: list[Answered] = field(default_factory=list)  # since the server started, the newest first
    problems: list[str] = field(default_factory=list)
    last_week: Cost | None = None


def gather(owner_name: str | None) -> Status:
    home = find_home()
    server = running_server(home)
    status = Status(version=version("memory-gateway"), home=str(home.path), address=server.get("url"))
    status.running, status.running_version = bool(server), server.get("version")
    try:
        if server:
            traffic = server_api.call(home, "GET", "/api/memory/traffic", server=server)
            status.last_request = traffic["last"] and Answered(**traffic["last"])
            status.failures = [Answered(**each) for each in traffic["failures"]]
            status.problems += traffic["problems"]
    except (GatewayError, OSError) as error:
        cause = "it does not answer" if isinstance(error, server_api.NotRunning) else error
        status.problems.append(f"The running gateway could not be asked: {cause}")
    try:
        status.service = definition_for(home).state()
        services = open_services()
        _add_settings(status, services, server.get("upstream"))
        _add_store(status, services, owner_name)
    except NotFound:  # of the owner
        raise
    except (GatewayError, OSError) as error:
        status.problems.append(str(error))
    status.problems = list(dict.fromkeys(status.problems))
    return status


def _add_settings(status: Status, services: Services, given: str | None) -> None:
    settings, policy = services.settings.current(), services.policy.current()
    status.address = status.address or last_served(services.home, settings.server.url())
    status.upstreams = upstream_statuses(settings, given)
    status.allowed = list(policy.allow) or ["*"] * policy.allow_all
    if not status.running:  # else the server has said so
        status.problems += filter(None, (services.settings.problem, policy.problem))


def _add_store(status: Status, services: Services, owner_name: str | None) -> None:
    if not (services.is_shared or services.home.database.exists()):  # looking must not make a home
        status.stored = {"memories": 0, "turns": 0}
        return
    owner = owner_named(services, owner_name)
    status.waiting["unsaved_turns"] = len(services.spool.names(owner.name))
    status.waiting["approvals"] = lookup.count_candidates(owner, "pending")
    status.stored = {"memories": lookup.count_memories(owner), "turns": lookup.count_turns(owner)}
    status.last_week = activity.cost(owner, time.time() - 7 * DAY)
    with suppress(NotFound):  # a receipt outlives a restart, and `run` may have served without this gateway
        receipt = lookup.receipt(owner)
        if status.last_request is None or receipt.time > status.last_request.time:
            memory = f"on; recalled={len(receipt.recalled)}; receipt={receipt.id}"
            status.last_request = Answered(receipt.time, None, memory)


def lines(status: Status) -> Iterator[str]:
    rows = {
        "Gateway": _gateway(status),
        "Service": [_SERVICE[status.service]],
        "Home": [status.home],
        "Upstream": [_upstream(each) for each in status.upstreams]
        or ["none, so only the echo answers; `upstream add NAME URL` saves one, and `run` needs none"],
        "Allowed": [", ".join(status.allowed) or "no session; `allow NAME` gives one memory, and `run` needs none"],
        "Last request": [_request(status.last_request) if status.last_request else "none yet"],
        "Stored": [tally(status.stored) if status.stored else "unknown"],
        "Waiting": [(tally(status.waiting) + "; see `pending`" * bool(status.waiting["approvals"]))],
        "Failures": [*map(_request, status.failures[:FAILURES_SHOWN])]
        or ["none since it started" if status.running else "known only while it runs"],
        "Problems": status.problems,
        "Last 7 days": _cost(status.last_week) if status.last_week and status.last_week.requests else [],
    }
    for title, values in rows.items():
        yield from (f"{'' if number else title:<14}{value}" for number, value in enumerate(values))


def _gateway(status: Status) -> list[str]:
    if not status.running:
        return [f"not running, version {status.version}; `service install` or `serve` starts it"]
    outdated = [f"version {status.version} is installed; restart it to use that"]
    running = f"running at {status.address}, version {status.running_version}"
    return [running, *outdated * (status.running_version != status.version)]


def _upstream(each: UpstreamStatus) -> str:
    unsaved = "; lost at a restart, unless you save it with `upstream add`" * (not each.saved)
    return f"{each.name if each.saved else '--upstream'} {each.url}{' (default)' * each.default}{unsaved}"


def _request(each: Answered) -> str:
    state, *details = each.memory.split("; ")
    reason = next((detail.removeprefix("reason=") for detail in details if detail.startswith("reason=")), "")
    outcome = f"HTTP {each.status}, " if each.status else ""
    return f"{local_minute(each.time)}, {outcome}memory {state}: {REASONS.get(reason) or ', '.join(details)}".strip(
        ": "
    )


def _cost(cost: Cost) -> list[str]:
    cached = f"{cost.cached_share or 0:.0%} of {cost.input_tokens:,} input tokens came from the provider's cache"
    return [
        f"requests with memory ({cost.requests:,}), hidden rounds ({cost.hidden_rounds:,})",
        f"characters added: {cost.block_chars:,} as blocks, {cost.tool_schema_chars:,} as tool schemas",
        cached if cost.input_tokens else "the provider reported no tokens",
    ]
