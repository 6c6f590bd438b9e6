"""Runs each `repasse` command in a fork of this process, which has paid once for the slow imports.

It reads a command as a line of JSON, and answers with the process's id. The exit status goes to a file.
"""

import gc
import importlib
import io
import json
import os
import runpy
import signal
import sys
import traceback
from pathlib import Path

# Not `repasse.cli`, which must find the command's own environment and streams when it loads.
_SLOW = (
    *(f"repasse.{service}.service" for service in ("config", "crm", "executor", "router")),
    *("repasse.client.files", "anthropic", "openai", "rich.table", "typer", "uvloop"),
)


def run(command):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(command["folder"])
    os.environ.clear()
    os.environ.update(command["env"])
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(os.open(command[name], os.O_WRONLY if descriptor else os.O_RDONLY), descriptor)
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
    for module in _SLOW:
        importlib.import_module(module)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        if not (child := os.fork()):
            try:
                command = json.loads(line)
                Path(command["status"]).write_text(str(run(command)))
            finally:
                os._exit(0)
        print(child, flush=True)


if __name__ == "__main__":
    main()
