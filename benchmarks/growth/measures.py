"""One function for each thing that must not grow. Each gives its rows of the table."""

import itertools
import json
import re
import secrets
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.growth.checkout import Checkout
from benchmarks.growth.stores import Stores
from benchmarks.latency.servers import START_SECONDS, Running, Server

Rows = dict[str, float]

STARTS = 3
REQUESTS = 100
SAVES = 5
ERASES = 3
CHAIN = 400
OPENINGS = 1000
_http = build_opener(ProxyHandler({}))
_sessions = itertools.count()


@dataclass(frozen=True)
class Bench:
    checkout: Checkout
    stores: Stores
    scratch: Path
    provider: str
    questions: Sequence[str]
    large: int  # messages

    def serve(self, home: Path) -> Running:
        return self.checkout.serve(self.scratch, self.provider, home)

    def copy_of(self, messages: int, memories: int = 0) -> Path:
        """Return a home that may be changed."""
        return Path(shutil.copytree(self.stores.home(messages, memories), self.scratch / secrets.token_hex(4)))


def start(bench: Bench) -> Rows:
    empty, large = bench.stores.home(0), bench.stores.home(bench.large, bench.large // 50)
    with bench.serve(large) as server:  # so that the disk's cache is warm, and nothing is left to work out once
        _wait_for_recall(server, bench.questions[0])
        _cpu_when_quiet(server)
    with bench.serve(large) as server:
        _wait_for_recall(server, bench.questions[0])
        before = _cpu_when_quiet(server)
        for question in bench.questions[:REQUESTS]:
            _say(server, question, memory="read")
        request = 1000 * (_cpu_when_quiet(server) - before) / REQUESTS
        rows = {
            "Resident memory, large store, MB": server.megabytes(),
            "The same at its peak": server.megabytes(peak=True),
        }
    times = [(_time_start(bench, empty)[0], *_time_start(bench, large)) for _ in range(STARTS)]
    when_empty, when_large, recall = map(median, zip(*times, strict=True))
    return {
        "First proxied answer, empty store, s": when_empty,
        "First proxied answer, large store, s": when_large,
        "First proxied answer, large ÷ empty": when_large / when_empty,
        "Full recall, large store, s": recall,
        **rows,
        "A conversation's first request, large store, ms": request,
    }


def save(bench: Bench) -> Rows:
    costs = []
    for memories in (1000, 10_000):
        with bench.serve(home := bench.copy_of(0, memories)) as server:
            token = {"Authorization": f"Bearer {(home / 'admin.token').read_text().strip()}"}
            spent = []
            for number in range(1 + SAVES):  # the first also takes the day's snapshot
                fact = {"scope": "global", "content": f"Locker {number} holds {secrets.token_hex(4)}.", "tags": []}
                _post(f"{server.url}/api/memory/put", fact, token)
                spent.append(_cpu_when_quiet(server))
            costs.append(1000 * (spent[-1] - spent[0]) / SAVES)
    return _pair("Saving one memory", ("1,000", "10,000 memories"), "ms", costs)


def erase(bench: Bench) -> Rows:
    costs = []
    for messages in (600, 80_000):
        home, spent = bench.copy_of(messages), []
        for _ in range(ERASES):
            word = f"quill{secrets.token_hex(6)}"
            said = {"session": word[::-1], "time": 1_700_000_000, "role": "user", "text": f"The gate opens to {word}."}
            (path := bench.scratch / "one.jsonl").write_text(json.dumps(said))
            bench.checkout.run(home, "import", path)
            [id] = set(re.findall(r"t_[a-z2-7]{12}", bench.checkout.run(home, "search", word)))
            spent.append(bench.checkout.cpu_seconds(home, "erase", id, "--yes"))
            if left := [each for each in home.rglob("*") if each.is_file() and word.encode() in each.read_bytes()]:
                raise SystemExit(f"{bench.checkout.name} left the erased text in {left[0]}.")
        costs.append(median(spent))
    return _pair("Erasing one turn", ("600", "80,000 messages"), "s", costs)


def chain(bench: Bench) -> Rows:
    previous: dict[str, str] = {}
    with bench.serve(home := bench.copy_of(4000)) as server:
        _wait_for_recall(server, bench.questions[0])

        def go_on(number: int) -> None:
            body = {"model": "mock", "input": bench.questions[number % len(bench.questions)], **previous}
            previous["previous_response_id"] = _post(f"{server.url}/s/on/v1/responses", body, {})[1]["id"]

        return _first_and_last(f"A chain of {CHAIN} responses", server, home, go_on, CHAIN)


def openings(bench: Bench) -> Rows:
    (home := bench.copy_of(0)).joinpath("config.toml").write_text('[recall]\nmode = "off"\n')
    with bench.serve(home) as server:

        def converse(number: int) -> None:
            messages: list[object] = []
            for words in ("Check the nightly build.", "Go on."):
                messages.append({"role": "user", "content": words})
                body = {"model": "mock", "max_tokens": 20, "messages": messages}
                _, answer = _post(f"{server.url}/s/on/v1/chat/completions", body, {"X-Memory-Session": f"job-{number}"})
                messages.append(answer["choices"][0]["message"])

        return _first_and_last(f"{OPENINGS:,} conversations that open alike", server, home, converse, OPENINGS)


def terms(bench: Bench) -> Rows:
    def serve(home: Path) -> float:
        with bench.serve(home) as server:
            _wait_for_recall(server, bench.questions[0])
            return _cpu_when_quiet(server)

    def search(home: Path) -> float:
        return bench.checkout.cpu_seconds(home, "search", "holiday")

    rows = {}
    for name, run in (("serve", serve), ("search", search)):
        usual = run(home := bench.copy_of(4000))
        with closing(sqlite3.connect(home / "memory.db")) as db, db:  # as a release with other terms left it
            for row, card in db.execute("SELECT rowid, card FROM turns").fetchall():
                db.execute("UPDATE turns SET card = ? WHERE rowid = ?", (re.sub(rb"^\[\d+,", b"[0,", card), row))
        for which in ("first", "second"):
            rows[f"New terms: {which} `{name}` ÷ a usual one"] = run(home) / usual
    return rows


def _time_start(bench: Bench, home: Path) -> tuple[float, float]:
    """Return the seconds to the first answer, and to the first that is not degraded."""
    started = time.perf_counter()
    with bench.serve(home) as server:
        answered = [time.perf_counter() - started for _ in _until_recall(server, bench.questions[0])]
    return answered[0], answered[-1]


def _wait_for_recall(server: Server, question: str) -> None:
    list(_until_recall(server, question))


def _until_recall(server: Server, question: str) -> Iterator[str]:
    """Yield each answer's status. The first with memory on must have recalled as much as the next does."""
    deadline = time.monotonic() + START_SECONDS
    while (status := _say(server, question, memory="read")).startswith("degraded") and time.monotonic() < deadline:
        yield status
        time.sleep(0.1)
    yield status
    later = _say(server, question, memory="read")
    if not status.startswith("on") or status.split(";")[1] != later.split(";")[1]:
        raise SystemExit(f"The first answer had X-Memory: {status}, and a later one {later}.")


def _first_and_last(title: str, server: Server, home: Path, step: Callable[[int], object], count: int) -> Rows:
    """Compare what the last quarter of the steps costs with the first."""
    marks = [(_cpu_when_quiet(server), _bytes_used(home))]
    for number in range(count):
        step(number)
        if (number + 1) % (count // 4) == 0:
            marks.append((server.cpu_seconds(), _bytes_used(home)))
    cpu, disk = ((each[4] - each[3]) / (each[1] - each[0]) for each in zip(*marks, strict=True))
    return {f"{title}: time, last ÷ first quarter": cpu, f"{title}: disk, last ÷ first quarter": disk}


def _pair(title: str, sizes: tuple[str, str], unit: str, costs: Sequence[float]) -> Rows:
    rows = {f"{title} at {size}, {unit}": cost for size, cost in zip(sizes, costs, strict=True)}
    return rows | {f"{title}, larger ÷ smaller": costs[1] / costs[0]}


def _cpu_when_quiet(server: Server) -> float:
    """Return the server's processor time, once its background work is over."""
    before = -1.0
    while (spent := server.cpu_seconds()) - before > 0.03:
        before = spent
        time.sleep(0.7)
    return spent


def _bytes_used(home: Path) -> int:
    with closing(sqlite3.connect(home / "memory.db")) as db:
        pages, free, size = (
            db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
        )
    return int((pages - free) * size)


def _say(server: Server, words: str, memory: str = "on") -> str:
    """Open a conversation in a session of its own, and return the answer's X-Memory."""
    body = {"model": "mock", "max_tokens": 20, "messages": [{"role": "user", "content": words}]}
    headers = {"X-Memory": memory, "X-Memory-Session": f"request-{next(_sessions)}"}
    return _post(f"{server.url}/s/on/v1/chat/completions", body, headers)[0]


def _post(url: str, body: object, headers: dict[str, str]) -> tuple[str, Any]:
    with _http.open(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})) as answer:
        return answer.headers.get("X-Memory", ""), json.load(answer)


MEASURES = {each.__name__: each for each in (start, save, erase, chain, openings, terms)}
