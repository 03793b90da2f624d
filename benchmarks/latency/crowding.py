"""Whether sessions get in each other's way: many streams at once, and one heavy job beside small requests."""

import asyncio
import itertools
from collections.abc import Awaitable, Sequence

import aiohttp

from benchmarks.latency.stand_ins import reply_words
from benchmarks.latency.workloads import SMALL, STREAM, Target, ask
from gateway.store.tables import TURNS

PAUSE_SECONDS = 0.005  # between the bystander's requests


async def intact_streams(http: aiohttp.ClientSession, target: Target, questions: Sequence[str], count: int) -> int:
    """How many reach their own client and their own turn whole. None goes on until all are open."""
    assert target.archive
    with target.archive.reading() as reader:
        before = reader.version().seq
    words = [f"{question} ({number})" for number, question in zip(range(count), itertools.cycle(questions))]
    bodies = [STREAM.body(each, mark=f"{number}:", together=count) for number, each in enumerate(words)]
    answers = await asyncio.gather(*(ask(http, target, body) for body in bodies))
    with target.archive.reading() as reader:
        archived = [(turn.words, turn.reply) for turn, _ in reader.changed(TURNS, before)]
    replies = ("".join(reply_words(STREAM.reply_length, f"{number}:")) for number in range(count))
    return sum(
        answer.text == reply and archived.count((each, reply)) == 1
        for each, reply, answer in zip(words, replies, answers, strict=True)
    )


async def bystander_times(
    http: aiohttp.ClientSession, target: Target, questions: Sequence[str], job: Awaitable[object]
) -> list[float]:
    """The milliseconds of each small request that another session makes for as long as the job runs."""
    running, times = asyncio.ensure_future(job), []
    for question in itertools.cycle(questions):
        times.append((await ask(http, target, SMALL.body(question))).milliseconds)
        if running.done():
            break
        await asyncio.sleep(PAUSE_SECONDS)
    await running
    return times
