"""What a running server counts and recalls about its traffic. No content, and none of it on disk."""

import math
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cachetools import FIFOCache
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from gateway.core.policy import Decision

SESSIONS_KEPT = 2000
FAILURES_KEPT = 20
CLIENT_LEFT = 499  # as nginx logs it


class Counters:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter("memory_gateway_requests", "Proxied requests", ["memory", "status"], registry=registry)
        self.open_requests = 0
        under_way = Gauge("memory_gateway_open_requests", "Requests under way", registry=registry)
        under_way.set_function(lambda: self.open_requests)
        self.recalled = Counter("memory_gateway_recalled_items", "Items injected", registry=registry)
        self.tool_calls = Counter("memory_gateway_tool_calls", "Memory calls", ["tool"], registry=registry)
        self.tokens = Counter("memory_gateway_tokens", "Tokens with memory on", ["kind"], registry=registry)
        self.failures = Counter("memory_gateway_failures", "Times that memory failed", registry=registry)
        self.prepare_seconds = Histogram(
            "memory_gateway_prepare_seconds",
            "Time to replay and recall",
            buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1),
            registry=registry,
        )


@dataclass(slots=True)
class SeenSession:
    names: tuple[str, ...]
    agent: str
    workspace: str | None  # the last that it named; None if it has one, but no request has shown which
    places: tuple[str, ...]  # the workspace and folders of its latest request
    decision: Decision
    requests: int = 1
    time: float = field(default_factory=time.time)


class SeenSessions:
    """The sessions seen lately, by owner and most specific name."""

    def __init__(self) -> None:
        self._seen: FIFOCache[tuple[str, str], SeenSession] = FIFOCache(SESSIONS_KEPT)
        self._lock = threading.Lock()

    def note(self, owner: str, seen: SeenSession) -> None:
        name = seen.names[-1] if seen.names else ""
        if before := self._get(owner, name):
            workspace = seen.workspace or (before.workspace if before.workspace or seen.workspace is None else "")
            seen = replace(seen, requests=before.requests + 1, workspace=workspace)
        with self._lock:
            self._seen[owner, name] = seen

    def lineage(self, owner: str, parents: Sequence[str]) -> list[str]:
        """Return the parents' names, preceded by every name that each parent was seen with."""
        known = (self._get(owner, parent) for parent in parents)
        return [*(name for seen in known if seen for name in seen.names), *parents]

    def workspace_of(self, owner: str, names: Sequence[str]) -> str | None:
        seen = self._get(owner, names[-1]) if names else None
        return seen.workspace if seen else None

    def latest(self, owner: str) -> list[SeenSession]:
        with self._lock:
            own = [seen for (whose, _), seen in self._seen.items() if whose == owner]
        return sorted(own, key=lambda seen: -seen.time)

    def _get(self, owner: str, name: str) -> SeenSession | None:
        with self._lock:
            return self._seen.get((owner, name))


@dataclass(slots=True)
class Grant:
    """The consent that `run` gives one run, under a session name that nobody else knows."""

    owner: str
    names: tuple[str, ...]  # further names of the session
    upstreams: dict[str, str]  # base URLs, by the name that follows `/u/`
    workspace: str = ""
    directory: str = ""  # for an agent that names none
    expires: float = math.inf  # by `time.monotonic`
    used: bool = False  # a conversation came under it


@dataclass(frozen=True, slots=True)
class Answered:
    """What happened to one request for a model."""

    time: float
    status: int | None  # HTTP
    memory: str  # its `X-Memory` header


@dataclass(slots=True)
class Traffic:
    counters: Counters = field(default_factory=Counters)
    sessions: SeenSessions = field(default_factory=SeenSessions)
    grants: dict[str, Grant] = field(default_factory=dict)  # by URL session
    last: Answered | None = None
    failures: deque[Answered] = field(default_factory=lambda: deque(maxlen=FAILURES_KEPT))  # the newest first

    def note_answer(self, status: int, memory: str) -> None:
        self.last = Answered(time.time(), status, memory)
        if (status >= 400 and status != CLIENT_LEFT) or memory.startswith("degraded"):
            self.failures.appendleft(self.last)

    def grant(self, name: str) -> Grant | None:
        """Return the unexpired grant with that name."""
        grant = self.grants.get(name)
        return grant if grant and time.monotonic() < grant.expires else None
