"""The migration Job: if the tables must change, it stops the release's services and then migrates.

It deletes the Deployments, which Helm then creates anew. Scaled to zero, one with an autoscaler would stay there.
Every step can be repeated, so the Job may be retried from any point.
"""

import json
import os
import ssl
import subprocess
import sys
import time
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
NEEDS_MIGRATING = 3
POLL_SECONDS = 0.5


def call(method, name, body=None):
    """Kubernetes' answer about one Deployment, or None if there is no such thing."""
    trust = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    # Python 3.13 turns this on, and the authorities of older clusters do not pass it.
    trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
    path = f"/apis/apps/v1/namespaces/{(ACCOUNT / 'namespace').read_text()}/deployments/{name}"
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": "application/json"}
    try:
        with closing(HTTPSConnection(host, port, timeout=30, context=trust)) as connection:
            connection.request(method, path, body and json.dumps(body), headers)
            response = connection.getresponse()
            text = response.read().decode()
    except (OSError, HTTPException) as error:
        sys.exit(f"cannot stop {name}: Kubernetes did not answer: {error}")
    if response.status == HTTPStatus.NOT_FOUND:
        return None
    if response.status not in (HTTPStatus.OK, HTTPStatus.ACCEPTED):
        sys.exit(f"cannot stop {name}: Kubernetes answered {response.status}: {text}")
    return json.loads(text)


def belongs_to(release, name):
    """Where the chart's console or channels is off, a Deployment of that name may be someone else's."""
    found = call("GET", name)
    return found and found["metadata"].get("labels", {}).get("app.kubernetes.io/instance") == release


def stop(names, seconds):
    for name in names:
        print(f"stopping {name}", flush=True)
        # In the foreground, a Deployment lasts until the last of its pods has ended.
        call("DELETE", name, {"propagationPolicy": "Foreground"})
    deadline = time.monotonic() + seconds
    while names := [name for name in names if call("GET", name)]:
        if time.monotonic() > deadline:
            sys.exit(f"pods of {' and '.join(names)} are still there after {seconds} s, so nothing was migrated")
        time.sleep(POLL_SECONDS)


def main(release, seconds, *groups):
    """A group is names of Deployments, joined by commas. Each has `seconds` to end, and then the next is stopped."""
    status = subprocess.run(["repasse", "migrate", "--check"]).returncode
    if status != NEEDS_MIGRATING:
        sys.exit(status)
    for group in groups:
        stop([name for name in group.split(",") if belongs_to(release, name)], int(seconds))
    os.execvp("repasse", ["repasse", "migrate"])


if __name__ == "__main__":
    main(*sys.argv[1:])
