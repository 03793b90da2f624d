"""What `doctor` looks at on this machine. It changes no setting, and makes no store where there is none."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from gateway.api.runs import RUN_ID
from gateway.cli import server_api
from gateway.cli.doctor import Finding
from gateway.cli.doctor.embedding_checks import check_embeddings
from gateway.cli.doctor.upstream_checks import check_upstreams
from gateway.cli.environment import find_home, open_services, owner_named
from gateway.cli.first_day import offers
from gateway.cli.folders import hints
from gateway.core import tokens
from gateway.core.addresses import running_server
from gateway.core.errors import GatewayError, NotFound, StoreUnavailable, WrongKey
from gateway.core.home import Home
from gateway.core.policy import REASONS, Policy, decide
from gateway.core.policy_file import PolicyFile
from gateway.core.records import CLASH_NOTE
from gateway.core.repositories import repository_at
from gateway.core.settings import SettingsFile
from gateway.memory import lookup, workspaces
from gateway.memory.owner_memory import OwnerMemory
from gateway.memory.services import Services
from gateway.store.engines import Sqlite

RECEIPTS_READ = 200
SESSIONS_SHOWN = 10
_HEALTH = {
    "store-unavailable": ("it cannot use the store, so requests pass without memory", "See its log."),
    "write-failed": ("its latest write to the store failed", "See its log, and check the free disk space."),
}


def examine(
    session: str | None, owner_name: str | None, config: Path | None, policy_path: Path | None
) -> list[Finding]:
    home = find_home()
    server, health = running_server(home), server_api.health(home)
    if config and not config.is_file():
        raise NotFound(f"There is no settings file at {config}.")
    settings = SettingsFile(config or Path(server.get("config", home.config)))
    policy_file = PolicyFile(policy_path or Path(server.get("policy", home.policy)))
    policy = policy_file.current()
    findings = [*_home(home), _settings(settings)]
    try:
        services = open_services(config, policy_path)
        with closing(services.store):
            if (
                isinstance(engine := services.store.engine, Sqlite)
                and not owner_name
                and not os.path.lexists(engine.path)
            ):
                findings.append(Finding("ok", "store", f"none yet; the first use makes {engine.path}"))
                findings += check_embeddings(services, None)
            else:
                owner = owner_named(services, owner_name)
                findings += [_store(services, owner), *_clashes(owner), *_other_names(owner)]
                findings += check_embeddings(services, owner)
                policy = services.policy_for(owner)
            findings += (Finding("ok", "history", offer) for offer in offers(services) if not owner_name)
    except NotFound:
        raise
    except GatewayError as error:
        findings.append(Finding("problem", "store", str(error), _store_fix(error)))
    findings += _policy(policy, policy_file.path, session)
    findings += _server(home, server, health)
    if not settings.problem:
        findings += check_upstreams(settings.current(), server.get("upstream") if health is not None else None)
    return findings


def _home(home: Home) -> Iterator[Finding]:
    path = home.path
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        fix = "Set MEMORY_GATEWAY_HOME to a folder of your own."
        yield Finding("problem", "home", f"{nearest} is not a folder that you can write to", fix)
        return
    yield Finding("ok", "home", f"{path}{'' if nearest == path else ' (the first use makes it)'}")
    if sys.platform != "win32" and nearest == path and path.stat().st_mode & 0o077:
        yield Finding("warning", "home", "other users can look into it", f"chmod 700 {shlex.quote(str(path))}")


def _settings(file: SettingsFile) -> Finding:
    if file.problem:
        fix = f"Correct {file.path}. A running gateway keeps the last good settings; a new one does not start."
        return Finding("problem", "settings", file.problem, fix)
    return Finding("ok", "settings", str(file.path) if file.path.exists() else "the defaults")


def _store(services: Services, owner: OwnerMemory) -> Finding:
    store = services.store
    if isinstance(store.engine, Sqlite):
        with store.connection() as db:
            if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise StoreUnavailable(f"the store is damaged: {verdict}")
    with owner.writing():  # writes nothing, and shows that it could
        pass
    memories = lookup.count_memories(owner)
    kind = f"{store.engine.name}{', encrypted' * store.seal.encrypts}"
    return Finding("ok", "store", f"{kind}; memories: {memories}, turns: {lookup.count_turns(owner)}")


def _store_fix(error: GatewayError) -> str:
    if isinstance(error, WrongKey) or not isinstance(error, StoreUnavailable):
        return "Check MEMORY_GATEWAY_KEY, [store] key_file and MEMORY_GATEWAY_DATABASE_URL."
    return "Check that the database is reachable, unlocked and has space. If it is damaged, restore a backup."


def _clashes(owner: OwnerMemory) -> Iterator[Finding]:
    receipts = islice(lookup.receipts(owner), RECEIPTS_READ)
    clashes = {(each.agent, note) for each in receipts for note in each.notes if note.startswith(CLASH_NOTE)}
    for agent, note in sorted(clashes):
        fix = "Recall and the archive still work. For the gateway's tools, switch off that client's memory plugin."
        yield Finding("warning", "clients", f"{agent} lately got {note}", fix)


def _other_names(owner: OwnerMemory) -> Iterator[Finding]:
    if repository_at(Path.cwd()):
        names = [each.name for each in workspaces.known(owner)]
        yield from (Finding("warning", "workspace", *hint) for hint in hints(owner, Path.cwd(), names))


def _policy(policy: Policy, path: Path, session: str | None) -> Iterator[Finding]:
    allow = "Run `memory-gateway allow NAME`, or start an agent with `memory-gateway run`."
    if policy.problem:
        yield Finding("problem", "policy", f"memory is off for all: {policy.problem}", f"Correct {path}.")
        return
    if policy.allow or policy.allow_all:
        yield Finding("ok", "policy", f"allowed: {', '.join(policy.allow) or 'every named session'}")
    else:
        yield Finding("warning", "policy", "no session is allowed", allow)
    if policy.allow and policy.allow_all:
        fix = f"Empty the list in {path}, or set allow_all to false."
        yield Finding("warning", "policy", "allow_all has no effect while the allow list has entries", fix)
    if policy.audit_token and len(policy.audit_token) < tokens.MIN_LENGTH:
        found = f"the audit token is under {tokens.MIN_LENGTH} characters, so it opens nothing"
        yield Finding("warning", "policy", found, "Run `memory-gateway token audit`.")
    if policy.excludes_workspace(str(Path.cwd())):
        yield Finding("warning", "policy", f"this folder is excluded: {Path.cwd()}", _fix("workspace-excluded", ""))
    for name in dict.fromkeys(filter(None, (*policy.allow, session))):
        decision = decide(policy, [name])
        if not decision.on or name == session:
            found = f"memory is {'on' if decision.on else 'off'} for {name!r}: {REASONS[decision.reason]}"
            yield Finding("ok" if decision.on else "warning", "policy", found, _fix(decision.reason, name))


def _fix(reason: str, name: str) -> str:
    if reason in ("no-policy", "not-allowed") and name:
        return f"To switch it on: memory-gateway allow {shlex.quote(name)}"
    return {
        "excluded": "An exclusion outranks `allow` and `run`. To lift it: memory-gateway exclude --undo ENTRY",
        "workspace-excluded": "To lift it: memory-gateway exclude --workspace --undo ENTRY",
    }.get(reason, "" if name else "Put /s/NAME in its base URL, and allow that name.")


def _server(home: Home, server: dict[str, str], health: list[str] | None) -> Iterator[Finding]:
    if health is None:
        fix = "`memory-gateway run` starts its own. For agents set up by `connect`: memory-gateway serve"
        yield Finding("warning", "server", f"nothing answers at {server['url']}" if server else "not running", fix)
        return
    yield Finding("ok", "server", f"running at {server['url']}")
    yield from (Finding("problem", "server", *_HEALTH[each]) for each in health if each in _HEALTH)
    if "restart-needed" in health:
        found = "a change to the host, port, TLS files or key_file is not in force yet"
        yield Finding("warning", "server", found, "Restart the gateway.")
    try:
        seen = server_api.call(home, "GET", "/api/memory/sessions")["sessions"]
    except (GatewayError, OSError) as error:
        fix = f"Check {home.admin_token} and MEMORY_GATEWAY_ADMIN_TOKEN; `run` and `sessions` need it."
        yield Finding("problem", "server", f"its admin API is closed: {error}", fix)
        return
    # A run that has ended is off by design.
    off = [each for each in seen if not each["on"] and not any(re.match(RUN_ID, name) for name in each["names"])]
    for each in off[:SESSIONS_SHOWN]:
        name = next(iter(each["names"]), "")
        found = f"{each['agent']} came as {name!r} and got no memory: {each['why']}"
        yield Finding("warning", "clients", found, _fix(each["reason"], name))
