"""The URL guard. Every name resolves through the `dns` stub, and every socket is on loopback."""

import ssl
from ipaddress import ip_address

import pytest

from repasse.runtime.outside import guard
from tests.executor.runs import Executor, calling, http_tool
from tests.executor.sites import Site, redirect
from tests.operations.certificates import issue
from tests.support.stack import running

REFUSAL = "is not a public address, and REPASSE_ALLOWED_TOOL_HOSTS does not list it"


@pytest.fixture(autouse=True)
def calls_the_tool(fake):
    fake.answer = lambda call: "Oi" if call.tool_results else calling("consulta")


@pytest.fixture
def first_loopback_is_public(monkeypatch):
    monkeypatch.setattr(guard, "is_public", lambda address: str(address) == "127.0.0.1")


@pytest.mark.parametrize(
    "address",
    """127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 192.0.0.100 198.18.0.1 224.0.0.1
    255.255.255.255 ::1 :: ::127.0.0.1 ::ffff:127.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::1 2002:7f00:1:: 2001::1 fe80::1
    fec0::1 fd00::1 ff02::1""".split(),  # noqa: SIM905
)
def test_an_address_that_is_not_on_the_internet_is_not_public(address):
    assert not guard.is_public(ip_address(address))


@pytest.mark.parametrize("address", ["200.1.2.3", "172.32.0.1", "2804::1", "64:ff9b::200.1.2.3"])
def test_an_address_on_the_internet_is_public(address):
    assert guard.is_public(ip_address(address))


@pytest.mark.parametrize(
    "host",
    ["internal.test", "127.0.0.1", "127.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]", "allowed.test@127.0.0.1"],
)
async def test_no_spelling_of_loopback_is_reached(run, site, host):
    ran = await run(**http_tool(f"http://{host}:{site.port}"))
    assert (REFUSAL in ran.tool_call.result, site.requests) == (True, [])


@pytest.mark.parametrize("host", ["internal.test", "127.0.0.1"])
async def test_a_redirect_is_checked_too(run, site, host):
    site.answer = lambda request: redirect(302, f"http://{host}:{site.port}/inside")
    ran = await run(**http_tool(site.url))
    assert (REFUSAL in ran.tool_call.result, [request.target for request in site.requests]) == (True, ["/"])


@pytest.mark.usefixtures("first_loopback_is_public")
async def test_one_private_address_among_public_ones_refuses_the_host(run, site, dns):
    dns["mixed.test"] = ["127.0.0.1", "127.0.0.2"]
    ran = await run(**http_tool(f"http://mixed.test:{site.port}"))
    assert (REFUSAL in ran.tool_call.result, site.requests) == (True, [])


@pytest.mark.usefixtures("first_loopback_is_public")
async def test_the_socket_goes_to_the_address_that_was_checked(run, site, monkeypatch):
    answers = [["127.0.0.1"], ["127.0.0.2"]]

    async def rebinding(host):
        return answers.pop(0)

    monkeypatch.setattr(guard, "resolve", rebinding)
    ran = await run(**http_tool(f"http://public.test:{site.port}"))
    assert (ran.tool_call.result, answers) == ("ok", [["127.0.0.2"]])
    assert site.requests[0].headers["host"] == f"public.test:{site.port}"


async def test_the_next_address_is_tried_when_one_refuses(run, site, dns):
    dns["allowed.test"] = ["127.0.0.2", "127.0.0.1"]
    assert (await run(**http_tool(site.url))).tool_call.result == "ok"


async def test_a_certificate_is_checked_against_the_name_and_not_the_address(run, tmp_path, monkeypatch):
    files = issue(tmp_path, "allowed.test")
    served, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    served.load_cert_chain(files["tls_cert_file"], files["tls_key_file"])
    trusting.load_verify_locations(files["tls_ca_file"])
    async with Site(served) as site:
        stranger = await run(**http_tool(f"https://allowed.test:{site.port}"), workspace="pacheco")
        monkeypatch.setattr(guard, "ssl_context", lambda: trusting)
        named = await run(**http_tool(f"https://allowed.test:{site.port}"))
        misnamed = await run(**http_tool(f"https://other.test:{site.port}"))
    untrusted = "Error: The call failed: the server's certificate is not trusted."
    assert [ran.tool_call.result for ran in (stranger, named, misnamed)] == [untrusted, "ok", untrusted]


async def test_a_proxy_in_the_environment_is_no_way_round(run, site, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{site.port}")
    ran = await run(**http_tool(f"http://internal.test:{site.port}"))
    assert (REFUSAL in ran.tool_call.result, site.requests) == (True, [])


async def test_the_operator_may_list_one_port_of_a_host(run, fake, site):
    hosts = f"Allowed.Test:{site.port}, other.test:1"
    async with running(["executor"], providers=fake.providers, allowed_tool_hosts=hosts) as stack:
        listed = await Executor(stack, run.model)(**http_tool(site.url))
        other = await Executor(stack, run.model)(**http_tool(f"http://other.test:{site.port}"))
    assert (listed.tool_call.result, REFUSAL in other.tool_call.result) == ("ok", True)


async def test_an_mcp_server_is_guarded_too(run, fake, site):
    fake.replay("Oi")
    ran = await run(mcp_servers=[{"server": {"name": "s", "url": f"http://internal.test:{site.port}/mcp"}}])
    assert (REFUSAL in ran.steps("remark")[0].detail, site.requests) == (True, [])
