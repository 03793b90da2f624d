"""A throwaway PostgreSQL cluster, on a socket in a folder of its own."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path


def find_programs() -> Path | None:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    found = shutil.which("initdb") or (debian[-1] if debian else None)
    return Path(found).parent if found else None


class Cluster:
    def __init__(self, programs: Path, *, durable: bool = False) -> None:
        self._programs = programs
        self._durable = durable
        self._folder = Path(tempfile.mkdtemp(prefix="pg"))
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--no-sync", "--auth=trust", "--username=test", "--encoding=UTF8", "--no-locale")
        self.start()

    def start(self):
        options = f"-k {self._folder} -c listen_addresses= -c fsync={'on' if self._durable else 'off'}"
        self._run("pg_ctl", "start", "--wait", "-l", self._folder / "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def remove(self):
        self.stop()
        shutil.rmtree(self._folder)

    def new_url(self) -> str:
        """Of an empty schema."""
        import psycopg

        schema = f"s{uuid.uuid4().hex}"
        with psycopg.connect(self._url, autocommit=True) as db:
            db.execute(f"CREATE SCHEMA {schema}")
        return f"{self._url}&options=-csearch_path%3D{schema}"

    def disconnect_all(self) -> None:
        """A command that ran in this process keeps its connections until it is collected, and they would add up."""
        import psycopg

        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        with psycopg.connect(self._url, autocommit=True) as db:
            db.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")

    @property
    def _url(self) -> str:
        return f"postgresql://test@/postgres?host={self._folder}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, check=True, capture_output=True, user=self._user, cwd=self._folder)
