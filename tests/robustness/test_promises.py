"""Mixes what people do to a gateway, and checks the five promises after each step.

The run is seeded and short. `--search-minutes N` goes on with fresh seeds, on every kind of store, for that long.
"""

import asyncio
import itertools
import json
import re
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from gateway.backup import backups
from gateway.core.policy import with_entry
from gateway.memory import workspaces
from gateway.memory.actions import Actions, Refused
from gateway.memory.saving import store_all_waiting
from gateway.memory.withdraw import erase
from gateway.memory.withdraw.plan import Selection
from gateway.store.tables import MEMORIES, RECEIPTS
from tests.support import faults
from tests.support.disk import files_holding
from tests.support.gateways import Gateway, everything_stored
from tests.support.provider import Provider, Say, call

TOPICS = ("locker", "passport", "invoice", "badge", "parcel", "voucher")
TOOLS = [{"type": "function", "function": {"name": "weather"}}]
CODE = re.compile(r"\b7\d{5}1\b")
ANY, EITHER = range(60), (False, True)
STEPS = []


def step(weight, when=lambda self: True, **choices):
    """Hypothesis switches most of a machine's rules off in each run, so one rule picks among these by weight."""

    def register(method):
        STEPS.extend([(method, when, choices)] * weight)
        return method

    return register


def one_of(items, number):
    return list(items)[number % len(items)]


@dataclass
class Chat:
    session: str
    workspace: str
    history: list = field(default_factory=list)
    last_view: list = field(default_factory=list)  # what the model was last sent; empty after a listed exception


@dataclass
class Said:
    """A finished turn."""

    session: str
    text: str  # its words and reply
    reply: str


