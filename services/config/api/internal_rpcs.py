"""The RPCs that only the other services call."""

from repasse.internal.v1 import config_pb2 as pb

from ...runtime.database import Database
from ...runtime.workspaces import home_of
from ..storage import api_keys, documents, workspaces
from ..storage.secrets import Vault


class InternalRpcs:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def CheckKey(self, request: pb.CheckKeyRequest) -> pb.CheckKeyResponse:
        return (await api_keys.working(self._database, [request.key_hash])).get(request.key_hash, pb.CheckKeyResponse())

    async def Recheck(self, request: pb.RecheckRequest) -> pb.RecheckResponse:
        keys = await api_keys.working(self._database, request.key_hashes)
        return pb.RecheckResponse(
            keys={key_hash: key.workspace for key_hash, key in keys.items()},
            current_versions=await workspaces.current_versions(self._database, list(request.workspaces)),
        )

    async def ReadSecrets(self, request: pb.ReadSecretsRequest) -> pb.ReadSecretsResponse:
        values = await self._vault.read(home_of(request.workspace), request.names)
        return pb.ReadSecretsResponse(secrets=values)

    async def ReadDocument(self, request: pb.ReadDocumentRequest) -> pb.ReadDocumentResponse:
        return await documents.pages_of(self._database, home_of(request.workspace), request.sha256)
