import json
import zipfile

import pytest

from gateway.core.times import parse_moment, parse_zone
from tests.support.disk import message, write_lines
from tests.support.gateways import stored

MARCH_14 = 1773482400  # 2026-03-14T10:00Z


def said(services):
    return [(each.words, each.reply) for each in stored(services)]


def test_messages_pair_up_within_their_session_and_keep_their_order(cli, services, tmp_path):
    lines = [
        message("one", name="Ann", workspace="/a"),
        message("elsewhere", session="other", time="2026-03-02"),
        message("two", "assistant", name="Bob", workspace="/a"),
        *(message(text, workspace="/a") for text in ("again", "again", "last")),
    ]
    path = write_lines(tmp_path / "messages.jsonl", lines)

    for _ in range(2):
        cli("import", path, "--workspace", "/b")

    first, *_, last = stored(services)
    assert said(services) == [("one", "two"), ("again", ""), ("again", ""), ("last", ""), ("elsewhere", "")]
    assert (first.speaker, first.reply_speaker, first.unread) == ("Ann", "Bob", False)
    assert (first.workspace, last.workspace, last.sessions) == ("/a", "/b", ("other",))


def test_a_file_as_people_save_it_is_the_same_import(cli, tmp_path):
    cli("import", write_lines(tmp_path / "clean.jsonl", [message("héllo", time=MARCH_14)]))
    line = '{"Session": "old", "TIME": "14 March 2026 18:00", "role": " User", "text": "héllo"}'
    (tmp_path / "saved.txt").write_bytes(f"\ufeff\r\n{line}\r\n  \r\n".encode())

    report = cli("import", tmp_path / "saved.txt", "--timezone", "UTC+8", "--json").json()

    assert report["turns"] == {"added": 0, "duplicates": 1, "erased": 0}


@pytest.mark.parametrize(
    "spelling",
    [
        MARCH_14 * 1000,
        str(MARCH_14),
        "2026/3/14 10:00",
        "2026-03-14 10:00:00 UTC",
        "14.03.2026 10:00",
        "3/14/2026 10:00 AM",
        "Mar 14, 2026 10:00",
        "Sat, 14 Mar 2026 10:00:00 GMT",
        "2026年3月14日 10:00",
    ],
)
def test_spellings_of_one_moment(spelling):
    assert parse_moment(spelling, parse_zone("utc")) == MARCH_14


def test_bad_lines_are_named_and_the_rest_is_kept(cli, services, tmp_path):
    lines = [message("a", time="01/02/2026"), message("b", "system"), message("kept"), [1], message(" ")]
    path = write_lines(tmp_path / "m.jsonl", lines)
    path.write_bytes(b"{oops\n" + path.read_bytes() + b'{"text": "caf\xe9"}\n')

    reasons = cli("import", path, "--json").json()["reasons"]

    causes = {1: "not valid JSON", 2: "day first or month first", 3: "role", 5: "not a JSON object", 6: "empty"}
    for reason, (number, cause) in zip(reasons, (causes | {7: "UTF-8"}).items(), strict=True):
        assert f"line {number}: " in reason
        assert cause in reason
    assert said(services) == [("kept", "")]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"name,age\n", "not valid JSON"),
        (b'{"version": 2, "records": []}', '"version": 1'),
        (b'{"hello": 1}', "not one that `import` knows"),
        ('{"content": "x"}'.encode("utf-16"), "UTF-8"),
        (b"PK\x03\x04 cut short", "zip cannot be read"),
        (b"\x1f\x8b\x08", "`restore`"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"role": "user"}', "Nothing in it could be imported"),
    ],
    ids=range(8),
)
def test_what_cannot_be_read_is_refused_with_the_cause(cli, tmp_path, data, cause):
    (tmp_path / "given").write_bytes(data)
    assert cause in cli("import", tmp_path / "given", ok=False).err


def node(parent, role, *parts, content_type="text", **more):
    content = {"content_type": content_type, "parts": list(parts)}
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, "create_time": None, **more}}


@pytest.fixture
def chatgpt_zip(tmp_path):
    mapping = {
        "root": {"parent": None, "message": None},
        "a": node("root", "user", "custom instructions", metadata={"is_visually_hidden_from_conversation": True}),
        "b": node("a", "user", {"asset_pointer": "file-1"}, "What is this plant?", content_type="multimodal_text"),
        "regenerated": node("b", "assistant", "A cactus."),
        "c": node("b", "assistant", "Let me look."),
        "d": node("c", "assistant", "search('plant')", recipient="web"),
        "e": node("d", "tool", "results"),
        "f": node("e", "assistant", "Basil.\ue200cite\ue202turn0search1\ue201"),
    }
    conversations = [{"id": "1", "create_time": MARCH_14, "mapping": mapping, "current_node": "f"}, {"mapping": 3}]
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/conversations.json", json.dumps(conversations))
    return tmp_path / "export.zip"


def test_chatgpt_gives_the_visible_text_of_the_open_branch(cli, services, chatgpt_zip):
    report = cli("import", chatgpt_zip, "--json").json()

    assert said(services) == [("What is this plant?", "Let me look.\n\nBasil.")]
    assert [(each.time, each.sessions) for each in stored(services)] == [(MARCH_14, ("chatgpt-1",))]
    assert report["reasons"][0].startswith("conversation 2: mapping")


def test_a_zip_past_the_limit_is_refused_unread(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("conversations.json", b" " * (2**25 + 1))
    assert "100 times its size" in cli("import", tmp_path / "bomb.zip", ok=False).err


def test_claude_leaves_out_reasoning(cli, services, tmp_path):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Twice a week."}]
    messages = [
        {"sender": "human", "text": "How often do I water basil?", "created_at": "2026-03-14T10:00:00.000000Z"},
        {"sender": "assistant", "text": "Hmm Twice a week.", "content": blocks},
        {"sender": "narrator", "text": "Meanwhile"},
    ]
    (tmp_path / "conversations.json").write_text(json.dumps([{"uuid": "u", "chat_messages": messages}], indent=1))

    report = cli("import", tmp_path, "--json").json()

    assert (report["formats"], report["reasons"]) == (
        ["Claude"],
        ["claude-u: a message has the unknown role 'narrator'"],
    )
    assert said(services) == [("How often do I water basil?", "Twice a week.")]
