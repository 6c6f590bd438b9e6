"""The RPCs that only the other services call."""

from repasse.internal.v1 import config_pb2 as pb

from ...runtime.database import Database
from ...runtime.workspaces import owning_workspace
from ..storage import api_keys, documents, embeddings, vectors, versions, webhooks, workspaces
from ..storage.secrets import Vault
from .publishing import Publisher

_FILES_AT_ONCE = 20


class InternalRpcs:
    def __init__(self, database: Database, vault: Vault, publisher: Publisher) -> None:
        self._database = database
        self._vault, self._publisher = vault, publisher

    async def CheckKey(self, request: pb.CheckKeyRequest) -> pb.CheckKeyResponse:
        keys = await api_keys.working(self._database, [request.key_hash])
        return keys.get(request.key_hash, pb.CheckKeyResponse())

    async def Recheck(self, request: pb.RecheckRequest) -> pb.RecheckResponse:
        keys = await api_keys.working(self._database, request.key_hashes)
        found = await workspaces.published(self._database, list(request.workspaces))
        current = {workspace.name: workspace.current_version for workspace in found}
        limits = {workspace.name: workspace.limits for workspace in found if workspace.HasField("limits")}
        return pb.RecheckResponse(callers=keys, current_versions=current, limits=limits)

    async def ListConnections(self, request: pb.ListConnectionsRequest) -> pb.ListConnectionsResponse:
        current = await workspaces.all_current_versions(self._database)
        changed = [name for name, number in current.items() if number > request.known_versions.get(name, 0)]
        gone = request.known_versions.keys() - current.keys()
        response = pb.ListConnectionsResponse(more=len(changed) > _FILES_AT_ONCE, gone=gone)
        for name in changed[:_FILES_AT_ONCE]:
            version = await versions.get(self._database, name, current[name])
            response.workspaces.add(
                workspace=name,
                version=version.number,
                connections=version.file.connections,
                default_region=version.file.default_region,
                names=version.names,
            )
        return response

    async def ListPublishedWebhooks(self, request: pb.ListPublishedWebhooksRequest) -> pb.ListPublishedWebhooksResponse:
        return pb.ListPublishedWebhooksResponse(webhooks=await webhooks.published(self._database))

    async def ReadSecrets(self, request: pb.ReadSecretsRequest) -> pb.ReadSecretsResponse:
        values = await self._vault.read(owning_workspace(request.workspace), request.names)
        return pb.ReadSecretsResponse(secrets=values)

    async def ReadDocument(self, request: pb.ReadDocumentRequest) -> pb.ReadDocumentResponse:
        return await documents.pages_of(self._database, owning_workspace(request.workspace), request.sha256)

    async def PrepareFile(self, request: pb.PrepareFileRequest) -> pb.PrepareFileResponse:
        home = await workspaces.get(self._database, owning_workspace(request.workspace))
        return await self._publisher.prepare(home.name, request)

    async def ClaimEmbedding(self, request: pb.ClaimEmbeddingRequest) -> pb.ClaimEmbeddingResponse:
        return pb.ClaimEmbeddingResponse(job=await embeddings.claim(self._database))

    async def ReleaseEmbedding(self, request: pb.ReleaseEmbeddingRequest) -> pb.ReleaseEmbeddingResponse:
        await embeddings.release(self._database, request)
        return pb.ReleaseEmbeddingResponse()

    async def CheckEmbeddings(self, request: pb.CheckEmbeddingsRequest) -> pb.CheckEmbeddingsResponse:
        return await embeddings.check(
            self._database, owning_workspace(request.workspace), request.model, list(request.sha256s)
        )

    async def FindMissingVectors(self, request: pb.FindMissingVectorsRequest) -> pb.FindMissingVectorsResponse:
        own = self._database, request.workspace, request.model
        return pb.FindMissingVectorsResponse(
            keys=await vectors.missing(*own, list(request.keys)), dimensions=await vectors.dimensions(*own)
        )

    async def WriteVectors(self, request: pb.WriteVectorsRequest) -> pb.WriteVectorsResponse:
        await vectors.add(self._database, request.workspace, request.model, request.vectors)
        return pb.WriteVectorsResponse()

    async def ReadVectors(self, request: pb.ReadVectorsRequest) -> pb.ReadVectorsResponse:
        found = await vectors.read(
            self._database, owning_workspace(request.workspace), request.model, list(request.keys)
        )
        return pb.ReadVectorsResponse(vectors=found)
