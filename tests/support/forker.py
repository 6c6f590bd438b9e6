"""Starts `repasse` commands as forks of one process, which spares each of them some seconds of imports."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

from tests.support.environment import environment_in


class Fork:
    """What tests use of `subprocess.Popen`."""

    def __init__(self, pid, status_file):
        self.pid, self._status_file = pid, status_file

    def poll(self):
        status = self._status_file.read_text()
        return int(status) if status else None

    def wait(self, timeout=60):
        end = time.monotonic() + timeout
        while (status := self.poll()) is None:
            if time.monotonic() > end:
                raise subprocess.TimeoutExpired("repasse", timeout)
            time.sleep(0.005)
        return status

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class Forker:
    """`python` and `env` choose the interpreter and the `repasse` that it finds. It starts at its first use."""

    def __init__(self, python=(sys.executable, "-P"), env=None):
        self._python, self._env, self._parent = python, env or {}, None

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()
        return self

    def __exit__(self, *error):
        if self._parent:
            self._parent.communicate()
        self._folder.cleanup()

    def warm_up(self):
        """Begins the imports, and does not wait for them."""
        self._parent = self._parent or subprocess.Popen(
            [*self._python, Path(__file__).with_name("forking.py")],
            env=environment_in(self._folder.name) | self._env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def fork(self, args, *, folder, env, stdin, stdout, stderr):
        """The three streams are paths of files that exist."""
        self.warm_up()
        status = Path(self._folder.name, uuid.uuid4().hex)
        status.touch()
        files = {"stdin": stdin, "stdout": stdout, "stderr": stderr, "status": status}
        command = {"args": args, "folder": folder, "env": env | self._env, **files}
        print(json.dumps(command, default=str), file=self._parent.stdin, flush=True)
        return Fork(int(self._parent.stdout.readline()), status)
