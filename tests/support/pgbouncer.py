"""A throwaway PgBouncer on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.ports import free_port

_CONFIGURATION = """
[databases]
* = host={server.hostname} port={server.port}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = {mode}
default_pool_size = {size}
max_client_conn = 500
; Each transaction gets another server connection, so whatever counts on a session fails at once.
server_round_robin = 1
; By default it would wait 15 s after PostgreSQL refused it, as in a restart.
server_login_retry = 0.2
"""


def find_pgbouncer():
    tools = Path(__file__).parents[2] / ".tools/bin"
    return shutil.which("pgbouncer", path=os.pathsep.join([str(tools), os.environ["PATH"], "/usr/sbin"]))


@contextmanager
def pgbouncer(url, mode="transaction", size=40):
    """Gives a URL that reaches the same database through `size` server connections. It outlives a server's restart."""
    server, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="repasse-pgbouncer-") as name:
        folder = Path(name)
        (folder / "users").write_text(f'"{server.username}" ""\n')
        (folder / "pgbouncer.ini").write_text(_CONFIGURATION.format(server=server, port=port, mode=mode, size=size))
        # It refuses to run as root.
        as_user = ["--user", "nobody"] if os.geteuid() == 0 else []
        folder.chmod(0o755)
        command = [find_pgbouncer(), *as_user, "pgbouncer.ini"]
        with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stderr=log) as process:
            try:
                while not _listens(port):
                    assert process.poll() is None, (folder / "log").read_text()
                    time.sleep(0.01)
                yield server._replace(netloc=f"{server.username}@127.0.0.1:{port}").geturl()
            finally:
                process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
