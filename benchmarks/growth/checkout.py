"""One checkout of the gateway, driven only through its commands and its server."""

import resource
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.latency import servers
from benchmarks.latency.stores import Archive


@dataclass(frozen=True)
class Checkout:
    name: str
    python: Path  # of the environment in which it is installed

    @property
    def command(self) -> list[str]:
        return [str(self.python), "-P", "-m", "gateway"]  # without -P, the working directory's package would run

    def run(self, home: Path, *arguments: object) -> str:
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(command, env=Archive(home).environ, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
        return done.stdout

    def cpu_seconds(self, home: Path, *arguments: object) -> float:
        """Run a command, and return the processor time that it took."""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        self.run(home, *arguments)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    def serve(self, folder: Path, upstream: str, home: Path) -> servers.Running:
        return servers.gateway(folder, upstream, Archive(home), self.command)
