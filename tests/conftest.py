import json
import os
import sys
import uuid
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from gateway.cli import main
from gateway.core.addresses import announced
from gateway.store.sealing import new_key, parse_key
from tests.support import postgres
from tests.support.gateways import Gateway, Process, open_services
from tests.support.provider import Provider


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: left to `scripts/test -m slow`")
    config.addinivalue_line("markers", "both_engines: run on SQLite and on PostgreSQL")
    config.addinivalue_line("markers", "every_store: run on both engines, and on an encrypted store")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark what starts a browser, a database server or a gateway's own process, and the reruns on a sealed store."""
    for item in items:
        store = getattr(item, "callspec", None) and item.callspec.params.get("store_url")
        if store in ("postgresql", "sealed") or {"browser", "cluster", "serve", "fork_server"} & {*item.fixturenames}:
            item.add_marker("slow")


def pytest_addoption(parser):
    parser.addoption("--search-minutes", type=float, default=0, help="how long to search for a broken promise")


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_engines") and "store_url" in metafunc.fixturenames:
        metafunc.parametrize("store_url", ["sqlite", "postgresql"], indirect=True)
    if metafunc.definition.get_closest_marker("every_store") and "store_url" in metafunc.fixturenames:
        metafunc.parametrize("store_url", ["sqlite", "postgresql", "sealed"], indirect=True)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test can reach the developer's own home, keys or proxy."""
    for name in list(os.environ):
        if name.upper().startswith(("MEMORY_GATEWAY_", "OPENAI_", "ANTHROPIC_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def cluster():
    if (programs := postgres.find_programs()) is None:
        pytest.skip("PostgreSQL is not installed")
    cluster = postgres.Cluster(programs)
    yield cluster
    cluster.remove()


@pytest.fixture
def database_url(cluster):
    yield cluster.new_url()
    cluster.disconnect_all()


@pytest.fixture
def store_url(request, monkeypatch):
    """None for SQLite."""
    if (kind := getattr(request, "param", "sqlite")) == "sealed":
        monkeypatch.setenv("MEMORY_GATEWAY_KEY", new_key())
    if kind != "postgresql":
        return None
    monkeypatch.setenv("MEMORY_GATEWAY_DATABASE_URL", url := request.getfixturevalue("database_url"))
    return url


@pytest.fixture
def store_key(store_url):
    return parse_key(text) if (text := os.environ.get("MEMORY_GATEWAY_KEY")) else None


@pytest.fixture
def services(home, store_url, store_key):
    services = open_services(home, store_url, store_key)
    yield services
    services.store.close()


@pytest.fixture
def owner(services):
    return services.owners.get()


@pytest.fixture
async def provider(aiohttp_server):
    provider = Provider()
    provider.url = str((await aiohttp_server(provider.app)).make_url("/v1"))
    return provider


@pytest.fixture
async def start_gateway(home, store_url, store_key):
    started = []

    async def start(upstream, path=home, **options):
        started.append(
            await Gateway(path, upstream, **{"database_url": store_url, "key": store_key, **options}).start()
        )
        return started[-1]

    yield start
    for each in started:
        await each.close()


@pytest.fixture
async def gateway(start_gateway, provider):
    return await start_gateway(provider.url)


@pytest.fixture
def announce():
    """Lets commands find a gateway that runs in the test's own process."""
    with ExitStack() as stack:
        yield lambda gateway: stack.enter_context(announced(gateway.services.home, {"url": gateway.url}))


@pytest.fixture
def serve(tmp_path, home):
    """Starts the real command: `serve("--allow", "work", SOME_VARIABLE="value")`."""
    started = []

    def start(*arguments, **environ):
        started.append(process := Process(tmp_path / f"server-{uuid.uuid4().hex}.log", arguments, environ))
        return process

    yield start
    for each in started:
        each.kill()


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, from an empty folder. In an async test, call it with `asyncio.to_thread`."""
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")

    def run(*arguments, ok=True):
        monkeypatch.setattr(sys, "argv", ["memory-gateway", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        code = stop.value.code
        ran = Ran(1, out, f"{err}{code}\n") if isinstance(code, str) else Ran(code or 0, out, err)
        assert (ran.code == 0) == ok, ran
        return ran

    return run
