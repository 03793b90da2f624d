"""Small logs in each agent's shape. Each has the two exchanges of SAID, among text that is not the person's."""

import hashlib
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from tests.support.disk import write_lines

MARCH = 1772532000
RULE = "Never push to main in this repo."
SAID = [("Why is the kiln test slow?", "Let me look.\n\nIt sleeps."), (RULE, "I will keep to that.")]
(ASKED, _), (_, AGREED) = SAID


def at(second, start=MARCH):
    return datetime.fromtimestamp(start + second, UTC).isoformat().replace("+00:00", "Z")


def text(value, type="text"):
    return [{"type": type, "text": value}]


def claude_line(n, type, content, parent=None, *, session="s-1", cwd="/srv/shop", start=MARCH, **more):
    parent = n - 1 if parent is None else parent
    place = {"uuid": f"{session}-{n}", "parentUuid": f"{session}-{parent}" if parent else None, "sessionId": session}
    return {"type": type, **place, "cwd": cwd, "timestamp": at(n, start), "message": {"content": content}, **more}


def claude_talk(home, *texts, session="s-1", **more):
    """A log in which the person and the model take turns."""
    roles = ("assistant", "user")
    lines = [claude_line(n, roles[n % 2], each, session=session, **more) for n, each in enumerate(texts, 1)]
    return write_lines(home / f".claude/projects/shop/{session}.jsonl", lines)


def claude(home):
    line = claude_line
    lines = [
        {"type": "queue-operation", "operation": "enqueue", "sessionId": "s-1", "content": "NOISE"},
        line(1, "user", "NOISE", isMeta=True),
        line(2, "user", [*text("<ide_selection>NOISE</ide_selection>"), *text(ASKED)]),
        line(3, "assistant", [{"type": "thinking", "thinking": "NOISE"}, *text("Let me look.")]),
        line(4, "progress", None),
        line(5, "user", [{"type": "tool_result", "content": text("NOISE")}], parent=3),
        line(6, "assistant", text("NOISE"), isSidechain=True),
        line(7, "assistant", text("It sleeps."), parent=5),
        line(8, "user", "NOISE, which a rewind left behind"),
        line(9, "assistant", text("NOISE")),
        line(10, "system", None, parent=0, subtype="compact_boundary", logicalParentUuid="s-1-7"),
        line(11, "user", "NOISE", isCompactSummary=True),
        line(7, "assistant", text("It sleeps."), parent=11),
        line(12, "user", "<command-name>/compact</command-name>", parent=11),
        line(13, "attachment", None, attachment={"type": "queued_command", "prompt": RULE}),
        line(14, "assistant", text("NOISE"), isApiErrorMessage=True),
        line(15, "user", '<agent-message from="a">NOISE</agent-message>'),
        line(16, "assistant", text(AGREED)),
    ]
    return write_lines(home / ".claude/projects/-srv-shop/s-1.jsonl", lines)


def rollout(home, name, *records, start=MARCH):
    lines = [{"timestamp": at(n, start), "type": type, "payload": payload} for n, (type, payload) in enumerate(records)]
    return write_lines(home / f".codex/sessions/2026/03/03/rollout-{name}.jsonl", lines)


def event(type, value):
    return "event_msg", {"type": "item_completed", "item": {"type": type, "content": text(value, "Text")}}


CODEX = [
    ("session_meta", {"id": "r-1", "cwd": "/srv/shop", "source": "cli"}),
    ("response_item", {"type": "message", "role": "user", "content": text("NOISE", "input_text")}),
    event("UserMessage", f"# Context from my IDE setup:\nNOISE\n## My request for Codex:\n{ASKED}"),
    event("Reasoning", "NOISE"),
    event("AgentMessage", "Let me look."),
    ("response_item", {"type": "message", "role": "assistant", "content": text("Let me look.", "output_text")}),
    event("AgentMessage", "It sleeps."),
    event("UserMessage", "NOISE"),
    event("AgentMessage", "NOISE"),
    ("event_msg", {"type": "thread_rolled_back", "num_turns": 1}),
    ("event_msg", {"type": "user_message", "message": RULE}),
    ("event_msg", {"type": "agent_message", "message": AGREED}),
]


def codex(home):
    subagent = ("session_meta", {"id": "r-2", "cwd": "/srv/shop", "source": {"subagent": {}}})
    rollout(home, "2", subagent, event("UserMessage", "NOISE"))
    return rollout(home, "1", *CODEX)


def gemini_lines():
    def line(n, type, content, **more):
        return {"id": f"g-{n}", "timestamp": at(n), "type": type, "content": content, **more}

    return [
        {"sessionId": "g-a", "projectHash": hashlib.sha256(b"/srv/shop").hexdigest(), "startTime": at(0)},
        line(1, "user", [{"text": "<session_context>\nNOISE\n</session_context>"}]),
        line(2, "user", [{"text": ASKED}, {"text": "NOISE"}], displayContent=[{"text": ASKED}]),
        {"$set": {"lastUpdated": at(2)}},
        line(3, "gemini", "NOISE"),
        line(3, "gemini", "Let me look.", thoughts=[{"description": "NOISE"}]),
        line(4, "info", "NOISE"),
        line(5, "gemini", "It sleeps."),
        line(6, "user", "NOISE"),
        {"$rewindTo": "g-6"},
        line(7, "user", "/stats NOISE"),
        line(8, "user", RULE),
        line(9, "gemini", AGREED),
    ]


