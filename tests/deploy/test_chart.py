"""The rendered chart: what Kubernetes says of it, and what Kubernetes does not check."""

import asyncio
import json
import shutil
from importlib.metadata import version

import pytest

from repasse.runtime.settings import Settings
from tests.deploy.api_server import api_server, custom_kind
from tests.support.waiting import eventually

EVERYTHING = {
    "image": {"tag": "1", "pullSecrets": [{"name": "pull"}]},
    "providers": {
        "anthropic": {"apiKey": {"name": "models", "key": "anthropic"}},
        "local": {"api": "chat", "baseUrl": "http://127.0.0.1:9/v1", "workspaces": ["serafim", "pacheco"]},
    },
    "mcpCommands": {"calendar": {"command": "calendar-mcp --title 'a: b'"}},
    "allowedToolHosts": ["erp.test"],
    "env": [{"name": "REPASSE_DATABASE_CONNECTIONS", "value": "5"}],
    "tls": {"secretName": "tls", "mutual": True, "serverName": "repasse.test"},
    "tracing": {"endpoint": "http://127.0.0.1:9"},
    "defaults": {
        "podAnnotations": {"note": "true"},
        "podLabels": {"team": "sales"},
        "nodeSelector": {"pool": "general"},
        "tolerations": [{"operator": "Exists"}],
        "serviceAccountName": "repasse",
    },
    "media": {
        "url": "s3://files/repasse",
        "accessKeyId": {"name": "bucket", "key": "id"},
        "secretAccessKey": {"name": "bucket", "key": "secret"},
    },
    "channels": {"enabled": True},
    "http": {"enabled": True},
    "console": {"enabled": True, "disruptionBudget": {"maxUnavailable": "50%"}},
    "monitoring": {name: {"enabled": True} for name in ("serviceMonitor", "alerts", "dashboard")},
    "gateway": {
        "enabled": True,
        "parentRefs": [{"name": "edge"}],
        "consoleHostnames": ["console.test"],
        "channelsHostnames": ["hooks.test"],
        "httpHostnames": ["api.test"],
    },
}
CUSTOM_KINDS = {
    "monitoring.coreos.com": ["ServiceMonitor", "PrometheusRule"],
    "gateway.networking.k8s.io": ["GRPCRoute", "HTTPRoute"],
}


def as_list(manifests):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests})


def of_kind(manifests, *kinds):
    """By name, without the release's."""
    return {item["metadata"]["name"].removeprefix("repasse-"): item for item in manifests if item["kind"] in kinds}


def container_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def selected(manifests, labels):
    pods = {name: item["spec"]["template"] for name, item in of_kind(manifests, "Deployment", "Job").items()}
    return {name for name, pod in pods.items() if labels.items() <= pod["metadata"]["labels"].items()}


@pytest.fixture(scope="module")
def everything(render):
    return render(**EVERYTHING)


@pytest.fixture(scope="module")
async def dry_run(need, program, tmp_path_factory):
    servers = [need(shutil.which(name), name) for name in ("etcd", "kube-apiserver")]
    with api_server(tmp_path_factory.mktemp("kubernetes"), *servers) as options:

        async def ready():
            try:
                return await asyncio.to_thread(program, "kubectl", *options, "get", "--raw", "/readyz")
            except RuntimeError:
                await asyncio.sleep(0.2)

        await eventually(ready, 100)
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "sales", "labels": labels}}
        kinds = [custom_kind(group, kind) for group, kinds in CUSTOM_KINDS.items() for kind in kinds]
        program("kubectl", *options, "create", "--filename=-", given=as_list([namespace, *kinds]))
        program("kubectl", *options, "wait", "--for=condition=Established", "crd", "--all")
        strict = ["create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename=-"]
        yield lambda manifests: program("kubectl", *options, *strict, given=as_list(manifests)).splitlines()


@pytest.mark.parametrize(("release", "values"), [("repasse", {}), ("repasse", EVERYTHING), ("x" * 53, EVERYTHING)])
def test_a_real_api_server_accepts_it_in_a_restricted_namespace(render, dry_run, release, values):
    manifests = render(release, **values)
    assert len(dry_run(manifests)) == len(manifests)


@pytest.mark.parametrize(
    ("fault", "complaint"), [({"securityContext": {}}, "violate PodSecurity"), ({"arguments": []}, "unknown field")]
)
def test_that_server_refuses_a_faulty_pod(render, dry_run, fault, complaint):
    router = of_kind(render(), "Deployment")["router"]
    container_of(router).update(fault)
    with pytest.raises(RuntimeError, match=complaint):
        dry_run([router])


