"""Short ways to write a workspace file, and to call the config service about one workspace."""

from repasse.internal.v1 import config_pb2 as internal
from repasse.v1 import config_pb2
from repasse.v1.config_pb2_grpc import ConfigServiceStub
from repasse.v1.workspace_pb2 import WorkspaceFile

MODEL = "openai/gpt-4.1"
FUNNEL = {
    "name": "Comercial",
    "stages": [{"name": "Triagem"}, {"name": "SDR"}, {"name": "Perdido", "kind": "STAGE_KIND_LOST"}],
    "vocabulary": [{"name": "SDR - 1º Follow Up"}, {"name": "Closer"}],
}


def llm(name="Ana", *children, **fields):
    return {"name": name, "role": "Atendente", "model": MODEL, "sub_agents": children, **fields}


def router(*children, fallback=None, corrections=None, **fields):
    routing_only = {"fallback": fallback or children[0]["name"], "corrections": corrections}
    return llm("Triagem", *children, routing_only=routing_only, **fields)


def sequential(*children, name="Passos", **fields):
    return {"name": name, "role": "Fluxo", "type": "AGENT_TYPE_SEQUENTIAL", "sub_agents": children, **fields}


def parallel(*children, **fields):
    return sequential(*children, name="Ramos", type="AGENT_TYPE_PARALLEL", **fields)


def loop(*children, rounds=3, **fields):
    return sequential(*children, name="Laço", type="AGENT_TYPE_LOOP", max_iterations=rounds, **fields)


def owner(name, *stages, **fields):
    return llm(name, act_when={"stages": stages}, **fields)


def falls_to(name, sibling):
    return llm(name, on_error="ON_ERROR_FALLBACK", fallback_agent=sibling)


def chain(levels):
    return llm("Ana") if levels == 1 else llm("Ana", chain(levels - 1))


def seconds(count):
    return {"seconds": count}


def team(root=None, **fields):
    """A file with one root agent, which is in the funnel unless it says otherwise."""
    root = {"id": "atendimento", "funnel": "Comercial", **(root or llm())}
    return WorkspaceFile(**{"workspace": "serafim", "funnels": [FUNNEL], "agents": [root], **fields})


def with_tool(root=None, **fields):
    tool = {"name": "cep", "description": "Busca um CEP.", "url": "https://example.com/cep", **fields}
    return team(root or llm(tools=[tool["name"]]), tools=[tool])


def with_server(**fields):
    server = {"name": "agenda", **fields}
    return team(llm(mcp_servers=[{"name": server["name"]}]), mcp_servers=[server])


def with_documents(*documents):
    return team(llm(knowledge=["manual"]), knowledge=[{"name": "manual", "documents": documents}])


def with_rule(**rule):
    return team(llm(model="scripted/ana"), scripts=[{"name": "ana", "rules": [rule]}])


def saying(instruction):
    return team(llm(instruction=instruction))


def fields_of(findings):
    return [finding.field for finding in findings]


class Tenant:
    """`tenant.GetDraft()` calls any RPC of config, public or internal, in this workspace."""

    def __init__(self, stack, workspace, key=None):
        self.stack, self.workspace = stack, workspace
        self._config = stack.config if key is None else stack.stub(ConfigServiceStub, key)

    def __getattr__(self, rpc):
        public = hasattr(config_pb2, f"{rpc}Request")
        request = getattr(config_pb2 if public else internal, f"{rpc}Request")
        method = getattr(self._config if public else self.stack.peers.config_internal, rpc)

        def call(**fields):
            if "file" in fields:
                fields["file"] = self.own(fields["file"])
            return method(request(workspace=self.workspace, **fields))

        return call

    def own(self, file):
        """A copy of a file from `team`, under this workspace's name."""
        copy = WorkspaceFile()
        copy.CopyFrom(file)
        if copy.workspace == "serafim":
            copy.workspace = self.workspace
        return copy

    @property
    def sandbox(self):
        return Tenant(self.stack, f"{self.workspace}~sandbox")

    async def draft(self):
        return (await self.GetDraft()).draft

    async def edit(self, file):
        return (await self.UpdateDraft(file=file, etag=(await self.draft()).etag)).draft

    async def current(self):
        return (await self.GetVersion()).version

    async def pages(self, rpc, items, **fields):
        found, token = [], ""
        while True:
            page = await getattr(self, rpc)(page_token=token, **fields)
            found.append(list(getattr(page, items)))
            if not (token := page.next_page_token):
                return found
