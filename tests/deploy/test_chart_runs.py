"""The services, started with the commands, environment and ports of the rendered chart."""

import asyncio
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import asyncpg
import pytest
from prometheus_client.parser import text_string_to_metric_families

from repasse.client import Client
from repasse.runtime.settings import Settings
from repasse.v1.config_pb2 import ListProvidersRequest
from tests.channels.stand_ins.whatsapp import WhatsApp
from tests.deploy.bucket import bucket
from tests.deploy.containers import Container, fetch, list_funnels, new_host, started
from tests.deploy.queries import alert_queries, dashboard_queries
from tests.operations import office
from tests.operations.certificates import issue
from tests.operations.health import health_of
from tests.support.fake_model import KEY, Answer, FakeModel
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY
from tests.support.waiting import eventually

TRUST = {"tls_server_name": "repasse.test"}


class Cluster:
    """Does for one replica of each workload what the kubelet and the cluster's DNS would."""

    def __init__(self, manifests, folder, secret):
        self._folder, self._secret = folder, secret
        self.pods = {
            item["spec"]["template"]["spec"]["containers"][0]["name"]: item["spec"]["template"]
            for item in manifests
            if item["kind"] in ("Deployment", "Job")
        }
        self._hosts = {name: new_host() for name in self.pods}
        self.addresses = {}
        """For each Service's name and port, the pod's address."""
        self.scrapes = []
        for service in (item for item in manifests if item["kind"] == "Service"):
            selector = service["spec"]["selector"].items()
            (name,) = (name for name, pod in self.pods.items() if selector <= pod["metadata"]["labels"].items())
            for port in service["spec"]["ports"]:
                address = self._address(name, port["targetPort"])
                self.addresses["dns:///{name}.{namespace}.svc:".format(**service["metadata"]) + str(port["port"])] = (
                    address
                )
                if port["name"] == "metrics":
                    self.scrapes.append(f"http://{address}/metrics")

    def container(self, name, arguments=None):
        (spec,) = self.pods[name]["spec"]["containers"]
        assert arguments or spec["command"] == ["repasse"]
        env = {variable["name"]: self._value(name, variable) for variable in spec["env"]}
        service = ""
        match spec.get("readinessProbe"):
            case {"grpc": {"port": port, "service": service}}:
                assert spec["startupProbe"]["grpc"] == spec["livenessProbe"]["grpc"] == {"port": port}
                probe = f"{self._hosts[name]}:{port}"
            case {"httpGet": {"port": port, "path": path}}:
                probe = f"http://{self._address(name, port)}{path}"
            case _:
                probe = None
        return Container(name, self._folder, self._hosts[name], arguments or spec["args"], env, probe, service)

    def _address(self, name, port_name):
        (port,) = (port for port in self.pods[name]["spec"]["containers"][0]["ports"] if port["name"] == port_name)
        return f"{self._hosts[name]}:{port['containerPort']}"

    def _value(self, name, variable):
        if "valueFrom" in variable:
            return self._secret[variable["valueFrom"]["secretKeyRef"]["key"]]
        value, pod = variable["value"], self.pods[name]["spec"]
        if value.startswith("dns:"):
            return self.addresses[value]
        secrets = {volume["name"]: volume["secret"]["secretName"] for volume in pod["volumes"] if "secret" in volume}
        for mount in pod["containers"][0]["volumeMounts"]:
            if mount["name"] in secrets:
                value = value.replace(mount["mountPath"], str(self._folder / secrets[mount["name"]]))
        return value


@pytest.fixture(scope="module")
async def model():
    async with FakeModel() as model:
        # A model has a series of its own only after a fault.
        model.replay(Answer(status=503), "Vamos assinar?")
        yield model


@pytest.fixture(scope="module")
async def outside(tmp_path_factory):
    async with WhatsApp() as whatsapp, bucket(tmp_path_factory.mktemp("bucket")) as s3:
        yield SimpleNamespace(whatsapp=whatsapp, s3=s3)


@pytest.fixture(scope="module")
async def installed(need, render, postgres, model, outside, tmp_path_factory):
    """The chart with mutual TLS, channels, a bucket, the console and a priced provider, after one conversation."""
    need(sys.platform == "linux", "Linux, with its many loopback addresses,")
    folder = tmp_path_factory.mktemp("cluster")
    identity = issue(folder / "certificate", TRUST["tls_server_name"])
    ports = {name: free_port() for name in ("grpc", "health", "metrics", "console", "channels", "http")}
    provider = {"api": "chat", "baseUrl": f"{model.url}/v1", "apiKey": {"name": "repasse", "key": "model-key"}}
    manifests = render(
        ports=ports,
        tls={"secretName": "certificate", "mutual": True, "serverName": TRUST["tls_server_name"]},
        console={"enabled": True},
        channels={"enabled": True},
        http={"enabled": True},
        allowedToolHosts=["127.0.0.1"],
        media={
            "url": "s3://files/repasse",
            "region": "sa-east-1",
            "endpoint": outside.s3.url,
            "accessKeyId": {"name": "repasse", "key": "s3-id"},
            "secretAccessKey": {"name": "repasse", "key": "s3-secret"},
        },
        providers={"local": provider | {"workspaces": ["another", "office"]}},
        prices={"local": {"models": ["local/*"], "input": 1, "output": 2}},
        mcpCommands={"calendar": {"command": "calendar-mcp"}},
    )
    keys = ("admin-key", "service-token", "secret-key", "console-secret", "s3-id", "s3-secret")
    secret, database = {name: f"{name}-for-tests" for name in keys}, postgres.new_database()
    cluster = Cluster(manifests, folder, secret | {"database-url": database, "model-key": KEY})

    # What the Job's script runs, and the statuses that it goes by. test_chart_migration.py has the script itself.
    for arguments, status in ((["migrate", "--check"], 3), (["migrate"], 0), (["migrate", "--check"], 0)):
        migration = cluster.container("migration", arguments)
        migration.spawn()
        assert await migration.wait() == status, migration.log()
    connection = await asyncpg.connect(database)
    assert await connection.fetchval("SELECT count(*) FROM channels_jobs") == 0
    await connection.close()

    containers = [cluster.container(name) for name in cluster.pods if name != "migration"]
    addresses = {
        f"{name}_address": cluster.addresses[f"dns:///repasse-{name}.sales.svc:{ports['grpc']}"]
        for name in ("config", "crm", "router")
    }
    async with (
        started(containers),
        Client(key=ADMIN_KEY, settings=Settings(**addresses, **identity, **TRUST)) as client,
    ):
        file = office.read_file()
        file.agents[0].sub_agents[1].model = "local/any"
        file.connections.add(name="vendas", agent=file.agents[0].id, **outside.whatsapp.connection)
        await office.publish(client, file, limits={"monthly_cost_micros": 50_000_000})
        webhooks = cluster.addresses[f"dns:///repasse-channels.sales.svc:{ports['channels']}"]
        outside.whatsapp.webhook_url = f"http://{webhooks}/channels/{office.WORKSPACE}/vendas"
        turns = await office.hold_a_conversation(client)
        samples = await asyncio.to_thread(scrape, cluster)
        yield SimpleNamespace(
            cluster=cluster, samples=samples, client=client, turns=turns, identity=identity, **addresses
        )


