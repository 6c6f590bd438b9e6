"""A team with a knowledge base, whose model answers with what it finds there."""

from repasse.v1 import config_pb2, flags_pb2
from repasse.v1.workspace_pb2 import WorkspaceFile
from tests.router.office import calling

PRICES = "## Cleaning\n\nIt costs R$ 200.\n"
BASE = "/improve/knowledge/manual"
DOCUMENT = f"{BASE}/document?path=prices.md"


def clinic(prices=PRICES, **fields):
    ana = {"id": "desk", "name": "Ana", "model": "chat/small", "instruction": "Answer.", "knowledge": ["manual"]}
    manual = {"name": "manual", "documents": [{"path": "prices.md", "content": prices.encode()}]}
    return WorkspaceFile(agents=[ana], knowledge=[manual], **fields)


def from_the_documents(call):
    if not call.tool_results:
        return calling("search_knowledge", query=call.messages[-1][1].strip().splitlines()[-1])
    known = ("R$ 200", "R$ 250", "Behind the building")
    return next((f"{fact}." for fact in known if fact in call.tool_results[-1]), "I do not know.")


async def ask(office, *questions):
    """Each from a contact of its own."""
    return [await office.receive(text, address=f"{text[:20]} {index}") for index, text in enumerate(questions)]


async def flags(office):
    return (await office.stack.router.ListFlags(flags_pb2.ListFlagsRequest(workspace=office.workspace))).flags


async def flag_reply(office, turn, **fields):
    request = flags_pb2.FlagMessageRequest(workspace=office.workspace, message_id=turn.replies[0].id, **fields)
    return (await office.stack.router.FlagMessage(request)).flag


async def documents(office):
    """The texts in the draft's first base, by path."""
    texts = {}
    for document in (await office.draft()).knowledge[0].documents:
        request = config_pb2.GetDocumentRequest(workspace=office.workspace, sha256=document.sha256)
        texts[document.path] = (await office.stack.config.GetDocument(request)).content.decode()
    return texts
