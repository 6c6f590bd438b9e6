"""The Node.js and grpcurl examples, against the Serafim example and with a workspace's key."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from repasse.client import Client
from repasse.v1.config_pb2 import CreateApiKeyRequest
from tests.operations import office
from tests.support.stack import ADMIN_KEY, running

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
async def run(tmp_path_factory):
    async with running(data_dir=tmp_path_factory.mktemp("data")) as stack, Client(stack.address, ADMIN_KEY) as client:
        await office.publish(client, office.read_file(EXAMPLES / "serafim.yaml"))
        own = (await client.config.CreateApiKey(CreateApiKeyRequest(workspace="serafim"))).key

        async def run(*command, key=own):
            env = os.environ | {"REPASSE_ADDRESS": stack.address, "REPASSE_API_KEY": key}
            return await asyncio.to_thread(subprocess.run, command, env=env, capture_output=True, text=True, timeout=60)

        yield run


@pytest.fixture
def node(need):
    need((EXAMPLES / "node/node_modules").exists(), "what `npm install` adds to examples/node")
    return need(shutil.which("node"), "node"), EXAMPLES / "node/main.js"


async def test_node_gets_one_reply_from_the_call_and_one_from_the_outbox(run, node):
    done = await run(*node)
    assert done.returncode == 0, done.stderr
    assert [line.partition(":")[0] for line in done.stdout.splitlines()] == ["Sofia", "to 5531988887777, Sofia"]


async def test_node_reports_a_wrong_key_in_one_line(run, node):
    done = await run(*node, key="wrong")
    assert (done.returncode, done.stderr) == (1, "16 UNAUTHENTICATED: the key is unknown or was revoked\n")


async def test_the_grpcurl_tour_changes_who_answers_and_is_safe_to_repeat(run, need):
    need(shutil.which("grpcurl"), "grpcurl")
    replies = []
    for _ in range(2):
        done = await run("bash", EXAMPLES / "grpcurl/tour.sh")
        assert done.returncode == 0, done.stderr
        replies.append(re.findall(r'"replies": \[\s+\{\s+"id": "(.+)",\s+"text": .+\s+"agent": "(.+)"', done.stdout))
    assert [agent for _, agent in replies[0]] == ["Sofia", "Aurora"]
    assert replies[1] == replies[0]