async def test_the_services_converse_and_config_knows_the_operators_names(installed):
    assert [turn.replies[0].text for turn in installed.turns] == ["A Aurora continua com você.", "Vamos assinar?"]
    names = await installed.client.config.ListProviders(ListProvidersRequest(workspace=office.WORKSPACE))
    assert ("local" in names.providers, names.mcp_commands) == (True, ["calendar"])


async def test_http_reaches_the_services_with_only_its_callers_key(installed):
    (address,) = (
        address
        for name, address in installed.cluster.addresses.items()
        if "repasse-http." in name and f"http://{address}/metrics" not in installed.cluster.scrapes
    )
    assert "Comercial" in await asyncio.to_thread(list_funnels, address, office.WORKSPACE)


async def test_a_caller_needs_a_certificate(installed):
    assert await health_of(installed.router_address, **installed.identity, **TRUST) == "SERVING"
    authority = installed.identity["tls_ca_file"]
    assert await health_of(installed.router_address, tls_ca_file=authority, **TRUST) == "UNREACHABLE"


def families(cluster):
    return [family for url in cluster.scrapes for family in text_string_to_metric_families(fetch(url))]


def scrape(cluster):
    return [sample for family in families(cluster) for sample in family.samples]


@pytest.fixture(scope="module")
async def samples(installed, outside):
    """After a contact has also sent a file on WhatsApp, and been answered, and the router has looked at the cap."""
    await outside.whatsapp.tell(outside.whatsapp.file("document", b"Meu pedido", "text/plain", caption="Oi"))

    async def once_sent():
        samples = await asyncio.to_thread(scrape, installed.cluster)
        return {"repasse_sends_total", "repasse_cap_used"} <= {one.name for one in samples if one.value} and samples

    return await eventually(once_sent)


def test_a_webhook_is_answered_and_its_file_is_in_the_bucket(samples, outside):
    assert [sent["type"] for sent in outside.whatsapp.sent] == ["text"]
    ((path, authorization),) = outside.s3.writes.items()
    assert path.startswith(f"/files/repasse/{office.WORKSPACE}/")
    assert re.search(r"Credential=s3-id-for-tests/\d+/sa-east-1/", authorization)


def test_every_metric_and_label_that_the_dashboard_or_an_alert_names_is_in_a_scrape(samples):
    for query in (*alert_queries(), *dashboard_queries()):
        metrics = set(re.findall(r"\brepasse_\w+", query))
        assert metrics <= {sample.name for sample in samples}, query
        grouped = re.findall(r"\w+", " ".join(re.findall(r"by \((.*?)\)", query)))
        matched = re.findall(r'(\w+)(?:=~|!~|!=|=)"', query)
        scraped = {label for sample in samples if sample.name in metrics for label in sample.labels}
        # Prometheus adds these two itself.
        assert {*grouped, *matched} - {"job", "namespace"} <= scraped, query


def test_the_metrics_count_the_conversation_under_the_label_values_that_the_alerts_use(installed):
    samples = installed.samples

    def total(name, **labels):
        values = [item.value for item in samples if item.name == name and labels.items() <= item.labels.items()]
        return sum(values) if values else None

    assert total("repasse_rpcs_total", service="RouterService", method="SendMessage", code="OK") == 2
    assert [total("repasse_turns_total", status=status) for status in ("completed", "failed")] == [2, 0]
    assert [total("repasse_transfers_total", reason=reason) for reason in ("model", "stage", "fallback")] == [1, 1, 0]
    assert [total("repasse_model_calls_total", provider=name, outcome="ok") for name in ("scripted", "local")] == [3, 1]


def test_the_docs_list_exactly_the_metrics_of_a_scrape(installed):
    page = (Path(__file__).parents[2] / "docs/reference/metrics.md").read_text("utf-8")
    names = {family.name + "_total" * (family.type == "counter") for family in families(installed.cluster)}
    scraped = {name for name in names if name.startswith("repasse_") and not name.endswith("_created")}
    assert set(re.findall(r"^\| `(repasse_\w+)`", page, re.M)) == scraped
