"""The chart's migration Job, against stand-ins for Kubernetes and for `repasse migrate`."""

import math

import pytest

from tests.deploy.kubernetes import Kubernetes

CURRENT, ERROR, BAD_USAGE, BEHIND = 0, 1, 2, 3
REPASSE = """#!/bin/sh
echo "repasse $*" >> history
if [ "$2" = --check ]; then exit "$CHECK"; else exit "$MIGRATE"; fi
"""


@pytest.fixture
async def kubernetes(render, tmp_path):
    """Runs all six Deployments, and is being upgraded to values that turn channels and the console off."""
    (tmp_path / "repasse").write_text(REPASSE)
    (tmp_path / "repasse").chmod(0o755)
    running = render(channels={"enabled": True}, console={"enabled": True})
    async with Kubernetes(render(), tmp_path, running) as kubernetes:
        yield kubernetes


@pytest.fixture
def run_job(kubernetes, tmp_path):
    """Takes the statuses that the check and the migration exit with."""
    return lambda check, migrate=0: kubernetes.run_job({"CHECK": str(check), "MIGRATE": str(migrate)}, tmp_path)


def history(kubernetes):
    return kubernetes.history.read_text().replace("repasse-", "").splitlines()


async def test_it_stops_callers_first_and_migrates_once_every_pod_has_ended(kubernetes, run_job):
    kubernetes.looks_to_end["repasse-executor"] = 3
    status, log = await run_job(BEHIND)
    assert status == 0, log
    assert history(kubernetes) == [
        "repasse migrate --check",
        *("delete console", "delete channels", "ended console", "ended channels"),
        *("delete executor", "delete router", "ended router", "ended executor"),
        *("delete crm", "delete config", "ended crm", "ended config"),
        "repasse migrate",
    ]
    assert kubernetes.deployments == {}


async def test_its_role_grants_the_calls_that_it_makes_and_no_other(kubernetes, run_job):
    await run_job(BEHIND)
    assert kubernetes.calls == kubernetes.granted


@pytest.mark.parametrize("check", [CURRENT, ERROR, BAD_USAGE])
async def test_it_stops_nothing_if_the_tables_are_current_or_the_check_fails(kubernetes, run_job, check):
    status, _ = await run_job(check)
    assert (status, history(kubernetes), kubernetes.calls) == (check, ["repasse migrate --check"], set())


async def test_a_first_install_has_nothing_to_stop(kubernetes, run_job):
    kubernetes.deployments.clear()
    status, _ = await run_job(BEHIND)
    assert (status, history(kubernetes)) == (0, ["repasse migrate --check", "repasse migrate"])


async def test_a_deployment_that_goes_just_before_its_deletion_is_no_fault(kubernetes, run_job):
    kubernetes.faults["delete", "repasse-router"] = 404
    status, _ = await run_job(BEHIND)
    assert (status, history(kubernetes)[-1], kubernetes.deployments) == (0, "repasse migrate", {})


async def test_it_leaves_a_deployment_of_the_same_name_that_is_not_the_releases(kubernetes, run_job):
    del kubernetes.deployments["repasse-console"]["metadata"]["labels"]
    status, _ = await run_job(BEHIND)
    assert (status, list(kubernetes.deployments)) == (0, ["repasse-console"])


@pytest.mark.parametrize(("verb", "fault"), [("get", 403), ("delete", 500)])
async def test_a_fault_of_kubernetes_migrates_nothing_and_a_retry_finishes(kubernetes, run_job, verb, fault):
    kubernetes.faults[verb, "repasse-router"] = fault
    status, log = await run_job(BEHIND)
    assert status == 1
    assert f"cannot stop repasse-router: Kubernetes answered {fault}" in log
    assert "repasse migrate" not in history(kubernetes)
    status, _ = await run_job(BEHIND)
    assert (status, history(kubernetes)[-1], kubernetes.deployments) == (0, "repasse migrate", {})


async def test_it_gives_up_on_a_pod_that_never_ends(kubernetes, run_job):
    kubernetes.looks_to_end = {"repasse-console": 0, "repasse-channels": math.inf}
    kubernetes.container["args"][1] = "0"
    status, log = await run_job(BEHIND)
    assert (status, history(kubernetes)[-1]) == (1, "ended console")
    assert "pods of repasse-channels are still there" in log


async def test_a_failed_migration_fails_the_job(run_job):
    status, _ = await run_job(BEHIND, migrate=ERROR)
    assert status == ERROR


def pods_of(manifests):
    pods = [item["spec"]["template"]["spec"] for item in manifests if item["kind"] in ("Deployment", "Job")]
    return {pod["containers"][0]["name"]: pod for pod in pods}


def test_it_waits_for_longer_than_a_pod_may_take_to_end(render):
    pods = pods_of(render(shutdown={"seconds": 600}))
    assert int(pods["migration"]["containers"][0]["args"][1]) > pods["router"]["terminationGracePeriodSeconds"] > 1200


@pytest.mark.parametrize(
    ("values", "account", "created"),
    [
        ({}, "repasse-migration", ["ServiceAccount"]),
        ({"migration": {"serviceAccountName": "mine"}}, "mine", []),
        ({"defaults": {"serviceAccountName": "ours"}}, "ours", []),
    ],
)
def test_its_account_has_the_role_before_it_starts_and_no_other_pod_has_a_token(render, values, account, created):
    manifests = render(**values)
    hooks = [item for item in manifests if "helm.sh/hook" in item["metadata"].get("annotations", {})]
    hooks.sort(key=lambda item: int(item["metadata"]["annotations"]["helm.sh/hook-weight"]))
    assert [item["kind"] for item in hooks] == [*created, "Role", "RoleBinding", "Job"]
    assert {item["metadata"]["name"] for item in hooks} == {hooks[-2]["roleRef"]["name"]} == {"repasse-migration"}
    assert hooks[-2]["subjects"] == [{"kind": "ServiceAccount", "name": account, "namespace": "sales"}]
    pods = pods_of(manifests)
    assert pods["migration"]["serviceAccountName"] == account
    assert [name for name, pod in pods.items() if pod["automountServiceAccountToken"]] == ["migration"]


def test_with_the_migration_off_nothing_is_granted(render):
    kinds = {item["kind"] for item in render(migration={"enabled": False})}
    assert not kinds & {"Job", "ServiceAccount", "Role", "RoleBinding"}
