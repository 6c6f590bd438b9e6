import re

from repasse.v1.router_pb2 import SendMessageRequest
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.router.office import agent, triage


async def test_the_report_shows_what_routing_saves_and_why_it_has_not_learned_yet(repasse, stack):
    children = agent("Geral"), agent("BPC", act_when={"keywords": ["bpc"]})
    root = triage(*children, id="loja", model="scripted/ok", shortcuts={"keywords": True, "learn": True})
    workspace = await stack.publish(WorkspaceFile(agents=[root], scripts=[{"name": "ok", "rules": [{"say": "ok"}]}]))
    await stack.router.SendMessage(SendMessageRequest(workspace=workspace, text="bpc"))
    shown = (await repasse("report", workspace, "--from", "2020-01-01")).out
    assert "Routing: 1 decision, 1 model call saved" in shown
    assert re.search(r"Keyword.*loja +Triagem +1.*must agree 98.0%.*Geral +shadow: too few examples", shown, re.DOTALL)
