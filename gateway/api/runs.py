"""Grants for `memory-gateway run`. Each is a short lease that its run renews, so a killed run leaves none."""

import threading
import time
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from gateway.api.auth import has_admin_token
from gateway.api.http import Call, HttpError
from gateway.api.shapes import RunEnded, RunGranted
from gateway.core.errors import NotFound
from gateway.core.policy import REASONS, decide
from gateway.core.settings import check_base_url
from gateway.core.traffic import Grant, Traffic
from gateway.dialects.identity import MAX_NAME
from gateway.memory import workspaces

RUN_ID = r"^run-[0-9a-f]{32}$"
LEASE_SECONDS = 20
RUNS_PER_OWNER = 256

Folder = Annotated[str, Field(max_length=4096)]
SessionName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME)]
UpstreamName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]{0,299}$")]
BaseUrl = Annotated[str, AfterValidator(check_base_url)]

_changing = threading.Lock()


class Run(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # The run picks it, so that its agent's base URL still works after the gateway restarts.
    id: str = Field(pattern=RUN_ID)


class Lease(Run):
    names: list[SessionName] = Field(default=[], max_length=8)
    upstreams: dict[UpstreamName, BaseUrl] = Field(default={}, max_length=64)
    directory: Folder = ""
    root: Folder = ""  # of the git repository around the directory
    seconds: float = Field(default=LEASE_SECONDS, gt=0, le=LEASE_SECONDS)


def grant(call: Call, lease: Lease) -> RunGranted:
    """Starts or renews a lease, and says whether the policy leaves memory on for it."""
    admin, owner = call.admin, call.owner
    if lease.upstreams and not has_admin_token(call):
        raise HttpError(403, "Only the admin token can name an upstream URL.")
    if (held := admin.traffic.grant(lease.id)) is None:
        owner.refresh()
        root = lease.root and workspaces.register_root(owner, lease.root)
        workspace = root or workspaces.resolve(owner, "", lease.directory)
        held = Grant(owner.name, tuple(lease.names), lease.upstreams, workspace, lease.directory)
        held = _add(admin.traffic, lease.id, held)
    if held.owner != owner.name:
        raise HttpError(409, "That id is taken.")
    held.expires = time.monotonic() + lease.seconds
    places = (held.workspace, held.directory)
    decision = decide(admin.services.policy_for(owner), (lease.id, *held.names), places, granted=True)
    return RunGranted(id=lease.id, workspace=held.workspace, on=decision.on, why=REASONS[decision.reason])


def revoke(call: Call, query: Run) -> RunEnded:
    """Ends a lease, and says whether any conversation came under it."""
    traffic, owner, id = call.admin.traffic, call.visitor.owner, query.id
    with _changing:
        if id not in traffic.grants or traffic.grants[id].owner != owner:
            raise NotFound("There is no such run.")
        return RunEnded(used=traffic.grants.pop(id).used)


def _add(traffic: Traffic, id: str, grant: Grant) -> Grant:
    """Register a grant, or return the one that the id already has."""
    with _changing:
        for lapsed in [name for name in traffic.grants if not traffic.grant(name)]:
            del traffic.grants[lapsed]
        if sum(each.owner == grant.owner for each in traffic.grants.values()) >= RUNS_PER_OWNER:
            raise HttpError(429, f"An owner can have {RUNS_PER_OWNER} runs at a time.")
        return traffic.grants.setdefault(id, grant)
