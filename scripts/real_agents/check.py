"""Checks the gateway with the real agents and a mock model. Linux on x86-64, as root, with `unshare` and `ip`.

    .venv/bin/python scripts/real_agents/check.py FOLDER --install    # once; needs node 22 and npm
    .venv/bin/python scripts/real_agents/check.py FOLDER [AGENT ...]

DeepSeek Harness is told a fact, and then each agent holds a conversation in the same repository. Every agent
gets a namespace with loopback alone, an empty environment, a new home and a dummy key.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from programs import PROGRAMS

COLUMNS = ("recall", "archive", "hidden call", "no error", "append-only", "subagent", "compaction", "connect")
_ISOLATED = ("unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc")


def install(folder: Path, name: str) -> None:
    """No package's install script is run."""
    package, place = PROGRAMS[name].package, folder / name
    place.mkdir(parents=True, exist_ok=True)
    if "==" in package:
        subprocess.run([sys.executable, "-m", "venv", place / "venv"], check=True)
        subprocess.run([place / "venv/bin/pip", "install", "--quiet", package], check=True)
    else:
        subprocess.run(["npm", "install", "--prefix", place, "--ignore-scripts", "--no-audit", package], check=True)


def installed_version(folder: Path, name: str) -> str:
    package = PROGRAMS[name].package
    if "==" not in package:
        manifest = folder / name / "node_modules" / package.rpartition("@")[0] / "package.json"
        return str(json.loads(manifest.read_text())["version"])
    stem = package.partition("==")[0].replace("-", "_")
    return next((folder / name).glob(f"venv/lib/*/site-packages/{stem}-*.dist-info")).stem.partition("-")[2]


def make_project(project: Path) -> None:
    """Agents start in `src`, so that the workspace has to be traced to the repository's root."""
    (project / "src").mkdir(parents=True)
    (project / "src" / "notes.txt").write_text("Nothing yet.\n")
    for name in ("AGENTS.md", "CLAUDE.md", "QWEN.md"):
        (project / name).write_text("House rule: indent with four spaces.\n")
    author = ("-c", "user.name=Check", "-c", "user.email=check@example.invalid")
    for arguments in (("init", "--quiet"), ("add", "."), (*author, "commit", "--quiet", "--message", "Start")):
        subprocess.run(["git", *arguments], cwd=project, env={"PATH": os.environ["PATH"]}, check=True)


def run_trial(step: str, name: str, folder: Path, work: Path) -> dict[str, bool | None]:
    node = shutil.which("node", path=folder / "node" / "bin") or shutil.which("node")
    path = [*([str(Path(node).parent)] if node else []), "/usr/sbin", "/usr/bin", "/sbin", "/bin"]
    environ = {"PATH": ":".join(path), "LANG": "C.UTF-8", "TERM": "dumb", "DO_NOT_TRACK": "1"}
    environ |= {"HOME": str(work), "MEMORY_GATEWAY_HOME": str(work / "gateway")}
    command = [*_ISOLATED, sys.executable, Path(__file__).with_name("trial.py"), step, name, folder, work]
    done = subprocess.run(command, env=environ, stdout=subprocess.PIPE, text=True)
    return json.loads(done.stdout) if done.returncode == 0 else dict.fromkeys(COLUMNS, False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the agents are installed")
    parser.add_argument("agents", nargs="*", help=f"default: {' '.join(PROGRAMS)}")
    parser.add_argument("--install", action="store_true", help="install the agents there, and stop")
    parser.add_argument("--tell", default="dsh", choices=PROGRAMS, help="the agent that is told the fact")
    options = parser.parse_args()
    folder, names = options.folder.resolve(), options.agents or list(PROGRAMS)
    if unknown := set(names) - set(PROGRAMS):
        parser.error(f"unknown agents: {', '.join(sorted(unknown))}")
    for name in dict.fromkeys((options.tell, *names)):
        if options.install:
            install(folder, name)
        elif not (folder / name / PROGRAMS[name].executable).exists():
            parser.error(f"{name} is not installed in {folder}; use --install")
    if options.install:
        return

    work = Path(tempfile.mkdtemp(prefix="real-agents-")).resolve()
    print(f"Requests, output and archives are kept in {work}\n", flush=True)
    make_project(work / "project")
    if not run_trial("tell", options.tell, folder, work).get("told"):
        sys.exit(f"{options.tell} could not be told the fact.")
    print(f"| Agent | Version | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    failed = False
    for name in names:
        results = run_trial("converse", name, folder, work)
        cells = ({True: "pass", False: "FAIL", None: "-"}[results[column]] for column in COLUMNS)
        print(f"| {name} | {installed_version(folder, name)} | {' | '.join(cells)} |", flush=True)
        failed |= False in results.values()
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
