"""A gateway on a real socket: in the test's own process, or as the real command."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress

import aiohttp
from aiohttp import web

from gateway import app
from gateway.core.home import Home
from gateway.core.policy_file import PolicyFile
from gateway.core.records import DEFAULT_OWNER, Provenance
from gateway.core.settings import SettingsFile
from gateway.memory.services import Services
from gateway.memory.write import writes
from gateway.memory.write.changes import Author, Change, Draft
from gateway.store.engines import Postgres, Sqlite
from gateway.store.store import Store
from gateway.store.tables import TABLES, TURNS
from tests.support.talk import Talk

BUSY_SECONDS = 2


def open_services(path, database_url=None, key=None):
    home = Home(path)
    home.create()
    engine = Postgres(database_url) if database_url else Sqlite(home.database, BUSY_SECONDS)
    return Services(home, SettingsFile(home.config), PolicyFile(home.policy), Store(engine, key))


def remember(services, content, *, owner=DEFAULT_OWNER, workspace="", **fields):
    """Writes a memory as the person would, and gives its id."""
    memory = services.owners.get(owner)
    author = Author(origin="test", view=services.view(memory, workspace), provenance=Provenance("person"))
    change = Change(action="write", draft=Draft(content=content, **fields))
    result = writes.apply(memory, [change], author, services.settings.current().writes)
    assert result.outcome == "applied", result.reason
    return result.effects[0].id


def stored(services, table=TURNS, owner=DEFAULT_OWNER):
    with services.store.reading(owner) as reader:
        return list(reader.scan(table))


def everything_stored(services, owner=DEFAULT_OWNER):
    return {table.name: stored(services, table, owner) for table in TABLES if table.name != "state"}


class Gateway:
    """It allows the session `work` unless the home has a policy already."""

    def __init__(self, path, upstream, database_url=None, environ=None, key=None):
        self.path, self.upstream, self.database_url, self.key = path, upstream, database_url, key
        self.environ = environ or {}
        self.port = 0
        self._talks = []

    async def start(self):
        self.services = open_services(self.path, self.database_url, self.key)
        if not self.port and not self.services.home.policy.exists():
            self.policy(allow=["work"])
        self._runner = web.AppRunner(
            app.build(self.services, self.environ, upstream=self.upstream), **app.SERVER_OPTIONS
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = aiohttp.ClientSession(self.url, cookie_jar=aiohttp.DummyCookieJar(), auto_decompress=False)
        return self

    async def stop(self):
        await self.http.close()
        await self._runner.cleanup()
        self.services.store.close()

    async def restart(self):
        await self.stop()
        await self.start()

    async def close(self):
        for talk in self._talks:
            await talk.close()
        await self.stop()

    def policy(self, **keys):
        self.services.home.policy.write_text(json.dumps(keys))

    def configure(self, toml):
        self.services.home.config.write_text(toml)

    def talk(self, dialect="chat", prefix="/s/work", **options):
        self._talks.append(talk := Talk(self.url + prefix, dialect, **options))
        return talk

    def remember(self, content, **fields):
        return remember(self.services, content, **fields)

    def stored(self, table=TURNS, owner=DEFAULT_OWNER):
        return stored(self.services, table, owner)

    def turns(self, owner=DEFAULT_OWNER):
        return [(turn.words, turn.reply) for turn in self.stored(TURNS, owner)]

    @property
    def admin(self):
        """The headers that open /api/memory."""
        return {"Authorization": f"Bearer {self.services.home.admin_token.read_text().strip()}"}


class Process:
    """`memory-gateway serve`, on a free port unless the arguments name one."""

    def __init__(self, log, arguments, environ):
        self.log = log
        command = [sys.executable, "-m", "gateway", "serve", "--port", "0", *map(str, arguments)]
        with log.open("wb") as output:
            self.process = subprocess.Popen(command, stdout=output, stderr=output, env={**os.environ, **environ})
        while not (found := re.search(r"listening on (\S+)\n(?s:.*)clients have sent", self.output)):
            assert self.process.poll() is None, self.output
            time.sleep(0.02)
        self.url = found[1]

    @property
    def output(self):
        return self.log.read_text()

    def kill(self):
        with suppress(ProcessLookupError):
            self.process.kill()
        self.process.wait()
