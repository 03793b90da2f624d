import subprocess
import sys

import pytest

from gateway.cli.commands import GROUPS


@pytest.mark.parametrize("name", [name for _, phrases in GROUPS.values() for name in phrases])
def test_every_listed_command_loads(cli, name):
    assert f"Usage: memory-gateway {name} " in cli(name, "-h").out


def test_a_mistyped_command_gets_a_suggestion(cli):
    assert "Did you mean 'remember'" in cli("remembr", ok=False).err


def test_help_loads_no_command():
    command = [sys.executable, "-X", "importtime", "-m", "gateway", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert "Save a memory." in ran.stdout
    assert not [name for name in ("pydantic", "aiohttp", "rich.console") if name in ran.stderr]
