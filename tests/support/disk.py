"""Looking at what is really on the disk."""

import asyncio
import base64
import gzip
import json
import re
import time


def files_holding(folder, text):
    """Every byte is searched, in any case: also inside gzip, in a backup's base64, and as JSON escapes."""
    wanted = {form.lower().encode() for form in (text, json.dumps(text)[1:-1], json.dumps(json.dumps(text))[3:-3])}
    found = []
    for path in sorted(each for each in folder.rglob("*") if each.is_file()):
        try:
            data = path.read_bytes()
        except FileNotFoundError:  # a running server's temporary file
            continue
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
            data += b"".join(map(base64.b64decode, re.findall(rb'"card":"([^"]*)"', data)))
        if any(each in data.lower() for each in wanted):
            found.append(str(path.relative_to(folder)))
    return found


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines), "utf-8")
    return path


def message(text, role="user", session="old", time="2026-03-01T10:00:00Z", **more):
    return {"session": session, "time": time, "role": role, "text": text, **more}


def in_use(cli, *arguments):
    """The contents of the memories, by way of `export`."""
    return sorted(each["content"] for each in cli("export", *arguments).json()["records"])


async def eventually(holds):
    deadline = time.monotonic() + 30
    while not holds():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.05)
