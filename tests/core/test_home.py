import os
import sys

import pytest

from gateway.core.addresses import announced, running_server
from gateway.core.home import Home, locked, write_atomically
from gateway.core.settings import SettingsFile


def test_a_second_server_does_not_hide_the_first(tmp_path):
    home = Home(tmp_path)
    with announced(home, {"url": "first"}):
        with announced(home, {"url": "second"}):
            assert running_server(home) == {"url": "first"}
        assert running_server(home) == {"url": "first"}
    assert running_server(home) == {}


@pytest.mark.skipif(sys.platform == "win32" or os.geteuid() != 0, reason="only root can write another account's files")
def test_what_root_writes_stays_the_owners(tmp_path):
    os.chown(tmp_path, 65534, 65534)
    with locked(tmp_path):
        write_atomically(tmp_path / "sessions.json", b"{}")
    assert {path.stat().st_uid for path in tmp_path.iterdir()} == {65534}


def test_settings_whose_file_has_gone_stay_in_force(tmp_path):
    (path := tmp_path / "config.toml").write_text('[upstreams.main]\nurl = "http://127.0.0.1:9/v1"')
    settings = SettingsFile(path)
    path.unlink()
    assert "main" in settings.current().upstreams and "has gone" in settings.problem
    path.write_text("")
    assert not settings.current().upstreams and not settings.problem
