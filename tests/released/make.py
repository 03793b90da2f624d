"""Has a release write the fixtures: `python -m tests.released.make PROGRAM FOLDER`. See README.md."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from aiohttp.test_utils import TestServer

from tests.support.provider import Provider, Say
from tests.support.talk import DIALECTS, Talk

KEY = "cmVsZWFzZWQtZml4dHVyZXMtYXJlLW5vLXNlY3JldCE="
PASSPHRASE = "correct horse"
PREFIX = "/s/work/w/shop"
FACTS = {
    "chat": "The chat service listens on port 4100.",
    "responses": "The invoice exporter runs at midnight.",
    "messages": "消息队列的名字是青鸟。",
}


class Release:
    def __init__(self, program, home, **environ):
        self.program, self.home = program, home
        self.environ = {"PATH": os.environ["PATH"], "TZ": "UTC", "MEMORY_GATEWAY_HOME": str(home), **environ}

    def run(self, *arguments, **environ):
        command = [self.program, *map(str, arguments)]
        options = {"env": self.environ | environ, "cwd": self.home.parent, "text": True}
        return subprocess.check_output(command, **options)

    def remember(self, *arguments):
        return json.loads(self.run("remember", "--json", *arguments))["id"]

    def fill(self):
        """A row of every kind, in every state."""
        self.remember("I am allergic to peanuts.", "--scope", "user", "--alias", "satay")
        self.remember("The shop's warehouse is in Porto.", "--workspace", "shop", "--tag", "ops", "--ttl", "50y")
        self.remember("Deploys go out on Friday.", "--supersede", self.remember("Deploys go out on Tuesday."))
        self.run("forget", self.remember("The office plant is a fern."))
        self.run("erase", self.remember("The locker code is Quillfeather."), "--yes")
        lines = (("user", "My kayak is a red Prijon."), ("assistant", "A fine boat."))
        messages = self.home.parent / "messages.jsonl"
        shared = {"session": "trip", "time": "2026-03-14T10:00:00Z"}
        messages.write_text("".join(json.dumps({**shared, "role": role, "text": text}) + "\n" for role, text in lines))
        self.run("import", messages)
        self.run("key", "create")

    async def converse(self):
        """One conversation in each dialect, with a block, a hidden round and a call of the client's own."""
        provider = Provider()
        async with TestServer(provider.app) as upstream:
            arguments = ("serve", "--port", "0", "--allow", "work", "--upstream", str(upstream.make_url("/v1")))
            server = await asyncio.create_subprocess_exec(self.program, *arguments, env=self.environ, stdout=-1)
            url = re.search(r"http\S+", (await server.stdout.readline()).decode())[0]
            conversations = {dialect: await conversation(provider, url, dialect) for dialect in DIALECTS}
            server.terminate()
            await server.communicate()
        return conversations


async def conversation(provider, url, dialect):
    talk, start = Talk(url + PREFIX, dialect, tools=True), len(provider.seen)
    saving = Say("Saving that.", [("memory_write", {"content": FACTS[dialect]})], reasoning=True)
    provider.will(f"In Porto ({dialect}).", saving, "Saved.", Say(calls=[("weather", {"city": "Porto"})]), "Sunny.")
    await talk.say(f"Where is our warehouse? I ask through {dialect}.")
    await talk.say(f"Please note: {FACTS[dialect]}")
    await talk.answer(await talk.say("How is the weather there?"))
    await talk.client.close()
    return {"client_history": talk.history, "provider_requests": [seen.body for seen in provider.seen[start:]]}


def make(program, folder):
    for name, environ in (("plain", {}), ("sealed", {"MEMORY_GATEWAY_KEY": KEY})):
        with tempfile.TemporaryDirectory() as scratch:
            release, out = Release(program, Path(scratch, "home"), **environ), folder / name
            release.fill()
            conversations = asyncio.run(release.converse())
            out.mkdir(parents=True)
            (out / "conversations.json").write_text(json.dumps(conversations, ensure_ascii=False) + "\n", "utf-8")
            release.run("backup", out / "store.backup")
            if not environ:
                release.run("backup", out / "passphrase.backup", MEMORY_GATEWAY_PASSPHRASE=PASSPHRASE)
                release.run("export", out / "everything.jsonl")
            left_out = shutil.ignore_patterns("admin.token", "*.lock", "mirror")
            shutil.copytree(release.home, out / "home", ignore=left_out)


if __name__ == "__main__":
    make(Path(sys.argv[1]).absolute(), Path(sys.argv[2]).absolute())
