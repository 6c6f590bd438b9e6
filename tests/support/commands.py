"""The `repasse` command as a user runs it: a process of its own, with arguments, variables, a folder and streams."""

import asyncio
import json
import os
import signal
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tests.support.processes import environment_in
from tests.support.waiting import eventually

CHECKOUT = Path(__file__).parents[2]
EXAMPLES = CHECKOUT / "examples"


class Command:
    """`out`, `err` and `status` are as of the last wait."""

    def __init__(self, pid, files):
        self._pid, self._files = pid, files
        self.out, self.err, self.status = "", "", None

    async def wait(self, until=None):
        """For its end, or for a text in its output."""

        async def is_there():
            status = self._files["status"].read_text()
            self.out, self.err = (self._files[name].read_text(errors="replace") for name in ("stdout", "stderr"))
            self.status = int(status) if status else None
            return status or (until and until in self.out + self.err)

        await eventually(is_there, 90)
        assert "Traceback" not in self.err, self.err
        return self.status

    async def stop(self, number=signal.SIGTERM):
        os.kill(self._pid, number)
        return await self.wait()

    def kill(self):
        if not self._files["status"].read_text():
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGKILL)


class Shell:
    """`await shell("validate", path)`. It fails on a traceback, and on any exit status but the one expected."""

    def __init__(self, forker, folder, env=None):
        self._forker = forker
        self.folder = folder
        self.env = env or {}

    async def __call__(self, *args, status=0, **options):
        async with self.started(*args, **options) as command:
            assert command.status == status, f"{command.out}\n{command.err}"
            return command

    @asynccontextmanager
    async def started(self, *args, until=None, stdin="", env=None):
        """Gives the command once it has printed `until`. `stdin` is its input, or the path of a terminal."""
        with tempfile.TemporaryDirectory() as folder:
            files = {name: Path(folder, name) for name in ("stdin", "stdout", "stderr", "status")}
            for file in files.values():
                file.touch()
            files["stdin"] = stdin if isinstance(stdin, Path) else _write(files["stdin"], stdin)
            variables = environment_in(self.folder) | {"COLUMNS": "200"} | self.env | (env or {})
            request = {"args": args, "folder": self.folder, "env": variables, **files}
            self._forker.stdin.write(json.dumps(request, default=str).encode() + b"\n")
            command = Command(int(await self._forker.stdout.readline()), files)
            try:
                await command.wait(until)
                assert not (until and command.status is not None), f"it ended:\n{command.out}\n{command.err}"
                yield command
            finally:
                command.kill()

    def write(self, name, content):
        return _write(self.folder / name, content).name


@asynccontextmanager
async def command_forker(home):
    """What a `Shell` starts its commands from."""
    forker = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "tests.support.forking"),
        cwd=CHECKOUT,
        env=environment_in(home),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        yield forker
    finally:
        forker.stdin.close()
        await forker.wait()


def _write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