class Promises(RuleBasedStateMachine):
    """Each secret is a code of its own, and the model repeats every code that it can see when it is asked."""

    def __init__(self, database_url, key):
        super().__init__()
        self.stack, self.fault = ExitStack(), ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.wait = self.stack.enter_context(asyncio.Runner()).run
        self.provider = Provider()
        self.server = self.wait(self.start_provider())
        self.gateway = Gateway(self.folder / "home", str(self.server.make_url("/v1")), database_url, key=key)
        self.wait(self.gateway.start())
        self.gateway.policy(allow_all=True)
        self.numbers = itertools.count(100)
        self.chats: list[Chat] = []
        self.said: dict[str, Said] = {}  # by their words, which are unique
        self.topic_of: dict[str, str] = {}
        self.erased, self.excluded, self.off_words = set(), set(), set()
        self.withdrawn: dict[str, str] = {}  # the id that was forgotten or rejected, by code
        self.backup = None
        self.is_failing = False

    async def start_provider(self):
        await (server := TestServer(self.provider.app)).start_server()
        return server

    def teardown(self):
        self.fault.close()
        self.wait(self.gateway.close())
        self.wait(self.server.close())
        self.stack.close()

    @property
    def services(self):
        return self.gateway.services

    @property
    def owner(self):
        return self.services.owners.get()

    def person(self):
        """Whatever a person does needs a working store."""
        self.recover()
        return Actions.of_person(self.services, self.owner, "test")

    def send(self, chat, script, *, refused=False):
        """Send a chat's history, check what holds for every request, and return the reply's message."""

        async def post():
            response = await self.gateway.http.post(
                f"/s/{chat.session}/w/{chat.workspace}/v1/chat/completions", data=raw
            )
            return response.status, response.headers["X-Memory"], await response.json()

        def answer(seen):
            if refused and seen.raw != raw:
                return web.json_response({"error": {"message": "The prompt is too long."}}, status=400)
            step = steps.pop(0) if "memory_write" in seen.tool_names and len(steps) > 1 else steps[-1]
            return step(seen) if callable(step) else step

        raw, steps = (
            json.dumps({"model": "m", "messages": chat.history, "tools": TOOLS}, indent=1).encode(),
            list(script),
        )
        self.provider.default, before = answer, len(self.provider.seen)
        status, memory, body = self.wait(post())
        sent = self.provider.seen[before:]

        assert status == 200, "memory never breaks the call"
        if chat.session in self.excluded:
            assert ([each.raw for each in sent], memory[:3]) == ([raw], "off"), "off means off"
        elif not (self.is_failing or refused):
            assert re.match(r"on; recalled=[0-4];|degraded; reason=no-room", memory), "four, or none"
        if memory.startswith("off") or "store-unavailable" in memory or refused:
            chat.last_view = None  # and for good: memory that returns, or has no room, changes the view again
        elif chat.last_view is not None:
            assert sent[0].history[: len(chat.last_view)] == chat.last_view, "append-only"
            chat.last_view = sent[-1].history
        assert not self.erased & set(CODE.findall("".join(each.text for each in sent))), "erased is gone"
        return body["choices"][0]["message"]

    def turn(self, chat, words, *script, retried=False, refused=False):
        words = f"{words} ({next(self.numbers)})"
        chat.history.append({"role": "user", "content": words})
        if retried:
            view = chat.last_view
            self.send(chat, ["A first try."])
            chat.last_view = chat.last_view and view
        chat.history.append(message := self.send(chat, script, refused=refused))
        if chat.session in self.excluded:
            self.off_words.add(words)
        else:
            self.said[words] = Said(chat.session, f"{words} {message['content']}", message["content"])

    def chat(self, number):
        if number % 3 == 0 or not self.chats:
            self.chats.append(
                Chat(one_of(("work", "diary"), number // 3), one_of(("shop", "shop", "barn"), number // 6))
            )
            return self.chats[-1]
        return one_of(self.chats, number)

    def new_secret(self, number):
        self.topic_of[code := f"7{next(self.numbers):05}1"] = one_of(TOPICS, number)
        return f"The {self.topic_of[code]} code is {code}."

    def holders(self):
        """Return each stored turn and memory that is the origin of a code, with that code."""
        turns = ((turn, turn.words) for turn in self.gateway.stored())
        memories = ((memory, memory.content) for memory in self.gateway.stored(MEMORIES))
        return [(record, code) for record, text in (*turns, *memories) for code in CODE.findall(text)]

    @initialize(random=st.randoms(use_true_random=True))
    def begin(self, random):
        self.random = random

    @rule()
    def take_a_step(self):
        method, _, choices = self.random.choice([each for each in STEPS if each[1](self)])
        arguments = {name: self.random.choice(options) for name, options in choices.items()}
        note(f"{method.__name__}({arguments})")
        method(self, **arguments)

    @step(12, where=ANY, topic=ANY, saves=EITHER, retried=EITHER)
    def tell(self, where, topic, saves, retried):
        secret = self.new_secret(topic)
        script = [call("memory_write", content=secret, scope="global")] * saves
        self.turn(self.chat(where), secret, *script, "Understood.", retried=retried)

    @step(16, where=ANY, topic=ANY, refused=[False, False, False, True])
    def ask(self, where, topic, refused):
        def repeat(seen):
            return f"I have {', '.join(sorted(set(CODE.findall(seen.text)))) or 'nothing'}."

        topic = one_of(self.topic_of.values() or TOPICS, topic)
        self.turn(self.chat(where), f"Which {topic} code was it?", repeat, refused=refused)

    @step(4, where=ANY, retried=EITHER)
    def chatter(self, where, retried):
        self.turn(self.chat(where), "Carry on", "Understood.", retried=retried)

    @step(4, where=ANY)
    def use_a_tool(self, where):
        chat, words = self.chat(where), f"Look outside ({next(self.numbers)})"
        chat.history.append({"role": "user", "content": words})
        chat.history.append(message := self.send(chat, [Say("Looking.", [("weather", {})])]))
        chat.history.append({"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": "rain"})
        chat.history.append(self.send(chat, ["Wet."]))
        if chat.session not in self.excluded:
            self.said[words] = Said(chat.session, words, "Looking.\n\nWet.")

    @step(2, where=ANY, topic=ANY)
    def reject(self, where, topic):
        person, chat, secret = self.person(), self.chat(where), self.new_secret(topic)
        self.gateway.configure("[writes]\napproval = true\n")
        self.turn(chat, "Go through the scans", call("memory_write", content=secret), f"I noted this: {secret}")
        self.gateway.configure("")
        for candidate in person.pending():
            person.decide(candidate.id, approve=False)
            self.withdrawn[CODE.search(secret)[0]] = candidate.id

    @step(4, which=ANY)
    def forget(self, which):
        person = self.person()
        if holders := self.holders():
            record, code = one_of(holders, which)
            person.forget(record.id)
            self.withdrawn.setdefault(code, record.id)

    @step(2, when=lambda self: self.withdrawn, which=ANY)
    def restore(self, which):
        with suppress(Refused):  # a rejection cannot be undone, and a row may have been erased
            self.person().restore(self.withdrawn[code := one_of(self.withdrawn, which)])
            del self.withdrawn[code]

    @step(4, which=ANY, by=["id", "text", "session"])
    def erase(self, which, by):
        self.person()
        if not (holders := self.holders()):
            return
        record, code = one_of(holders, which)
        session = record.provenance.sessions[0] if by == "session" else None
        codes = {code for each, code in holders if session in each.provenance.sessions} | {code}
        selection = {
            "id": Selection(ids=(record.id,)),
            "text": Selection(text=code),
            "session": Selection(session=session),
        }
        plan = erase.preview(self.services, self.owner, selection[by])
        assert erase.carry_out(self.services, self.owner, plan, "test").problems == []

        def goes(said):
            return said.session == session or any(code in said.text for code in codes)

        # A reply that lists several codes may take the others' repeats along, but never a turn that holds none.
        taken = {turn.words for turn in plan.turns if CODE.search(turn.reply)}
        self.said = {words: said for words, said in self.said.items() if not (goes(said) or words in taken)}
        self.erased |= codes
        if self.backup:
            self.backup[1] = {words: said for words, said in self.backup[1].items() if words in self.said}
        # A client's own transcript is out of reach, and an erase may change the view of the others.
        gone = (*codes, *(turn.words for turn in plan.turns if turn.words))
        self.chats = [chat for chat in self.chats if not any(text in json.dumps(chat.history) for text in gone)]
        for chat in self.chats:
            chat.last_view = chat.last_view and []

    @step(1)
    def exclude(self):
        self.person()
        if "diary" not in self.excluded:
            self.services.change_own_lists(self.owner, lambda now: with_entry(now, "exclude", "diary", present=True))
            self.excluded.add("diary")

    @step(1)
    def merge(self):
        self.person()
        if {"shop", "barn"} <= {each.name for each in workspaces.known(self.owner)}:
            workspaces.merge(self.owner, "barn", "shop")

    @step(1)
    def back_up(self):
        self.person()
        backups.back_up(self.services, path := self.folder / f"backup-{next(self.numbers)}")
        self.backup = [path, dict(self.said), dict(self.withdrawn)]

    @step(1, when=lambda self: self.backup)
    def restore_backup(self):
        self.person()
        backups.restore(self.services, self.backup[0])
        self.said, self.withdrawn, self.chats = dict(self.backup[1]), dict(self.backup[2]), []

    @step(2, when=lambda self: self.is_failing != "away")
    def restart(self):
        self.wait(self.gateway.stop())
        self.fault.close()
        self.wait(self.gateway.start())
        self.recover()

    @step(5, how=["write_locked", "away"])
    def fail(self, how):
        self.recover()
        self.fault.enter_context(getattr(faults, how)(self.services))
        self.is_failing = how

    @step(2, when=lambda self: self.is_failing)
    def recover_now(self):
        self.recover()

    def recover(self):
        self.fault.close()
        self.is_failing = False
        store_all_waiting(self.services)

    @invariant()
    def nothing_is_lost(self):
        if not self.is_failing:
            stored = self.gateway.stored()
            # A tool loop that met an outage goes on in a turn without words.
            rest = {turn.parent: f"\n\n{turn.reply}" for turn in stored if not turn.words}
            turns = [(turn.words, turn.reply + rest.get(turn.id, "")) for turn in stored if turn.words in self.said]
            assert sorted(turns) == sorted((words, said.reply) for words, said in self.said.items())

    @invariant()
    def what_is_erased_or_off_is_nowhere(self):
        rows = "" if self.is_failing else repr(everything_stored(self.services))
        for text in (*self.erased, *self.off_words):
            assert (text in rows, files_holding(self.gateway.path, text)) == (False, [])

    @invariant()
    def what_is_withdrawn_is_out_of_recall(self):
        if not self.is_failing:
            audible = [f"{turn.words} {turn.reply}" for turn in self.gateway.stored() if not turn.silenced_by]
            audible += [memory.content for memory in self.gateway.stored(MEMORIES) if memory.status == "active"]
            assert not self.withdrawn.keys() & set(CODE.findall(" ".join(audible)))

    @invariant()
    def each_recalled_item_has_a_reason(self):
        for receipt in () if self.is_failing else self.gateway.stored(RECEIPTS):
            assert len(receipt.recalled) <= 4
            assert all(each.reason for each in receipt.recalled)


def search(new_url, key, number, examples):
    limits = settings(
        max_examples=examples,
        stateful_step_count=40,
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: Promises(new_url(), key)), settings=limits)


@pytest.mark.every_store
@pytest.mark.timeout(0)
def test_the_promises_hold_after_any_steps(request, store_url, store_key):
    new_url = request.getfixturevalue("cluster").new_url if store_url else lambda: None
    end = time.monotonic() + request.config.getoption("--search-minutes") * 60 / 3
    search(new_url, store_key, 1, examples=3)
    while time.monotonic() < end:
        print("seed", number := time.time_ns())
        search(new_url, store_key, number, examples=5)
