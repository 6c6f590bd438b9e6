"""The README's team and code run as written, and the manual's links lead somewhere."""

import ast
import re
from pathlib import Path

import pytest

from repasse.client.files import load_file
from repasse.v1.config_pb2 import CreateWorkspaceRequest
from tests.support.fake_model import FakeModel
from tests.support.stack import ADMIN_KEY, running

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]


def block(language):
    return re.search(rf"```{language}\n(.*?)```", PAGES[0].read_text(), re.DOTALL)[1]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


async def test_the_first_team_answers_the_first_call(tmp_path, capsys):
    (tmp_path / "loja.yaml").write_text(block("yaml"))
    loaded = load_file(tmp_path / "loja.yaml")
    assert loaded.faults == []
    async with (
        FakeModel() as fake,
        running(data_dir=tmp_path, providers={"anthropic": fake.providers["claude"]}) as stack,
    ):
        await stack.config.CreateWorkspace(CreateWorkspaceRequest(workspace="loja"))
        await stack.publish(loaded.file, "loja")
        code = compile(
            block("python").replace("127.0.0.1:50051", stack.address), "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        )
        await eval(code, {"key": ADMIN_KEY, "webhook_id": "w1"})
    assert capsys.readouterr().out == "Sofia ok\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
