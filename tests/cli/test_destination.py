import pytest


@pytest.mark.parametrize(("command", "name"), [("backup", "memory.backup"), ("export", "notes.md")])
def test_only_this_stores_own_file_is_replaced(cli, tmp_path, monkeypatch, command, name):
    (folder := tmp_path / "out").mkdir()
    (file := folder / name).write_text("My own notes")
    cli("remember", "My orchid is a Phalaenopsis.")
    assert "kept as" in cli(command, file).err
    cli("remember", "It flowers in March.")
    assert not cli(command, file).err
    assert [each.read_text() for each in folder.iterdir() if each != file] == ["My own notes"]

    before = file.read_bytes()
    monkeypatch.setenv("MEMORY_GATEWAY_HOME", str(tmp_path / "new machine"))
    assert "`restore`" in cli(command, file, ok=False).err
    assert file.read_bytes() == before


def test_a_markdown_export_holds_no_live_picture_tag_or_escape(cli):
    cli("remember", "See ![a](https://example.com/a.png), \\![b](b.png), \\<img src=c> and \x1b]0;title\x07")
    assert cli("export", "--format", "markdown").out.endswith(
        r"- See !\[a](https://example.com/a.png), \\!\[b](b.png), \\\<img src=c> and \x1b]0;title\x07" + "\n"
    )
