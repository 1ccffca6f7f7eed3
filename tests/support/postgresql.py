"""A real PostgreSQL on loopback, which a test can stop and start again."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from orchestrator.local.temporal_server import free_ports
from tests.support.programs import conda_program

PASSWORD = "pg-s3cret"


class PostgreSQL:
    def __init__(self, folder):
        (self.port,) = free_ports(0)
        self.url = f"postgresql://cloudops:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._folder = folder
        # It refuses to run as root.
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if self._user:
            shutil.chown(folder, **self._user)
        (folder / "password").write_text(PASSWORD)
        self._run(
            "initdb", "-D", "data", "-U", "cloudops", "-A", "scram-sha-256", "--pwfile=password", "-N", "-E", "UTF8"
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "--wait", "--timeout=120", "start")

    def stop(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "-D", "data", "--mode=fast", "--wait", "stop")

    def _run(self, command, *arguments):
        words = [conda_program("postgresql", command), *arguments]
        ran = subprocess.run(words, cwd=self._folder, capture_output=True, text=True, input="", **self._user)
        assert ran.returncode == 0, ran.stderr + "".join(log.read_text() for log in self._folder.glob("log"))


@contextmanager
def running_postgresql():
    with tempfile.TemporaryDirectory() as folder:
        server = PostgreSQL(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()
