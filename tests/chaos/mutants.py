"""Copies of the router with a safeguard taken out, on which the checker must find violations."""

import os
import shutil
from pathlib import Path

import repasse.router

# The file, the text that is the safeguard, and what takes its place.
MUTANTS = {
    "fencing": ("conversations/state.py", "self.fence += 1", "pass"),
    "deduplication": ("migrations/0001_initial.py", '"request_key", unique=True', '"request_key"'),
}


def environment_without(safeguard, folder):
    """The variables under which a process imports the mutated copy, which is written into `folder`."""
    name, old, new = MUTANTS[safeguard]
    copy = folder / "mutant/repasse/router"
    shutil.copytree(Path(repasse.router.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    source = (copy / name).read_text()
    assert old in source, f"{name} no longer holds {old!r}; update the mutant"
    (copy / name).write_text(source.replace(old, new))
    # `repasse` is a namespace package, so the rest of it still comes from where it is installed.
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder / "mutant"), os.environ.get("PYTHONPATH")]))}
