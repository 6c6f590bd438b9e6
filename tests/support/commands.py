"""The `repasse` command as a user runs it: a process of its own, with arguments, variables, a folder and streams."""

import signal
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.environment import environment_in
from tests.support.waiting import eventually

CHECKOUT = Path(__file__).parents[2]
EXAMPLES = CHECKOUT / "examples"


class Command:
    """`out`, `err` and `status` are as of the last wait."""

    def __init__(self, process, files):
        self.process, self._files = process, files
        self.out, self.err, self.status = "", "", None

    async def wait(self, until=None, seconds=90):
        """For its end, or for a text in its output."""

        async def is_there():
            self.status = self.process.poll()
            self.out, self.err = (self._files[name].read_text(errors="replace") for name in ("stdout", "stderr"))
            return self.status is not None or (until and until in self.out + self.err)

        await eventually(is_there, seconds)
        assert "Traceback" not in self.err, self.err
        return self.status

    async def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return await self.wait()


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
            files = {name: Path(folder, name) for name in ("stdin", "stdout", "stderr")}
            for file in files.values():
                file.touch()
            files["stdin"] = stdin if isinstance(stdin, Path) else _write(files["stdin"], stdin)
            variables = environment_in(self.folder) | {"COLUMNS": "200"} | self.env | (env or {})
            command = Command(self._forker.fork(args, folder=self.folder, env=variables, **files), files)
            try:
                await command.wait(until)
                assert not (until and command.status is not None), f"it ended:\n{command.out}\n{command.err}"
                yield command
            finally:
                command.process.kill()

    def write(self, name, content):
        return _write(self.folder / name, content).name


def _write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
