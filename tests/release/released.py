"""A released commit, run with this environment's dependencies and none of today's code."""

import asyncio
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.commands import CHECKOUT
from tests.support.environment import environment_in
from tests.support.forker import Forker

COMMITS = {"version 1": "b792ab0", "version 2": "cb1095e"}
"""By the format of the data that each stores."""
HERE = Path(__file__).parent


def git(*arguments):
    """Its output, or nothing if it fails."""
    try:
        return subprocess.run(["git", "-C", CHECKOUT, *arguments], capture_output=True, check=True).stdout
    except (FileNotFoundError, subprocess.CalledProcessError):
        return b""


class Release:
    def __init__(self, version, archive, tree):
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
        self.version, self.tree = version, tree
        # `repasse` is a namespace package, so today's folders would join it. -S leaves out all that is installed,
        # and links bring the dependencies back.
        (dependencies := tree / "dependencies").mkdir()
        for folder in {Path(sysconfig.get_path(kind)).resolve() for kind in ("purelib", "platlib")}:
            for entry in set(folder.iterdir()) - {folder / "repasse"}:
                (dependencies / entry.name).symlink_to(entry)
        self.command = (sys.executable, "-S", "-P")
        self.env = {"PYTHONPATH": os.pathsep.join(map(str, [tree / "src", tree / "protos/gen", dependencies]))}
        self.forker = Forker(self.command, self.env)

    async def python(self, *arguments):
        """Runs a program on the released `repasse`, in its tree, and gives the JSON that it prints."""
        command, env = [*self.command, *map(str, arguments)], environment_in(self.tree) | self.env
        done = await asyncio.to_thread(subprocess.run, command, cwd=self.tree, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    async def backend(self, job, address, **arguments):
        """Runs one of the jobs in `backend.py` with the released client."""
        return await self.python(HERE / "backend.py", job, address, json.dumps(arguments))
