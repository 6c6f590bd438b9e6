"""Poolers, and the URLs that managed services hand out."""

import asyncio
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import pytest
from sqlalchemy import text

from repasse.client import Client
from repasse.runtime.database import open_database
from repasse.runtime.errors import StartupError, Unavailable
from repasse.runtime.settings import Settings
from tests.operations import office
from tests.operations.certificates import issue
from tests.support.pgbouncer import find_pgbouncer, pgbouncer
from tests.support.postgres import Postgres
from tests.support.stack import ADMIN_KEY, running
from tests.support.waiting import eventually

REVISIONS = Path(__file__).with_name("revisions")
PREPARED = "SELECT count(*) > 0 FROM pg_prepared_statements"
ENCRYPTED = "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"


async def ask(url, query):
    async with open_database(Settings(database_url=url), "test", REVISIONS) as database:
        return (await database.one(text(query)))[0]


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.new_database()


@pytest.fixture(scope="module")
async def private(postgres):
    """A server that this module may restart, with a certificate for `localhost`, and the authority that signed it."""
    with Postgres() as cluster:
        files = issue(cluster.folder / "tls", "localhost")
        files["tls_key_file"].chmod(0o600)
        shutil.chown(files["tls_key_file"], cluster.folder.owner())
        with (cluster.folder / "data/postgresql.conf").open("a") as configuration:
            configuration.write(
                "ssl = on\nssl_cert_file = '{tls_cert_file}'\nssl_key_file = '{tls_key_file}'".format(**files)
            )
        cluster.restart()
        yield cluster, files["tls_ca_file"]


@pytest.mark.parametrize("mode", ["session", "transaction"])
async def test_the_services_start_and_converse_through_pgbouncer(postgres, need, mode):
    need(find_pgbouncer(), "PgBouncer")
    with pgbouncer(postgres.new_database(), mode) as url:
        async with running(database_url=url) as stack, Client(stack.address, ADMIN_KEY) as client:
            await office.publish(client)
            assert [bool(turn.replies) for turn in await office.hold_a_conversation(client)] == [True, True]


async def test_a_pooled_database_is_used_again_after_a_restart(private, need):
    need(find_pgbouncer(), "PgBouncer")
    cluster, _ = private
    with pgbouncer(cluster.new_database()) as url:
        async with open_database(Settings(database_url=url), "test", REVISIONS) as database:

            async def read():
                with suppress(Unavailable):
                    return await database.rows(text("SELECT id FROM things"))

            await database.run(text("INSERT INTO things VALUES ('a', 1)"))
            await asyncio.to_thread(cluster.restart)
            assert [row["id"] for row in await eventually(read)] == ["a"]


@pytest.mark.parametrize(
    ("parameters", "query", "answer"),
    [
        ("", PREPARED, True),
        ("pgbouncer=true&supa=base-pooler.x", PREPARED, False),
        ("options=-c%20work_mem%3D7MB", "SHOW work_mem", "7MB"),
        ("application_name=vendas", "SHOW application_name", "vendas"),
        ("channel_binding=prefer&connect_timeout=10&gssencmode=disable&client_encoding=UTF8&sslsni=1", PREPARED, True),
    ],
)
async def test_a_parameter_does_what_it_says(url, parameters, query, answer):
    assert await ask(f"{url}?{parameters}", query) == answer


@pytest.mark.parametrize(
    "parameters",
    [
        "connect_timeout=soon",
        "channel_binding=yes",
        "channel_binding=require&sslmode=disable",
        "sslrootcert=system&sslmode=disable",
        "sslmode=strict",
        "gssencmode=require",
        "keepalives_idle=30",
        "pgbouncer=1",
        "connection_limit=1",
    ],
)
async def test_a_parameter_that_cannot_be_honoured_is_refused_by_name(url, parameters):
    with pytest.raises(StartupError, match=parameters.partition("=")[0]):
        await ask(f"{url}?{parameters}", "SELECT 1")


async def test_connect_timeout_bounds_the_wait_for_a_silent_server():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(StartupError, match="no answer"):
        async with asyncio.timeout(20):
            await ask(f"postgresql://repasse@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=1", "SELECT 1")


@pytest.mark.parametrize("parameters", ["sslrootcert=system", "sslmode=require&channel_binding=require"])
async def test_the_server_must_prove_its_name_to_the_systems_authorities(private, tmp_path, monkeypatch, parameters):
    cluster, authority = private
    by_number = f"{cluster.new_database()}?{parameters}"
    by_name = by_number.replace("127.0.0.1", "localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    assert await ask(by_name, ENCRYPTED) is True
    with pytest.raises(StartupError, match="certificate verify failed"):
        await ask(by_number, ENCRYPTED)
    monkeypatch.setenv("SSL_CERT_FILE", str(issue(tmp_path, "another")["tls_ca_file"]))
    with pytest.raises(StartupError, match="certificate verify failed"):
        await ask(by_name, ENCRYPTED)
