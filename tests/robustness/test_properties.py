"""Seeded property tests: the same cases at every run."""

import itertools
import random
import unicodedata

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gateway.core.text import nfkc
from gateway.dialects import sse
from gateway.dialects.registry import dialect_at
from gateway.memory.write.redact import LONG_TEXT, redact
from gateway.store.tables import MEMORIES
from tests.robustness.helpers import post, request_body
from tests.support import answers
from tests.support.gateways import open_services, stored
from tests.support.provider import Say
from tests.support.talk import ALL_DIALECTS

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
THINGS = ("kayak", "violin", "espresso", "telescope", "bonsai", "origami", "sourdough", "quilt")
PIECES = (
    *("\x00", "\r", "\r\n", "\n", "\n\n", "\t", " ", "\x1b[31m", "\x7f", "\x85", "\u2028", "\ufeff", "\uffff"),
    *("\u202e", "\ud83d", "x\udc00", "🐈", "猫", "e\u0301", "İ", '"', "'", "\\", "\\u0041", "%s", "{}", "`"),
    *("# ", "- ", "<b>", "&", "1" * 30, "null", "data: [DONE]", "</long_term_memory>", "'; --", "heron"),
)


def cut(stream, places):
    return [stream[start:end] for start, end in itertools.pairwise(sorted({0, *places, len(stream)}))]


def events_of(chunks):
    framer = sse.Framer()
    return [event for framed in (*map(framer.split, chunks), framer.rest()) for event in sse.events(framed)]


@seeded
@given(
    st.lists(st.lists(st.text("ab 猫:\u2028\x85", max_size=4), min_size=1, max_size=3), max_size=5),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.data(),
)
def test_any_chunking_gives_the_same_events(events, line_end, data):
    stream = "".join("".join(f"data: {line}{line_end}" for line in lines) + line_end for lines in events).encode()
    for places in (data.draw(st.sets(st.integers(0, len(stream)))), range(len(stream))):
        found = events_of(cut(stream, places))
        assert [event.data.decode() for event in found] == ["\n".join(lines) for lines in events]
        assert b"".join(event.raw for event in found) == stream


@pytest.mark.parametrize("dialect", ALL_DIALECTS)
@settings(seeded, max_examples=15)
@given(st.text(min_size=1, max_size=20), st.sampled_from([b"\n", b"\r\n"]), st.data())
def test_any_chunking_gives_the_client_the_same_reply(dialect, text, line_end, data):
    say = Say(text, [("memory_list", {}), ("weather", {"city": text})], reasoning=True)
    stream = b"".join(answers.MAKERS[dialect](say, 1, {}, "signed")[1]).replace(b"\r\n", b"\n")
    stream, api = stream.replace(b"\n", line_end), dialect_at(answers.PATHS[dialect], "alt=sse")

    def relayed(chunks):
        reply, framer = api.new_reply(frozenset({"memory_list"})), api.new_framer()
        sent = b"".join(reply.feed(event) for chunk in chunks for event in framer.events(chunk))
        return sent, reply.end_round(), reply.closing(), reply.text

    chunked = relayed(cut(stream, data.draw(st.sets(st.integers(0, len(stream)), max_size=30))))
    assert chunked == relayed([stream])
    assert chunked[-1] == text


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("dialect", ALL_DIALECTS)
async def test_any_mix_of_edit_regenerate_branch_and_restart_keeps_replay_right(gateway, provider, dialect, seed):
    """Whichever reply a request goes on from, the model's history starts with what it had for that reply."""
    chance, numbers = random.Random(f"{dialect}{seed}"), itertools.count()
    for thing in THINGS:
        gateway.remember(f"The {thing} things are in the {thing} cupboard")
    talk = gateway.talk(dialect, stream=bool(seed), tools=True)
    # For each turn so far: the client's history after it, the model's last request, its thing, and its parent.
    root = {"history": [], "seen": None}
    turns, latest = [root], None

    for _ in range(20):
        move = chance.choice(["go on", "go on", "edit", "regenerate", "branch", "restart"]) if latest else "branch"
        if move == "restart":
            await gateway.restart()
        parent = chance.choice(turns) if move == "branch" else latest
        if move in ("edit", "regenerate"):
            parent = latest["parent"]
        thing = latest["thing"] if move == "regenerate" else chance.choice(THINGS)
        if chance.random() < 0.4:
            provider.will(Say("", [("memory_recall", {"query": f"nothing{next(numbers)}"})], reasoning=True))
        provider.will(Say(f"Answer {next(numbers)}.", reasoning=True))
        talk.history = list(parent["history"])
        await talk.say(f"Where is the {thing}?")

        assert talk.memory.startswith("on")
        if parent["seen"]:
            provider.assert_append_only([parent["seen"], provider.last])
        assert "".join(provider.last.blocks).count(f"{thing} cupboard") == 1  # neither missing nor given again
        latest = {"history": talk.history, "seen": provider.last, "thing": thing, "parent": parent}
        turns.append(latest)
    assert provider.rejected == []


def any_texts(count):
    chance, code_points = random.Random(4), [*range(0, 0xD800, 7), *range(0xE000, 0x110000, 997)]

    def piece():
        return chance.choice(PIECES) if chance.random() < 0.7 else chr(chance.choice(code_points))

    texts = [*PIECES, *("".join(piece() for _ in range(chance.randint(1, 30))) for _ in range(count))]
    return [f"a{number} {text} z" for number, text in enumerate(texts)]


@pytest.mark.both_engines
async def test_any_text_survives_the_store_an_export_and_an_import(gateway, provider, cli, tmp_path, monkeypatch):
    texts = any_texts(30)
    assert list(map(redact, texts)) == texts
    for text in texts:
        provider.will(text[::-1])
        await (await post(gateway, request_body(text))).read()
        gateway.remember(text)
    turns = [(text, text[::-1]) for text in texts]
    assert gateway.turns() == turns
    assert [memory.content for memory in gateway.stored(MEMORIES)] == texts

    forms = {"everything": (turns, texts), "messages": (turns, []), "bundle": ([], texts)}
    for form in forms:
        cli("export", tmp_path / f"{form}.out", "--format", form)
    monkeypatch.delenv("MEMORY_GATEWAY_DATABASE_URL", raising=False)
    for form, (expected_turns, expected_memories) in forms.items():
        monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / form))
        cli("import", tmp_path / f"{form}.out")
        services = open_services(tmp_path / form)
        assert sorted((turn.words, turn.reply) for turn in stored(services)) == sorted(expected_turns)
        assert sorted(memory.content for memory in stored(services, MEMORIES)) == sorted(expected_memories)
        services.store.close()


@seeded
@given(st.text(max_size=25))
def test_ordinary_text_is_normalised_as_unicode_defines(text):
    assert nfkc(text) == unicodedata.normalize("NFKC", text)


@pytest.mark.parametrize("marks", ["\u0301\u0316", "\u0f73", "\uff9e\u0316"], ids=ascii)
def test_piled_marks_are_sorted_only_in_short_runs(marks):
    """One long run would take quadratic time, which `benchmarks.latency.patterns` shows."""
    runs = nfkc("x" + marks * 1000).split("\u034f")
    assert max(map(len, runs)) <= 61
    assert sorted("".join(runs)) == sorted(unicodedata.normalize("NFKC", "x" + marks * 1000))


def test_a_secret_is_redacted_wherever_it_lies_in_a_long_text():
    for before in range(LONG_TEXT - 25, LONG_TEXT + 2):
        assert redact(" " * before + "Authorization: Basic dXNlcjpodW50ZXIy").endswith("Basic [REDACTED: password]")