def gemini(home):
    path = write_lines(home / ".gemini/tmp/shop/chats/session-1.jsonl", gemini_lines())
    (home / ".gemini/projects.json").write_text(json.dumps({"projects": {"/srv/shop": "other-name"}}))
    return path


def qwen(home):
    def line(n, type, *parts, **more):
        parts = [{"text": each} if isinstance(each, str) else each for each in parts]
        return claude_line(n, type, None, session="q-1") | {"message": {"parts": parts}, **more}

    lines = [
        line(1, "user", ASKED, "\n--- Content from referenced files ---", "NOISE", provenance="real_user"),
        line(2, "assistant", {"text": "NOISE", "thought": True}, "Let me look.", {"functionCall": {}}),
        line(3, "tool_result", "NOISE"),
        line(4, "user", "NOISE", subtype="notification"),
        line(5, "user", "NOISE", provenance="goal_runtime"),
        line(6, "assistant", "It sleeps."),
        line(7, "user", "NOISE", systemPayload={"displayText": RULE}),
        line(8, "assistant", AGREED),
    ]
    return write_lines(home / ".qwen/projects/-srv-shop/chats/q-1.jsonl", lines)


def pi(home):
    def line(n, role, content, parent=None):
        place = {"id": f"p{n}", "parentId": f"p{parent or n - 1}" if n > 1 else None, "timestamp": at(n)}
        return {"type": "message", **place, "message": {"role": role, "content": content}}

    lines = [
        {"type": "session", "id": "p-1", "timestamp": at(0), "cwd": "/srv/shop"},
        line(1, "user", ASKED),
        line(2, "assistant", [{"type": "thinking", "thinking": "NOISE"}, *text("Let me look.")]),
        line(3, "toolResult", text("NOISE")),
        line(4, "assistant", text("It sleeps.")),
        line(5, "user", "NOISE"),
        {"type": "branch_summary", "id": "p6", "parentId": "p4", "summary": "NOISE"},
        line(7, "user", text(RULE)),
        line(8, "assistant", text(AGREED)),
    ]
    return write_lines(home / ".pi/agent/sessions/--srv-shop--/1_p-1.jsonl", lines)


def opencode(home):
    messages = [
        ("o-1", {"role": "user"}, [*text(f'"{ASKED}"'), {"type": "text", "text": "NOISE", "synthetic": True}]),
        ("o-1", {"role": "assistant"}, [*text("NOISE", "reasoning"), *text("Let me look.")]),
        ("child", {"role": "user"}, text("NOISE")),
        ("o-1", {"role": "assistant"}, text("It sleeps.")),
        ("o-1", {"role": "assistant", "summary": True}, text("NOISE")),
        ("o-1", {"role": "user", "summary": {"diffs": []}}, text(RULE)),
        ("o-1", {"role": "assistant"}, text(AGREED)),
        ("o-1", {"role": "user"}, text("NOISE")),
    ]
    (path := home / ".local/share/opencode/opencode.db").parent.mkdir(parents=True)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE session (id, parent_id, directory, revert);"
            "CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data)"
        )
        sessions = [("o-1", None, "/srv/shop", '{"messageID": "m7"}'), ("child", "o-1", "/srv/shop", None)]
        database.executemany("INSERT INTO session VALUES (?, ?, ?, ?)", sessions)
        for n, (session, data, parts) in enumerate(messages):
            row = (f"m{n}", session, (MARCH + n) * 1000, json.dumps(data))
            database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
            rows = [(number, f"m{n}", json.dumps(part)) for number, part in enumerate(parts)]
            database.executemany("INSERT INTO part VALUES (?, ?, ?)", rows)
    return path


AGENTS = [claude, codex, gemini, qwen, pi, opencode]


def chatgpt(id, *texts, **more):
    mapping = {
        f"{id}-{n}": {
            "parent": f"{id}-{n - 1}",
            "message": {
                "id": f"{id}-{n}",
                "author": {"role": "assistant" if n % 2 else "user"},
                "create_time": MARCH + n,
                "content": {"content_type": "text", "parts": [each]},
            },
        }
        for n, each in enumerate(texts)
    }
    return {"id": id, "mapping": mapping, **more}


def open_webui(user="u-1"):
    folded = '<details type="reasoning" done="true">\n<summary>Thought</summary>\nNOISE\n</details>\n'
    rounds = [
        {"type": "reasoning", "content": text("NOISE")},
        {"type": "message", "content": text(AGREED, "output_text")},
    ]
    messages = [
        {"role": "user", "content": ASKED, "parentId": None},
        {"role": "assistant", "content": folded + SAID[0][1], "parentId": "w0"},
        {"role": "user", "content": RULE, "parentId": "w1"},
        {"role": "assistant", "content": "", "output": rounds, "parentId": "w2"},
        {"role": "assistant", "content": "NOISE", "parentId": "w2"},
    ]
    by_id = {f"w{n}": {"id": f"w{n}", "timestamp": MARCH + n, **each} for n, each in enumerate(messages)}
    return {"id": "w-1", "user_id": user, "chat": {"history": {"currentId": "w3", "messages": by_id}}}
