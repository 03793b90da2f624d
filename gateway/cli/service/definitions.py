"""What each system's service manager is given: one file, and the commands that load and unload it."""

import os
import plistlib
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.sax.saxutils import escape

from gateway.cli.server import DRAIN_SECONDS

NAME = "memory-gateway"
STOP_SECONDS = DRAIN_SECONDS + 20

Command = tuple[str, ...]
State = Literal["none", "installed", "other"]  # "other" is for another home or installation, or was edited


@dataclass(frozen=True, slots=True, kw_only=True)
class Definition:
    path: Path
    text: str
    encoding: str = "utf-8"
    load: tuple[Command, ...]  # run once the file is written
    unload: tuple[Command, ...]  # run before it is replaced or removed
    notes: tuple[str, ...]

    def state(self) -> State:
        if not self.path.exists():
            return "none"
        return "installed" if self.path.read_bytes() == self.text.encode(self.encoding) else "other"


def systemd_unit(command: Sequence[str], config_folder: Path) -> Definition:
    program, *arguments = map(_systemd_quoted, command)
    start = " ".join([program, *(each.replace("$", "$$") for each in arguments)])  # only arguments are expanded
    text = f"""\
[Unit]
Description=Memory Gateway

[Service]
ExecStart={start}
Restart=on-failure
RestartSec=2
TimeoutStopSec={STOP_SECONDS}
UMask=0077
NoNewPrivileges=true

[Install]
WantedBy=default.target
"""
    systemctl = ("systemctl", "--user")
    return Definition(
        path=config_folder / "systemd" / "user" / f"{NAME}.service",
        text=text,
        load=((*systemctl, "daemon-reload"), (*systemctl, "enable", "--now", NAME)),
        unload=((*systemctl, "disable", "--now", NAME),),
        notes=(
            f"Its log: journalctl --user -u {NAME}",
            "It ends when you log out, unless you run: loginctl enable-linger",
        ),
    )


def launchd_agent(command: Sequence[str], user_id: int) -> Definition:
    library = Path.home() / "Library"
    path, log = library / "LaunchAgents" / f"{NAME}.plist", library / "Logs" / f"{NAME}.log"
    job = {
        "Label": NAME,
        "ProgramArguments": list(command),
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": STOP_SECONDS,
        "Umask": 0o077,
        "StandardOutPath": str(log),
        "StandardErrorPath": str(log),
    }
    return Definition(
        path=path,
        text=plistlib.dumps(job).decode(),
        load=(("launchctl", "bootstrap", f"gui/{user_id}", str(path)),),
        unload=(("launchctl", "bootout", f"gui/{user_id}/{NAME}"),),
        notes=(f"Its log: {log}",),
    )


def scheduled_task(command: Sequence[str], config_folder: Path) -> Definition:
    program, *arguments = command
    user = escape("\\".join(filter(None, map(os.environ.get, ("USERDOMAIN", "USERNAME")))))
    # Task Scheduler restarts only a task that failed to launch. So this one is due every minute, unless it is running.
    text = f"""\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers>
    <LogonTrigger><UserId>{user}</UserId></LogonTrigger>
    <TimeTrigger>
      <Repetition><Interval>PT1M</Interval></Repetition>
      <StartBoundary>2020-01-01T00:00:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Principals>
    <Principal id="User"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <Priority>5</Priority>
  </Settings>
  <Actions Context="User">
    <Exec>
      <Command>"{escape(program.removesuffix("python.exe") + "pythonw.exe" * program.endswith("python.exe"))}"</Command>
      <Arguments>{escape(subprocess.list2cmdline(arguments))}</Arguments>
    </Exec>
  </Actions>
</Task>
"""
    path, task = config_folder / f"{NAME}.task.xml", ("/TN", NAME)
    return Definition(
        path=path,
        text=text,
        encoding="utf-16",
        load=(("schtasks", "/Create", *task, "/XML", str(path), "/F"), ("schtasks", "/Run", *task)),
        unload=(("schtasks", "/End", *task), ("schtasks", "/Delete", *task, "/F")),
        notes=("After `stop` it starts again within a minute. `service uninstall` ends it for good.",),
    )


def _systemd_quoted(word: str) -> str:
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'
