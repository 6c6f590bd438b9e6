"""The services, started with the commands, environment and ports that Compose reads from its file."""

import asyncio
import json
import shutil
import sys
import zipfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request

import pytest
from ruamel.yaml import YAML

from repasse.client import Client
from repasse.runtime.settings import Settings
from repasse.v1.router_pb2 import UploadMediaRequest
from tests.deploy.containers import Container, fetch, list_funnels, new_host, started
from tests.operations import office
from tests.support.processes import KEY_VARIABLES
from tests.support.stack import ADMIN_KEY, SERVICES

VARIABLES = KEY_VARIABLES | {"POSTGRES_PASSWORD": "password"}


@pytest.fixture
def folder(tmp_path):
    """A copy of deploy/, without the developer's own keys."""
    return shutil.copytree(
        Path(__file__).parents[2] / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns("*.env")
    )


@pytest.fixture
def read(program, folder):
    def read(env):
        command = ["docker-compose", "--file", folder / "compose.yaml", "config", "--format", "json"]
        return json.loads(program(*command, env=env))["services"]

    return read


def test_it_refuses_to_start_without_keys(read):
    with pytest.raises(RuntimeError, match=r"set it in deploy/\.env"):
        read({})


def test_channels_and_the_console_are_off_by_default_and_the_mounted_files_exist(read):
    services = read(VARIABLES)
    assert set(services) == {*SERVICES, "postgres", "prometheus"}
    mounted = [Path(item["source"]) for item in services["prometheus"]["volumes"] if item["type"] == "bind"]
    assert [path.is_file() for path in mounted] == [True, True]


def test_one_entry_builds_the_image_that_all_run(read):
    services = read(VARIABLES | {"COMPOSE_PROFILES": "channels,console"})
    assert [name for name, service in services.items() if "build" in service] == ["router"]
    images = {(services[name]["image"], services[name]["pull_policy"]) for name in (*SERVICES, "channels", "console")}
    assert images == {(services["router"]["image"], "never")}


async def test_its_services_converse_and_prometheus_finds_them(need, read, postgres, folder):
    need(sys.platform == "linux", "Linux, with its many loopback addresses,")
    services, names = read(VARIABLES | {"COMPOSE_PROFILES": "channels,http,backup"}), (*SERVICES, "channels", "http")
    hosts, database = {name: new_host() for name in (*names, "backup")}, postgres.new_database()

    def resolve(address):
        name, port = address.split(":")
        return f"{hosts[name]}:{port}"

    def container(name):
        env = services[name]["environment"]
        env |= {variable: resolve(value) for variable, value in env.items() if variable.endswith("_ADDRESS")}
        if url := env.get("REPASSE_DATABASE_URL"):
            assert urlsplit(url).netloc == "{POSTGRES_USER}:{POSTGRES_PASSWORD}@postgres:5432".format(
                **services["postgres"]["environment"]
            )
            env["REPASSE_DATABASE_URL"] = database
        for volume in services[name].get("volumes", [])[:1]:
            env["REPASSE_MEDIA_URL"] = env["REPASSE_MEDIA_URL"].replace(
                volume["target"], str(folder / volume["source"])
            )
        probe = f"{hosts[name]}:{env.get('REPASSE_HEALTH_PORT')}"
        return Container(name, folder, hosts[name], services[name]["command"], env, probe)

    public = {name: services[name]["ports"][0]["target"] for name in ("config", "crm", "router")}
    settings = Settings(**{f"{name}_address": f"{hosts[name]}:{port}" for name, port in public.items()})
    (job,) = YAML(typ="safe").load(folder / "prometheus/prometheus.yaml")["scrape_configs"]
    async with started([container(name) for name in names]), Client(key=ADMIN_KEY, settings=settings) as client:
        await office.publish(client)
        await office.hold_a_conversation(client)
        _, _, *check = services["crm"]["healthcheck"]["test"]
        check = [sys.executable, *(part.replace("127.0.0.1", hosts["crm"]) for part in check)]
        assert await (await asyncio.create_subprocess_exec(*check)).wait() == 0
        scrapes = [fetch(f"http://{resolve(target)}/metrics") for target in job["static_configs"][0]["targets"]]
        (by_name,) = job["dns_sd_configs"]
        assert "repasse_inbox_age_seconds" in fetch(f"http://{hosts[by_name['names'][0]]}:{by_name['port']}/metrics")
        health = f"http://{hosts['channels']}:{services['channels']['ports'][0]['target']}/channels/{office.WORKSPACE}"
        assert fetch(Request(health, headers={"Authorization": f"Bearer {ADMIN_KEY}"})) == "{}"
        await client.router.UploadMedia(UploadMediaRequest(workspace=office.WORKSPACE, content=b"Meu pedido"))
        assert "Comercial" in list_funnels(
            f"{hosts['http']}:{services['http']['ports'][0]['target']}", office.WORKSPACE
        )
        (backup := container("backup")).command[-1] = "repasse.zip"
        backup.spawn()
        assert await backup.wait() == 0, backup.log()
    assert b"Meu pedido" in zipfile.ZipFile(backup.folder / "repasse.zip").read("router.db")
    assert [file.read_bytes() for file in (folder / "media").rglob("*") if file.is_file()] == [b"Meu pedido"]
    assert ["repasse_rpcs_total" in scrape for scrape in scrapes] == [True] * 4
