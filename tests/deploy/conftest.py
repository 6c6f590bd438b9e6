import json
import os
import shutil
import subprocess
from copy import deepcopy
from functools import cache
from pathlib import Path

import pytest
from ruamel.yaml import YAML

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="session")
def program(need, tmp_path_factory):
    """Runs an outside program away from the developer's own clusters and settings, and gives its output."""
    home = tmp_path_factory.mktemp("home")

    def run(name, *arguments, given=None, env=None):
        command = [need(shutil.which(name), name), *map(str, arguments)]
        env = {"PATH": os.environ["PATH"], "HOME": str(home), **(env or {})}
        done = subprocess.run(command, cwd=DEPLOY, env=env, input=given, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        return done.stdout

    return run


@pytest.fixture(scope="session")
def render(program):
    """The chart's manifests, with these values."""

    @cache
    def manifests(release, values):
        options = ["--namespace", "sales", "--values", "-"]
        text = program("helm", "template", release, "helm", *options, given=values)
        return [manifest for manifest in YAML(typ="safe").load_all(text) if manifest]

    return lambda release="repasse", **values: deepcopy(manifests(release, json.dumps(values)))
