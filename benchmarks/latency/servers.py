"""Starts the servers that are compared, each as a process of its own on loopback. Linux only: it reads /proc."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.latency.stores import Archive

START_SECONDS = 900
_GATEWAY = (sys.executable, "-m", "gateway")
API_KEY = f"sk-{secrets.token_hex(32)}"  # LiteLLM starts only with a key of its own; the others ignore it
# Each of these stops LiteLLM from fetching a file when it starts.
_LITELLM_OFFLINE = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS", "POLICY_TEMPLATES", "AUTOROUTER_PRESETS")


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    start_seconds: float

    def megabytes(self, *, peak: bool = False) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[0]) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def reset_peak(self) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")


Running = AbstractContextManager[Server]


def stand_in(folder: Path, *upstream: str) -> Running:
    """The mock provider or, given an upstream, the bare pass-through."""
    return _running(folder, [sys.executable, "-m", "benchmarks.latency.stand_ins", "{port}", *upstream], {})


def gateway(folder: Path, upstream: str, archive: Archive, program: Sequence[str] = _GATEWAY) -> Running:
    command = [*program, "serve", "--port", "{port}", "--allow", "on", "--upstream", f"{upstream}/v1"]
    return _running(folder, command, archive.environ)


def litellm(folder: Path, upstream: str, path: Path) -> Running:
    """`path` is the program, or the environment that holds it."""
    model = {"model": "openai/mock", "api_base": f"{upstream}/v1", "api_key": "unused"}
    config = folder / "litellm.yaml"
    config.write_text(json.dumps({"model_list": [{"model_name": "mock", "litellm_params": model}]}))
    program = path / "bin" / "litellm" if path.is_dir() else path
    command = [str(program), "--config", str(config), "--host", "127.0.0.1", "--port", "{port}"]
    offline = {f"LITELLM_LOCAL_{name}": "True" for name in _LITELLM_OFFLINE}
    return _running(folder, command, {"LITELLM_MASTER_KEY": API_KEY, **offline})


@contextmanager
def _running(folder: Path, command: Sequence[str], environ: Mapping[str, str]) -> Iterator[Server]:
    """Yield the server as soon as it listens."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log, started = folder / f"{port}.log", time.perf_counter()
    with log.open("wb") as output:
        process = subprocess.Popen(
            [word.replace("{port}", str(port)) for word in command],
            stdout=output,
            stderr=output,
            env={"PATH": os.environ["PATH"], "HOME": str(folder), **environ},
        )
    try:
        while not _listens(port):
            if process.poll() is not None or time.perf_counter() - started > START_SECONDS:
                raise SystemExit(f"{' '.join(command)} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.02)
        yield Server(f"http://127.0.0.1:{port}", process.pid, time.perf_counter() - started)
    finally:
        process.kill()
        process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
