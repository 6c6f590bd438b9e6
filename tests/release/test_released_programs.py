"""What was written against the release works today: programs, scripts, workspace files and chart values."""

import asyncio
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from repasse.client import Client
from repasse.client.files import load_file
from tests.release import backend, surface
from tests.release.released import HERE
from tests.support.commands import CHECKOUT, Shell
from tests.support.environment import environment_in
from tests.support.stack import ADMIN_KEY, running


@pytest.fixture(scope="module")
async def stack(tmp_path_factory):
    async with running(data_dir=tmp_path_factory.mktemp("data"), allowed_tool_hosts=["127.0.0.1"]) as stack:
        yield stack


@pytest.fixture(scope="module")
async def released(release):
    return await release.python(HERE / "surface.py")


def test_the_release_runs_with_no_module_of_todays(release, released):
    assert len(released["sources"]) > 50
    assert [source for source in released["sources"] if not Path(source).is_relative_to(release.tree)] == []


def test_every_import_parameter_command_flag_setting_and_console_route_is_still_there(released):
    samples = {"Client.send(text at 2)", "repasse keys rotate --grace", "setting lease_seconds", "POST /sign-in"}
    assert samples <= set(released["names"])
    assert set(released["names"]) - surface.names() == set()


def test_the_backend_makes_every_call_of_the_first_release(release_of):
    release = release_of("version 1")
    contracts = "".join(path.read_text() for path in (release.tree / "protos/repasse/v1").glob("*.proto"))
    source = (HERE / "backend.py").read_text()
    unnamed = {rpc for rpc in re.findall(r"^  rpc (\w+)", contracts, re.MULTILINE) if rpc not in source}
    # `send`, `stream`, `enqueue`, `deliveries` and `ack` make these.
    assert unnamed == {"SendMessage", "StreamMessage", "EnqueueMessage", "StreamDeliveries", "AckDeliveries"}


async def test_the_released_client_works(release, stack, erp):
    await release.backend("fill", stack.address, workspace=release.version.replace(" ", "-"), erp=erp)


async def test_a_released_program_runs_on_todays_client(stack, erp):
    async with Client(stack.address, ADMIN_KEY) as client:
        written = await backend.fill(client, "new-client", erp)
        assert await backend.repeat(client, "new-client") == written["repeatable"]
        assert "Conceição" in str(await backend.read(client, "new-client"))


async def test_the_released_command_works(release, stack, tmp_path):
    repasse = Shell(release.forker, tmp_path, {"REPASSE_ADDRESS": stack.address, "REPASSE_ADMIN_KEY": ADMIN_KEY})
    examples, contact = release.tree / "examples", "+55 31 90000-0001"
    await repasse("apply", examples / "serafim.yaml")
    assert "Sofia: Sinto muito" in (await repasse("chat", "serafim", "--contact", contact, "-m", "Fui demitida.")).out
    assert "Sofia" in (await repasse("versions", "serafim", "1")).out
    assert (await repasse("keys", "create", "serafim", "--name", "backend")).out.strip()
    await repasse("secrets", "set", "serafim", "ERP_TOKEN", stdin="segredo")
    assert "ERP_TOKEN" in (await repasse("secrets", "list", "serafim")).out
    assert "Fui demitida." in (await repasse("contact", "export", "serafim", contact)).out
    await repasse("contact", "erase", "serafim", contact, "--yes")


async def test_the_released_workspace_files_publish(release, stack):
    files = sorted((release.tree / "examples").glob("*.yaml"))
    assert len(files) >= 6
    for path in files:
        await stack.publish(load_file(path).file)


async def test_the_released_chart_values_render(release, need, tmp_path):
    """Its defaults, and on top of them the values with which its own tests turned everything on."""
    reading = "import sys, json; sys.path.append('.'); from tests.deploy.test_chart import EVERYTHING as values"
    everything = await release.python("-c", f"{reading}; print(json.dumps(values))")
    command = [need(shutil.which("helm"), "helm"), "template", "repasse", CHECKOUT / "deploy/helm"]
    command += ["--values", release.tree / "deploy/helm/values.yaml", "--values", "-"]
    options = {"env": environment_in(tmp_path), "capture_output": True, "text": True}
    done = await asyncio.to_thread(subprocess.run, command, input=json.dumps(everything), **options)
    assert done.returncode == 0, done.stderr
    assert all(text in done.stdout for text in ("REPASSE_PROVIDERS__LOCAL__BASE_URL", "GRPCRoute", "repasse-console"))
