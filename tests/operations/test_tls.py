"""TLS and mutual TLS."""

import pytest

from repasse.client import Client
from repasse.runtime.errors import StartupError, Unimplemented
from repasse.runtime.settings import Settings
from tests.operations import office
from tests.operations.certificates import issue
from tests.operations.health import health_of
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY, running

NAME = "repasse.test"


@pytest.fixture
def ours(tmp_path):
    return issue(tmp_path / "ours", NAME)


@pytest.fixture
def theirs(tmp_path):
    return issue(tmp_path / "theirs", "other.test")


async def test_one_process_converses_over_tls_with_a_certificate_that_does_not_name_loopback(tmp_path, ours):
    trust = Settings(tls_ca_file=ours.pop("tls_ca_file"), tls_server_name=NAME)
    async with running(data_dir=tmp_path, **ours) as stack, Client(stack.address, ADMIN_KEY, settings=trust) as client:
        await office.publish(client)
        await office.hold_a_conversation(client)


async def test_a_caller_checks_the_authority_and_the_name(tmp_path, ours, theirs):
    async with running(["config"], data_dir=tmp_path, **ours) as stack:
        address, authority = stack.address, ours["tls_ca_file"]
        assert await health_of(address, tls_ca_file=authority, tls_server_name=NAME) == "SERVING"
        assert await health_of(address) == "UNREACHABLE"
        assert await health_of(address, tls=True, tls_server_name=NAME) == "UNREACHABLE"
        assert await health_of(address, tls_ca_file=authority, tls_server_name="other.test") == "UNREACHABLE"
        assert await health_of(address, tls_ca_file=theirs["tls_ca_file"], tls_server_name=NAME) == "UNREACHABLE"


async def test_a_caller_told_to_use_tls_never_falls_back_to_plaintext(tmp_path):
    async with running(["config"], data_dir=tmp_path) as stack:
        assert await health_of(stack.address, tls=True) == "UNREACHABLE"


async def test_mutual_tls_admits_only_certificates_from_the_named_authority(tmp_path, ours, theirs):
    trust = {"tls_ca_file": ours["tls_ca_file"], "tls_server_name": NAME}
    async with running(["config"], data_dir=tmp_path, tls_client_ca_file=ours["tls_ca_file"], **ours) as stack:
        assert await health_of(stack.address, **ours | trust) == "SERVING"
        assert await health_of(stack.address, **trust) == "UNREACHABLE"
        assert await health_of(stack.address, **theirs | trust) == "UNREACHABLE"


async def test_the_health_port_is_plaintext_and_serves_nothing_else(tmp_path, ours):
    address = f"127.0.0.1:{(port := free_port())}"
    async with running(["config"], data_dir=tmp_path, health_port=port, **ours), Client(address, ADMIN_KEY) as client:
        assert await health_of(address) == "SERVING"
        with pytest.raises(Unimplemented):
            await office.publish(client)


@pytest.mark.parametrize(
    ("spoil", "named"),
    [
        (lambda ours, theirs: {"tls_cert_file": ours["tls_cert_file"]}, "set both"),
        (lambda ours, theirs: {"tls_client_ca_file": ours["tls_ca_file"]}, "needs REPASSE_TLS_CERT_FILE"),
        (lambda ours, theirs: {"tls": True}, "needs REPASSE_TLS_CERT_FILE"),
        (lambda ours, theirs: ours | {"tls_key_file": theirs["tls_key_file"]}, "and its unencrypted key"),
        (lambda ours, theirs: ours | {"tls_cert_file": ours["tls_cert_file"].with_name("x")}, "No such file"),
        (lambda ours, theirs: ours | {"tls_ca_file": ours["tls_key_file"]}, "REPASSE_TLS_CA_FILE must"),
        (lambda ours, theirs: ours | {"tls_client_ca_file": ours["tls_key_file"]}, "REPASSE_TLS_CLIENT_CA_FILE must"),
    ],
)
async def test_faulty_tls_settings_stop_the_start_and_name_the_mend(tmp_path, ours, theirs, spoil, named):
    with pytest.raises(StartupError, match=named):
        async with running(["config"], data_dir=tmp_path, **spoil(ours, theirs)):
            pass
