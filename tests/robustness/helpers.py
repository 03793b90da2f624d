"""Raw requests, for what the official clients would not send or would hide."""

import asyncio
import json

from tests.support.answers import PATHS


def request_body(words="Tell me about herons", dialect="chat", **more):
    key = "input" if dialect == "responses" else "messages"
    return {"model": "m", key: [{"role": "user", "content": words}], **more}


def path_of(dialect="chat", session="work"):
    return f"/s/{session}/v1{PATHS[dialect]}"


def post(gateway, body, dialect="chat", session="work", **options):
    data = body if not isinstance(body, dict) else json.dumps(body).encode()
    return gateway.http.post(path_of(dialect, session), data=data, **options)


async def until(condition):
    """The suite's own time limit ends a wait that never does."""
    while not condition():
        await asyncio.sleep(0.005)


async def metric(gateway, name):
    """`name` is with its labels."""
    lines = (await (await gateway.http.get("/metrics")).text()).splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(f"memory_gateway_{name} ")), 0)


async def until_idle(gateway):
    while await metric(gateway, "open_requests"):
        await asyncio.sleep(0.005)


async def problems(server):
    return (await (await server.http.get("/healthz")).json())["problems"]
