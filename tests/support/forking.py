"""Runs each `repasse` command in a fork of this process, which has paid once for the slow imports.

It reads a command as a line of JSON, and answers with the process's id. The exit status goes to a file.
`forker.py` is its other side. It imports nothing from the tests, since the released commit runs it too.
"""

import gc
import importlib
import io
import json
import os
import runpy
import select
import signal
import sys
import traceback
from pathlib import Path

# Not `repasse.cli`, which must find the command's own environment and streams when it loads.
_SLOW = (
    *(f"repasse.{service}.service" for service in ("config", "crm", "executor", "router")),
    *("repasse.client.files", "anthropic", "openai", "rich.table", "typer", "uvloop"),
    *("alembic.command", "alembic.config", "sqlalchemy.ext.asyncio"),
)


def run(command):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(command["folder"])
    os.environ.clear()
    os.environ.update(command["env"])
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(command[name], os.O_WRONLY | os.O_APPEND if descriptor else os.O_RDONLY), descriptor)
        # ASCII, as under the C locale, which the command must not depend on.
        setattr(sys, name, io.TextIOWrapper(os.fdopen(descriptor, "wb" if descriptor else "rb"), "ascii"))
    sys.argv = ["repasse", *command["args"]]
    try:
        runpy.run_module("repasse.cli", run_name="__main__")
    except SystemExit as end:
        return end.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 1


def main():
    gc.disable()
    for module in _SLOW:
        importlib.import_module(module)
    gc.freeze()
    gc.enable()
    status_files = {}
    while True:
        if select.select([sys.stdin], [], [], 0.01 if status_files else None)[0]:
            if not (line := sys.stdin.readline()):
                return
            command = json.loads(line)
            if not (child := os.fork()):
                status = 1
                try:
                    status = run(command)
                finally:
                    os._exit(status)
            status_files[child] = Path(command["status"])
            print(child, flush=True)
        for child in list(status_files):
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                status_files.pop(child).write_text(str(os.waitstatus_to_exitcode(status)))


if __name__ == "__main__":
    main()
