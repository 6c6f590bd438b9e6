"""The RPCs that only the other services call."""

from repasse.internal.v1 import config_pb2 as pb

from ...runtime.database import Database
from ...runtime.workspaces import home_of
from ..storage import api_keys, documents
from ..storage.secrets import Vault


class InternalRpcs:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault

    async def CheckKey(self, request: pb.CheckKeyRequest) -> pb.CheckKeyResponse:
        return pb.CheckKeyResponse(workspace=await api_keys.workspace_of_key(self._database, request.key_hash))

    async def ReadSecrets(self, request: pb.ReadSecretsRequest) -> pb.ReadSecretsResponse:
        values = await self._vault.read(home_of(request.workspace), request.names)
        return pb.ReadSecretsResponse(secrets=values)

    async def ReadDocument(self, request: pb.ReadDocumentRequest) -> pb.ReadDocumentResponse:
        return await documents.pages_of(self._database, home_of(request.workspace), request.sha256)
