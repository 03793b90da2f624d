def test_an_exclusion_is_never_accepted_to_no_effect(cli, services, tmp_path):
    (folder := tmp_path / "cwd" / "legal").mkdir()
    for name in ("legal/", "legal"):
        cli("exclude", "--workspace", name)
        assert services.policy.current().excludes_workspace(str(folder))
        cli("exclude", "--workspace", "--undo", name)
        assert not services.policy.current().exclude_workspaces
    assert "no folder" in cli("exclude", "--workspace", "lgeal/", ok=False).err
    assert "add --workspace" in cli("exclude", folder, ok=False).err
