"""Where the servers on a home are listening.

Each leaves its address in a file of its own, and holds that file's lock while it lives. A killed server leaves the
file but not the lock, so no token is sent to whichever program has its port now.
"""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from gateway.core.errors import GatewayError
from gateway.core.home import Home, lock_file, locked, write_atomically

_LAST = "address.json"
_QUEUE = "servers.lock"  # testing a lock takes it for a moment, which another process must not see as a server


@contextmanager
def announced(home: Home, facts: dict[str, str]) -> Iterator[None]:
    """Publish a server's `url`, and the `config` and `policy` files in force, until the block ends."""
    with ExitStack() as held:
        # An unusable home has been reported, and must not stop the proxy.
        with suppress(OSError, GatewayError), locked(home.path, 10, _QUEUE):
            paths = (home.path / f"server{number or ''}.json" for number in count())
            path = next(each for each in paths if not _is_held(each))
            held.enter_context(_lock_of(path))
            write_atomically(path, json.dumps(facts).encode())
            held.callback(path.unlink, missing_ok=True)
        yield


def running_servers(home: Home) -> list[dict[str, str]]:
    """Return what each living server on this home has published."""
    with suppress(OSError, ValueError):
        if paths := sorted(home.path.glob("server*.json")):
            with locked(home.path, 10, _QUEUE):
                return [dict(json.loads(path.read_bytes())) for path in paths if _is_held(path)]
    return []


def running_server(home: Home) -> dict[str, str]:
    """Return what the first of them has published, or nothing."""
    return next(iter(running_servers(home)), {})


def note_served(home: Home, url: str, configured: str) -> None:
    """Keep a server's address for when it has stopped, with the one that the settings gave at the time."""
    with suppress(OSError):
        write_atomically(home.path / _LAST, json.dumps({configured: url}).encode(), durable=False)


def last_served(home: Home, configured: str) -> str:
    """Return the address that was last served, unless the settings have named another since."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((home.path / _LAST).read_bytes())[configured])
    return configured


def _lock_of(path: Path) -> FileLock:
    return lock_file(path.with_suffix(".lock"))


def _is_held(path: Path) -> bool:
    with suppress(Timeout), _lock_of(path):
        return False
    return True
