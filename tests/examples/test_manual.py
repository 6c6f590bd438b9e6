"""The manual's links lead somewhere, and its first call is answered."""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from repasse.client.files import load_file
from repasse.v1.config_pb2 import CreateWorkspaceRequest
from tests.support.ports import free_port
from tests.support.stack import ADMIN_KEY, SERVICES, running

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


async def test_the_first_call_over_http_is_answered(tmp_path):
    curl = re.search(r"^curl .*?```", (CHECKOUT / "docs/guides/http.md").read_text(), re.DOTALL | re.MULTILINE)[0]
    port, env = free_port(), {"REPASSE_API_KEY": ADMIN_KEY, "PATH": os.environ["PATH"]}
    async with running(("http", *SERVICES), data_dir=tmp_path, http_port=port) as stack:
        await stack.config.CreateWorkspace(CreateWorkspaceRequest(workspace="serafim"))
        await stack.publish(load_file(CHECKOUT / "examples/serafim.yaml").file, "serafim")
        command = curl.removesuffix("```").replace("8082", str(port))
        shell = await asyncio.create_subprocess_shell(command, env=env, stdout=subprocess.PIPE)
        (reply,) = json.loads((await shell.communicate())[0])["turn"]["replies"]
    assert reply["agent"] == "Sofia"


@pytest.mark.parametrize("page", [*PAGES, CHECKOUT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = PAGES[0].read_text().partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(CHECKOUT)})" not in index] == []
