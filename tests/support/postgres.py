"""A throwaway PostgreSQL cluster on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

from tests.support.ports import free_port


def find_postgres():
    """The folder that holds PostgreSQL's server programs, if they are installed."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    return Path(found[0]).resolve().parent if found[0] else None


class Postgres:
    """`durable=False` skips fsync, which only a crash of the whole machine would notice."""

    def __init__(self, *, durable=False):
        self.programs = find_postgres()
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="repasse-postgres-"))
        # The server refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._options = (
            f"-p {self.port} -h 127.0.0.1 -k '' -c max_connections=300 -c fsync={'on' if durable else 'off'}"
        )

    def __enter__(self):
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-D", "data", "-U", "repasse", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self._control("start")
        return self

    def __exit__(self, *error):
        self._control("stop", "-m", "immediate")
        shutil.rmtree(self.folder)

    @property
    def pid(self):
        return int((self.folder / "data/postmaster.pid").read_text().split()[0])

    def restart(self, mode="fast"):
        self._control("restart", "-m", mode)

    def new_database(self, template="template1"):
        """The URL of an empty database, or of a copy of the one named."""
        name = f"db_{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "repasse", "-T", template, name)
        return f"postgresql://repasse@127.0.0.1:{self.port}/{name}"

    def _control(self, *arguments):
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "-o", self._options, *arguments)

    def _run(self, program, *arguments):
        # subprocess's own `user` needs a full fork, in which gRPC's fork handlers can crash the child.
        as_user = ["setpriv", "--reuid", self._user] if self._user else []
        command = [*as_user, self.programs / program, *arguments]
        subprocess.run(command, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
