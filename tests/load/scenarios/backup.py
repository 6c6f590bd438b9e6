"""The time and memory of a backup and a restore with many messages, beside those with a tenth as many."""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

from tests.load.copies import connected
from tests.load.scenarios.stored import Store
from tests.support.environment import environment_in
from tests.support.processes import KEY_VARIABLES

# The kernel's own peak, which starts afresh with the program. `getrusage` would give its parent's.
_COMMAND = """
import atexit, pathlib, re
from repasse.cli.main import app
atexit.register(lambda: print(re.search(r"VmHWM:\\s+(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]))
app()
"""


async def run(bench):
    return [await _round_trip(bench, contacts) for contacts in bench.sizes.backed_up_contacts]


async def _round_trip(bench, contacts):
    folder, empty = Path(tempfile.mkdtemp(dir=bench.folder)), bench.postgres.new_database()
    async with bench.repasse() as engine:
        messages = (await (await Store.filled(engine, contacts)).counts())["messages"]
        saving = "backup", "first.zip", "--workspace", engine.workspace
        steps = {"Backup, from PostgreSQL": await _measured(folder, engine.database_url, *saving)}
    steps["Restore, to SQLite"] = await _measured(folder, "", "restore", "first.zip")
    steps["Backup, from SQLite"] = await _measured(folder, "", "backup", "second.zip")
    steps["Restore, to PostgreSQL"] = await _measured(folder, empty, "restore", "second.zip")
    async with connected(empty) as connection:
        assert await connection.fetchval("SELECT count(*) FROM router_messages") == messages
    return {"messages": messages, "archive_mb": (folder / "first.zip").stat().st_size / 1e6, "steps": steps}


async def _measured(folder, database_url, *arguments):
    env, start = environment_in(folder) | KEY_VARIABLES | {"REPASSE_DATABASE_URL": database_url}, time.monotonic()
    pipes = dict.fromkeys(("stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", _COMMAND, *arguments, cwd=folder, env=env, **pipes
    )
    out, err = await process.communicate()
    assert process.returncode == 0, err.decode()
    return {"seconds": time.monotonic() - start, "memory_mb": int(out.split()[-1]) / 1024}