def test_by_default_it_runs_the_four_services_of_this_release_and_neither_channels_nor_the_console(program, render):
    program("helm", "lint", "--strict", "helm")
    images = {name: container_of(item)["image"] for name, item in of_kind(render(), "Deployment").items()}
    assert images == dict.fromkeys(["config", "crm", "executor", "router"], f"repasse:{version('repasse')}")


def test_every_service_and_route_leads_to_a_port_that_exists(everything):
    deployments, services = of_kind(everything, "Deployment"), of_kind(everything, "Service")
    for name, service in services.items():
        (target,) = selected(everything, service["spec"]["selector"])
        ports = {port["name"]: port["containerPort"] for port in container_of(deployments[target])["ports"]}
        assert name.startswith(target)
        # DNS gives a headless Service's callers the pod itself, so the two ports must be the same.
        assert all(ports[port["targetPort"]] == port["port"] for port in service["spec"]["ports"])
    rules = [
        rule for route in of_kind(everything, "GRPCRoute", "HTTPRoute").values() for rule in route["spec"]["rules"]
    ]
    routed = {}
    for rule in rules:
        (backend,) = rule["backendRefs"]
        name = backend["name"].removeprefix("repasse-")
        assert backend["port"] == services[name]["spec"]["ports"][0]["port"]
        routed[name] = [
            match["path"]["value"] if "path" in match else match["method"]["service"]
            for match in rule.get("matches", [])
        ]
    assert routed == {
        "config-gateway": ["repasse.v1.ConfigService"],
        "crm-gateway": ["repasse.v1.CrmService"],
        "router-gateway": ["repasse.v1.RouterService"],
        "channels": ["/channels/"],
        "http": [],
        "console": [],
    }


def test_each_secret_reaches_only_the_pods_that_need_it(everything):
    holders = {}
    for name, workload in of_kind(everything, "Deployment", "Job").items():
        for variable in container_of(workload)["env"]:
            if "valueFrom" in variable:
                holders.setdefault(variable["name"].removeprefix("REPASSE_"), set()).add(name)
    assert holders == {
        "ADMIN_KEY": {"channels", "config", "crm", "executor", "router"},
        "SERVICE_TOKEN": {"channels", "config", "crm", "executor", "router"},
        "DATABASE_URL": {"channels", "config", "crm", "router", "migration"},
        "AWS_ACCESS_KEY_ID": {"router"},
        "AWS_SECRET_ACCESS_KEY": {"router"},
        "SECRET_KEY": {"config"},
        "PROVIDERS__ANTHROPIC__API_KEY": {"executor"},
        "CONSOLE_SECRET": {"console"},
    }


def callers_of(manifests, name):
    rules = of_kind(manifests, "NetworkPolicy")[name]["spec"]["ingress"] or []
    assert all(rule["from"] for rule in rules), "an empty list admits everyone"
    peers = [peer for rule in rules if rule["ports"] != [{"port": "metrics"}] for peer in rule["from"]]
    return {pod for peer in peers for pod in selected(manifests, peer["podSelector"].get("matchLabels", {}))}


def test_prices_reach_config_and_the_executor_even_if_they_are_zero(render):
    manifests = render(prices={"qwen": {"models": ["local/a*", "local/b"], "input": 0.2, "cacheRead": 0}})
    for name in ("config", "executor"):
        variables = container_of(of_kind(manifests, "Deployment")[name])["env"]
        assert {one["name"]: one["value"] for one in variables if "PROFILES" in one["name"]} == {
            "REPASSE_PROFILES__QWEN__MODELS": "local/a*,local/b",
            "REPASSE_PROFILES__QWEN__INPUT_PRICE": "0.2",
            "REPASSE_PROFILES__QWEN__CACHE_READ_PRICE": "0",
        }


def test_alerts_link_to_the_consoles_route(everything):
    for name in ("config", "router"):
        variables = container_of(of_kind(everything, "Deployment")[name])["env"]
        assert {"name": "REPASSE_CONSOLE_URL", "value": "https://console.test"} in variables


def test_only_the_router_may_call_the_executor(everything):
    assert callers_of(everything, "executor") == {"router"}


