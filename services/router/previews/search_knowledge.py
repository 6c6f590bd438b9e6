"""`SearchKnowledge`: what an agent's search would find."""

from repasse.internal.v1.executor_pb2 import FindPassagesRequest, RunRequest
from repasse.v1.config_pb2 import GetVersionRequest
from repasse.v1.replay_pb2 import SearchKnowledgeRequest, SearchKnowledgeResponse
from repasse.v1.workspace_pb2 import WorkspaceFile

from ...runtime.errors import InvalidArgument, NotFound
from ...runtime.fields import check_text
from ...runtime.rpc.peers import Peers
from ...runtime.workspaces import sandbox_of
from ...team import limits
from ...team.faults import KNOWLEDGE_FIELDS, refuse
from ..teams import prepare_file
from ..usage.ledger import Ledger

_INDEXING_SECONDS = 150


async def search_knowledge(peers: Peers, ledger: Ledger, request: SearchKnowledgeRequest) -> SearchKnowledgeResponse:
    check_text("query", request.query, limits.TRAIL_TEXT, required=True)
    file = await _file_of(peers, request)
    known = [base.name for base in file.knowledge]
    if (unknown := set(request.knowledge).difference(known)) or not known:
        named = f" named {min(unknown)[:100]!r}; there are: {', '.join(known) or 'none'}" if unknown else ""
        raise NotFound(f"there is no knowledge base{named}", reason="KNOWLEDGE_NOT_FOUND")
    run = RunRequest(
        workspace=sandbox_of(request.workspace),
        knowledge=[base for base in file.knowledge if base.name in (request.knowledge or known)],
        embedding_model=file.embedding_model,
        spend_limits=await ledger.spend_limits(request.workspace),
    )
    asked = FindPassagesRequest(run=run, query=request.query)
    return (await peers.executor.FindPassages(asked, timeout=_INDEXING_SECONDS)).found


async def _file_of(peers: Peers, request: SearchKnowledgeRequest) -> WorkspaceFile:
    if not request.version:
        prepared = await prepare_file(peers, request, embed=True)
        refuse([fault for fault in prepared.faults if fault.field.startswith(KNOWLEDGE_FIELDS)])
        return prepared.version.file
    if request.HasField("file"):
        raise InvalidArgument.at("file", "cannot go with `version`")
    found = await peers.config.GetVersion(GetVersionRequest(workspace=request.workspace, version=request.version))
    return found.version.file
