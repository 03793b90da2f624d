import io
import json
import zipfile

import pytest

from gateway.store.tables import MEMORIES
from tests.formats.history.logs import MARCH, SAID, at, chatgpt, open_webui
from tests.support.disk import message, write_lines
from tests.support.gateways import stored


@pytest.fixture
def imported(cli, tmp_path):
    def run(value, *options, name="conversations.json", ok=True):
        (tmp_path / name).write_bytes(value if isinstance(value, bytes) else json.dumps(value).encode())
        return cli("import", tmp_path / name, *options, ok=ok)

    return run


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, bytes) else json.dumps(value))
    return data.getvalue()


def claude_chat(*messages):
    """Each message is its parent's number, its sender and its text."""
    listed = [
        {"uuid": f"m{n}", "parent_message_uuid": f"m{parent}", "sender": sender, "text": text, "created_at": at(n)}
        for n, (parent, sender, text) in enumerate(messages, 1)
    ]
    return {"uuid": "c", "chat_messages": listed}


def test_chatgpt_in_a_nested_zip_without_its_marks_or_what_is_not_to_be_remembered(imported, said):
    answer = 'Try \ue200entity\ue202["city", "Ludlow"]\ue201 \ue203in May\ue204.\ue200image_group\ue202{}\ue201'
    chats = [chatgpt("a", "Where to?", answer, is_do_not_remember=None), chatgpt("b", "Hush.", is_do_not_remember=True)]
    inner = zipped({"conversations-000.json": chats})

    out = imported(zipped({"Activity/Files.zip": zipped({}), "Activity/Conversations.zip": inner}), name="a.zip").out

    assert said() == [("Where to?", "Try Ludlow in May.")]
    assert "not to be remembered: 1" in out
    assert 'turns = "shared"' in out


def test_a_later_export_updates_a_turn_and_an_earlier_one_changes_nothing(imported, said):
    asked, first, second = (0, "human", "Name my boat."), (1, "assistant", "Petrel."), (1, "assistant", "Dunlin.")
    for messages, reply in (([], ""), ([first], "Petrel."), ([first, second], "Dunlin."), ([first], "Dunlin.")):
        imported([claude_chat(asked, *messages)])
        assert said() == [("Name my boat.", reply)]


def test_a_chat_that_was_imported_under_other_ids_is_not_doubled_and_stays_erased(cli, imported, said, tmp_path):
    lines = [message("Where do swifts sleep?", session="chatgpt-a", time=MARCH)]
    lines += [message("My Quenby test was positive.", session="chatgpt-b", time=MARCH)]
    cli("import", write_lines(tmp_path / "old.jsonl", lines))
    cli("erase", "--text", "Quenby", "--yes")

    imported([chatgpt("a", lines[0]["text"], "On the wing."), chatgpt("b", lines[1]["text"], "I am sorry.")])

    assert said() == [("Where do swifts sleep?", "On the wing.")]


def test_claudes_memories_stay_with_the_chats_unless_a_scope_is_given(imported, services):
    memories = [
        {"conversations_memory": "**Work**\n\nRuns a bakery.\n\nHas two ovens.", "project_memories": {"p": "Rye."}}
    ]
    for options in ((), (), ("--scope", "user")):
        imported(zipped({"conversations.json": [], "memories.json": memories}), *options, name="data.zip")

    paragraphs = {("Runs a bakery.", ("Work",)), ("Has two ovens.", ("Work",)), ("Rye.", ())}
    found = sorted((each.scope, each.content, each.tags) for each in stored(services, MEMORIES))
    assert found == sorted((scope, *each) for scope in ("user", "workspace") for each in paragraphs)


@pytest.mark.parametrize("is_wrapped", [True, False])
def test_open_webui_gives_the_open_branch(imported, said, is_wrapped):
    imported([open_webui() if is_wrapped else open_webui()["chat"]])
    assert said() == SAID


def test_without_a_current_node_the_order_of_keys_does_not_matter(imported, said):
    chat = chatgpt("a", "One?", "Two.")
    imported([chat | {"mapping": dict(reversed(chat["mapping"].items()))}])
    assert said() == [("One?", "Two.")]


def test_an_export_that_breaks_off_keeps_what_came_before(imported, said):
    out = imported(json.dumps([chatgpt("a", "One \ud83d."), chatgpt("b", "Two.")]).encode()[:-20]).out

    assert said() == [("One \ufffd.", "")]
    assert "the rest of conversations.json: it is cut short" in out


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([open_webui("ann"), open_webui("bob")], "chats of 2 users"),
        ({"data_files": [{"export_url": "https://example.com/a.zip"}]}, "Download those"),
        (b"SQLite format 3\0" + bytes(100), "SQLite"),
        (b"\x89PNG\r\n\x1a\n\0\0", "binary file"),
        (zipped({"a.zip": zipped({"b.zip": zipped({})})}), "no conversations.json"),
    ],
    ids=range(5),
)
def test_a_refusal_names_the_cause(imported, said, value, cause):
    assert cause in imported(value, name="given", ok=False).err
    assert said() == []
