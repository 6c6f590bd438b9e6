"""As much of the Kubernetes API as the migration Job needs, on loopback. It allows only what the chart's Role does."""

import asyncio
import ssl
import sys

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.operations.certificates import issue
from tests.support.environment import environment_in

TOKEN = "token-for-tests"


class Kubernetes:
    """`manifests` are those being installed, and `running` those of the release that is there."""

    def __init__(self, manifests, folder, running=()):
        (self._role,) = (item for item in manifests if item["kind"] == "Role")
        (job,) = (item for item in manifests if item["kind"] == "Job")
        (self.container,) = job["spec"]["template"]["spec"]["containers"]
        self._folder, self._namespace = folder, job["metadata"]["namespace"]
        self.deployments = {item["metadata"]["name"]: item for item in running if item["kind"] == "Deployment"}
        self.granted = {
            (verb, f"{group}/{resource}", name)
            for rule in self._role["rules"]
            for verb in rule["verbs"]
            for group in rule["apiGroups"]
            for resource in rule["resources"]
            for name in rule["resourceNames"]
        }
        self.calls = set()
        self.looks_to_end = {}
        """By name, how often a deleted Deployment is still seen while its pods end. The default is once."""
        self.faults = {}
        """By verb and name, a status to answer with, once."""
        self.history = folder / "history"
        """A line for each thing that happened. It is a file, so that a stand-in for `repasse` can add its own."""
        self._ending = set()

    async def __aenter__(self):
        files = issue(self._folder, "localhost")
        (self._folder / "token").write_text(TOKEN)
        (self._folder / "namespace").write_text(self._namespace)
        self.history.touch()
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(files["tls_cert_file"], files["tls_key_file"])
        app = web.Application()
        app.router.add_route(
            "*", f"/apis/{{group}}/v1/namespaces/{self._namespace}/{{resource}}/{{name}}", self._answer
        )
        self._server = TestServer(app, host="127.0.0.1")
        await self._server.start_server(ssl=tls)
        return self

    async def __aexit__(self, *error):
        await self._server.close()

    async def run_job(self, env, programs):
        """Runs the Job's container once, with the `repasse` in the folder `programs`. Gives its status and its log."""
        program, flag, script = self.container["command"]
        assert program == "python"
        script = script.replace("/var/run/secrets/kubernetes.io/serviceaccount", str(self._folder))
        script = script.replace("POLL_SECONDS = 0.5", "POLL_SECONDS = 0.01")
        address = {"KUBERNETES_SERVICE_HOST": "localhost", "KUBERNETES_SERVICE_PORT": str(self._server.port)}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-S", flag, script, *self.container["args"]),
            cwd=self._folder,
            env=environment_in(self._folder) | env | address | {"PATH": str(programs)},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        log, _ = await process.communicate()
        return process.returncode, log.decode()

    async def _answer(self, request):
        verb, name = request.method.lower(), request.match_info["name"]
        call = verb, "{group}/{resource}".format(**request.match_info), name
        self.calls.add(call)
        if request.headers.get("Authorization") != f"Bearer {TOKEN}":
            raise web.HTTPUnauthorized
        if call not in self.granted:
            raise web.HTTPForbidden
        if status := self.faults.pop((verb, name), None):
            if status == 404:
                del self.deployments[name]
            return web.json_response({"kind": "Status", "code": status}, status=status)
        if verb == "get" and name in self._ending:
            self._look_at(name)
        if not (deployment := self.deployments.get(name)):
            raise web.HTTPNotFound
        if verb == "delete":
            self._record(f"delete {name}")
            if (await request.json()).get("propagationPolicy") == "Foreground":
                self._ending.add(name)
            else:
                # It goes at once, and its pods outlive it.
                del self.deployments[name]
        return web.json_response(deployment)

    def _look_at(self, name):
        self.looks_to_end[name] = self.looks_to_end.get(name, 1) - 1
        if self.looks_to_end[name] < 0:
            self._ending.remove(name)
            del self.deployments[name]
            self._record(f"ended {name}")

    def _record(self, line):
        with self.history.open("a") as file:
            print(line, file=file)
