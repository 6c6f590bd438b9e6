"""A real Kubernetes API server, and its etcd, on loopback. It has no nodes, so nothing ever runs."""

import subprocess
from contextlib import ExitStack, contextmanager

from tests.operations.certificates import issue
from tests.support.ports import free_port

TOKEN = "token-for-tests"


@contextmanager
def api_server(folder, etcd, kube_apiserver):
    """Gives kubectl's options for it. It takes some seconds to become ready."""
    files, port = issue(folder, "kubernetes.test"), free_port()
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens.csv").write_text(f"{TOKEN},operator,1,system:masters\n")
    commands = {
        etcd: {
            "data-dir": folder / "etcd",
            "listen-client-urls": store,
            "advertise-client-urls": store,
            "listen-peer-urls": peer,
            "initial-advertise-peer-urls": peer,
            "initial-cluster": f"default={peer}",
            "unsafe-no-fsync": "true",
            # A lone member still waits for an election, of up to a second by default.
            "heartbeat-interval": 10,
            "election-timeout": 100,
        },
        kube_apiserver: {
            "etcd-servers": store,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "endpoint-reconciler-type": "none",
            "service-cluster-ip-range": "10.0.0.0/24",
            "tls-cert-file": files["tls_cert_file"],
            "tls-private-key-file": files["tls_key_file"],
            "token-auth-file": folder / "tokens.csv",
            "service-account-issuer": "kubernetes.test",
            "service-account-key-file": files["tls_cert_file"],
            "service-account-signing-key-file": files["tls_key_file"],
        },
    }
    with ExitStack() as stack, (folder / "log").open("wb") as log:
        for name, flags in commands.items():
            command = [name, *(f"--{flag}={value}" for flag, value in flags.items())]
            process = stack.enter_context(subprocess.Popen(command, env={}, stdout=log, stderr=log))
            stack.callback(process.kill)
        yield [
            f"--server=https://127.0.0.1:{port}",
            f"--certificate-authority={files['tls_ca_file']}",
            "--tls-server-name=kubernetes.test",
            f"--token={TOKEN}",
        ]


def custom_kind(group, kind):
    """Makes a kind known. The server then checks such an object's metadata, but not its spec."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }
