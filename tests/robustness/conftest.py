import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import aiohttp
import pytest

from tests.robustness.helpers import until
from tests.support.talk import Talk


class Forked:
    """The real command, in a process of its own."""

    def __init__(self, launcher, log):
        self._launcher, self.log = launcher, log
        self.pid = int(launcher.stdout.readline())
        self.code = None
        self._talks = []

    async def ready(self):
        await until(lambda: re.search("clients have sent|Traceback|Error:", self.log.read_text()))
        found = re.search(r"listening on (\S+)", self.log.read_text())
        assert found, self.log.read_text()
        self.url = found[1]
        self.http = aiohttp.ClientSession(self.url)

    def talk(self, dialect="chat", **options):
        self._talks.append(talk := Talk(f"{self.url}/s/work", dialect, **options))
        return talk

    def send(self, number):
        os.kill(self.pid, number)

    async def ended(self):
        self.code = int(await asyncio.to_thread(self._launcher.stdout.readline))
        return self.code

    async def kill(self):
        if self.code is None:
            self.send(signal.SIGKILL)
            await self.ended()

    async def close(self):
        await self.kill()
        for talk in self._talks:
            await talk.client.close()
        if hasattr(self, "http"):
            await self.http.close()


@pytest.fixture(scope="session")
def launcher(pytestconfig):
    if not hasattr(os, "fork"):
        pytest.skip("these servers are forked")
    command = [sys.executable, "-u", "-m", "tests.robustness.launcher"]
    if os.geteuid() == 0 and (setpriv := shutil.which("setpriv")):  # so that permissions hold for root too
        command = [setpriv, "--bounding-set=-dac_override,-dac_read_search", *command]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, env={"OPENBLAS_NUM_THREADS": "1"}, **pipes) as process:
        yield process


@pytest.fixture
async def fork_server(launcher, tmp_path, home, provider):
    """One at a time: the last must have ended."""
    started = []

    async def start(*arguments):
        (log := tmp_path / f"forked-{len(started)}.log").touch()
        environ = {"MEMORY_GATEWAY_HOME": str(home)}
        order = {"log": str(log), "environ": environ, "arguments": ["--upstream", provider.url, *arguments]}
        print(json.dumps(order), file=launcher.stdin)
        started.append(server := Forked(launcher, log))
        await server.ready()
        return server

    yield start
    for each in started:
        await each.close()