def test_with_no_clients_named_the_services_still_reach_each_other_and_nothing_is_open(render):
    manifests = render(
        **{name: {"enabled": True} for name in ("channels", "http", "console")},
        networkPolicy={"clients": [], "monitoring": []},
    )
    assert {name: callers_of(manifests, name) for name in of_kind(manifests, "Deployment")} == {
        "config": {"channels", "console", "crm", "executor", "http", "router"},
        "crm": {"channels", "config", "console", "http", "router"},
        "executor": {"router"},
        "router": {"channels", "config", "console", "crm", "executor", "http"},
        "channels": set(),
        "http": set(),
        "console": set(),
    }


def test_every_policy_opens_ports_that_its_pods_have(everything):
    for name, deployment in of_kind(everything, "Deployment").items():
        rules = of_kind(everything, "NetworkPolicy")[name]["spec"]["ingress"]
        opened = {port["port"] for rule in rules for port in rule["ports"]}
        assert opened == {port["name"] for port in container_of(deployment)["ports"]} - {"health"}


def test_values_reused_from_a_release_with_no_channels_or_media_give_the_same(render):
    assert render(channels=None, media=None, http=None) == render()


def test_a_service_overrides_the_defaults_even_with_false_and_zero(render):
    off = {"enabled": False}
    manifests = render(
        defaults={"replicas": 3}, crm={"replicas": 0, "disruptionBudget": off}, router={"autoscaling": off}
    )
    replicas = {name: item["spec"].get("replicas") for name, item in of_kind(manifests, "Deployment").items()}
    assert replicas == {"config": 3, "crm": 0, "executor": None, "router": 3}
    assert list(of_kind(manifests, "HorizontalPodAutoscaler")) == ["executor"]
    assert list(of_kind(manifests, "PodDisruptionBudget")) == ["config", "executor", "router"]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"router": {"replica": 3}}, "replica"),
        ({"providers": {"local": {"api": "chat"}}}, "baseUrl"),
        ({"providers": {"openai": {"apiKey": "in the clear"}}}, "apiKey"),
        ({"gateway": {"enabled": True}}, "parentRefs"),
        ({"media": {"url": "file:///tmp"}}, "url"),
        ({"media": {"url": "s3://files", "accessKeyId": {"name": "bucket", "key": "id"}}}, "secretAccessKey"),
        ({"tls": {"mutual": True}}, "tls.secretName"),
    ],
)
def test_faulty_values_are_refused_by_name(render, values, named):
    with pytest.raises(RuntimeError, match=named):
        render(**values)


def test_every_service_that_calls_out_has_the_allowed_hosts(everything):
    allowed = {"name": "REPASSE_ALLOWED_TOOL_HOSTS", "value": "erp.test"}
    holders = {name for name, one in of_kind(everything, "Deployment").items() if allowed in container_of(one)["env"]}
    assert holders == {"channels", "executor", "router"}


def connections_of(manifests):
    """What each of a Deployment's pods may open. Of two variables of one name, the last holds."""
    found = {}
    for name, deployment in of_kind(manifests, "Deployment").items():
        env = {one["name"]: one.get("value") for one in container_of(deployment)["env"]}
        if "REPASSE_DATABASE_URL" in env:
            default = Settings.model_fields["database_connections"].default
            found[name] = int(env.get("REPASSE_DATABASE_CONNECTIONS", default))
    return found


def test_a_rolling_restart_at_full_scale_fits_in_the_connections_of_a_default_postgresql(render):
    manifests, total = render(channels={"enabled": True}), 0
    scalers, connections = of_kind(manifests, "HorizontalPodAutoscaler"), connections_of(manifests)
    for name, each in connections.items():
        spec = of_kind(manifests, "Deployment")[name]["spec"]
        replicas = scalers[name]["spec"]["maxReplicas"] if name in scalers else spec["replicas"]
        # The surge does not count old pods that are draining, for 25 s. One more starts to every 10 s and a start-up.
        total += each * min(replicas + spec["strategy"]["rollingUpdate"]["maxSurge"] + 2, 2 * replicas)
    assert total <= 97
    # Reports and imports may hold 5 of the CRM's, and counts of an audience 2 of the router's.
    assert connections["crm"] >= 5 + 2 and connections["router"] >= 2 + 2


def test_env_overrides_the_charts_connections(render, everything):
    assert set(connections_of(everything).values()) == {5}
    own = {"env": [{"name": "REPASSE_DATABASE_CONNECTIONS", "value": "20"}]}
    assert connections_of(render(router=own, crm={"databaseConnections": 9})) == {"config": 3, "crm": 9, "router": 20}
