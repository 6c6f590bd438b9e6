"""`serve`, `migrate` and `console`, and how the other commands find the server."""

import asyncio
import re
import signal
import socket
import stat
import subprocess
import zlib
from importlib.metadata import version

import asyncpg
import pytest

from tests.console.person import Person
from tests.support.commands import CHECKOUT
from tests.support.ports import free_port
from tests.support.processes import REPASSE, environment_in
from tests.support.waiting import eventually


async def test_serve_needs_no_settings_and_keeps_its_data_and_keys(offline, team, workspace, stack):
    async with offline.started("serve", "--port", "0", until="repasse apply FILE") as server:
        await offline("apply", team)
        await offline("chat", workspace, "--contact", "1", "-m", "Quero comprar")
        # The local server's key is not offered to another server.
        elsewhere = await offline("versions", workspace, env={"REPASSE_ADDRESS": stack.address}, status=1)
        assert "no key" in elsewhere.err
        assert await server.stop(signal.SIGINT) == 0
    key_file = offline.folder / ".repasse" / "admin_key"
    key = key_file.read_text()
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600 and key.strip() not in server.err
    assert not list(offline.folder.rglob("server.json"))

    async with offline.started("serve", "--port", "0", until="repasse apply FILE") as server:
        assert "\nBia: " in (await offline("chat", workspace, "--contact", "1", "-m", "Oi")).out
        assert await server.stop() == 0
    assert key_file.read_text() == key


async def test_a_command_waits_for_a_server_that_has_opened_its_port_and_is_still_starting(offline, team, postgres):
    url = postgres.new_database()
    migrator = await asyncpg.connect(url)
    await migrator.execute("SELECT pg_advisory_lock($1)", zlib.crc32(b"repasse migrations"))
    command, env = [*REPASSE, "serve", "--port", "0"], environment_in(offline.folder) | {"REPASSE_DATABASE_URL": url}
    server = await asyncio.create_subprocess_exec(*command, cwd=offline.folder, env=env)
    try:
        await eventually(lambda: migrator.fetchval("SELECT count(*) FROM pg_locks WHERE NOT granted"))
        applying = asyncio.create_task(offline("apply", team))
        # Longer than a command waits where nothing listens.
        await asyncio.wait([applying], timeout=7)
        await migrator.close()
        await applying
    finally:
        server.kill()
        await server.wait()


async def test_one_service_alone_makes_no_keys(offline):
    env = {"REPASSE_ROUTER_ADDRESS": f"127.0.0.1:{free_port()}"}
    assert "a long random value" in (await offline("serve", "crm", "--port", "0", env=env, status=1)).err


@pytest.mark.parametrize("service", ["executor", "crm"])
async def test_a_service_that_counts_costs_does_not_start_without_the_routers_address(offline, service):
    assert "set REPASSE_ROUTER_ADDRESS" in (await offline("serve", service, "--port", "0", status=1)).err


@pytest.mark.parametrize("command", ["serve", "console"])
async def test_a_port_in_use_is_named(offline, command):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}" in (await offline(command, "--port", str(port), status=1)).err


@pytest.mark.parametrize(
    ("name", "value"),
    [("REPASSE_LEASE_SECONDS", "logo"), ("REPASSE_PROVIDERS__X__API", "gemini"), ("REPASSE_DATABASE_URL", "mysql://x")],
)
async def test_a_bad_setting_is_named(offline, name, value):
    assert name in (await offline("serve", "--port", "0", env={name: value}, status=1)).err


async def test_a_server_that_is_not_there_is_named(offline, team):
    address = f"127.0.0.1:{free_port()}"
    result = await offline("apply", team, env={"REPASSE_ADDRESS": address}, status=1)
    assert result.err.startswith(f"error: nothing answers at {address}; is `repasse serve` running there?")


async def test_migrate_needs_no_keys_and_may_be_repeated(offline):
    assert (await offline("migrate", "crm", "--data-dir", "dados")).out == "crm: up to date\n"
    assert (await offline("migrate", "--data-dir", "dados")).out.count("up to date") == 4
    assert {path.name.partition(".")[0] for path in (offline.folder / "dados").iterdir()} == {
        "channels",
        "config",
        "crm",
        "router",
    }


@pytest.mark.timeout(300)
async def test_the_demo_console_opens_on_a_made_up_month_and_leaves_nothing_behind(offline):
    offline.env = {"TMPDIR": str(offline.folder)}
    async with offline.started("console", "--demo", "--port", "0", until="Playing") as console:
        await console.wait("The console is at", 240)
        keys = dict(re.findall(r"Sign in to (\w+) with: (rpk\.\1\.\S+)", console.out))
        assert list(keys) == ["serafim", "pacheco"]
        async with Person(re.search(r"http://\S+", console.out)[0]) as owner:
            await (await owner.open("/sign-in")).submit("Sign in", key=keys["serafim"])
            page = await owner.open("/settings/limits")
            assert "are made up" in page.text and "of the cap" in page.text
            assert page.find("*[@id='queue']")[0].get("data-count") == "9"
            assert "Waiting for its first message" in (await owner.open("/settings/connections")).text
        assert list(offline.folder.glob("repasse-*"))
        assert await console.stop() == 0
    assert not list(offline.folder.glob("repasse-*"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_the_demo_console_can_be_stopped_while_it_plays_its_month(offline, number):
    offline.env = {"TMPDIR": str(offline.folder)}
    async with offline.started("console", "--demo", "--port", "0", until="Playing") as console:
        assert await console.stop(number) == 130
    assert "Sign in" not in console.out and not list(offline.folder.glob("repasse-*"))


def test_the_command_lists_every_subcommand_and_its_version(tmp_path):
    def run(*args):
        return subprocess.check_output([*REPASSE, *args], env=environment_in(tmp_path), text=True)

    assert run("--version") == f"repasse {version('repasse')}\n"
    listed = re.findall(r"^│ ([a-z][a-z-]+) ", run("--help"), re.MULTILINE)
    documented = re.findall(
        r"^\| \[?`repasse ([a-z-]+)", (CHECKOUT / "docs/reference/cli.md").read_text(), re.MULTILINE
    )
    assert listed == list(dict.fromkeys(documented)) and len(listed) > 1
